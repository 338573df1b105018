/* Lines into the model; what parses must print as a line that parses to the same. */
#include <string.h>

#include "core/memory.h"
#include "hyp/line_cache.h"
#include "rig.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void check_round_trip(const struct hyp_event *event)
{
	char line[512] = "";
	struct hyp_event again;

	line[hyp_text_print(event, line, sizeof(line) - HYP_TEXT_PADDING - 1)] = '\n';
	if (event->type != HYP_OTHER &&
	    (!hyp_text_parse(line, &again) || again.type != event->type ||
	     again.cpu != event->cpu || again.vcpu != event->vcpu))
		abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	CLEANUP(cleanup_free) char *text = memory_new(size + 1 + HYP_TEXT_PADDING, 1);
	CLEANUP(model_rig_free) struct model_rig rig = model_rig_new();
	CLEANUP(cleanup_free) struct hyp_line_cache *cache = memory_new(1, sizeof(*cache));
	struct hyp_model *model = rig.model;

	memcpy(text, data, size);
	text[size] = '\n';
	for (const char *line = text; line <= text + size;
	     line = (char *)rawmemchr(line, '\n') + 1) {
		struct hyp_event event;

		if (!cache_agrees(cache, line))
			abort();
		if (!hyp_text_parse(line, &event))
			continue;
		check_round_trip(&event);
		hyp_model_settle(model, hyp_model_feed(model, &event));
	}
	hyp_model_finish(model, model->latest_ns);
	model_rig_report(&rig);
	return 0;
}
