/* Lines into the model; what parses must print as a line that parses to the same. */
#include <string.h>

#include "base/memory.h"
#include "hyp/report.h"
#include "hyp/text.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void check_round_trip(const struct hyp_event *event)
{
	char line[256] = "";
	struct hyp_event again;

	line[hyp_text_print(event, line, sizeof(line) - HYP_TEXT_PADDING - 1)] = '\n';
	if (event->type != HYP_OTHER && (!hyp_text_parse(line, &again) || again.type != event->type ||
					 again.cpu != event->cpu || again.vcpu != event->vcpu))
		abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const struct span_kind kinds[] = { HYP_SPAN_KINDS };
	CLEANUP(cleanup_free) char *text = memory_new(size + 1 + HYP_TEXT_PADDING, 1);
	struct span_ring *spans = span_ring_new(4096, kinds, ARRAY_SIZE(kinds));
	struct hyp_model *model = hyp_model_new(spans, NULL);
	struct hyp_reporter *reporter = hyp_reporter_new();

	memcpy(text, data, size);
	text[size] = '\n';
	for (const char *line = text; line <= text + size; line = (char *)rawmemchr(line, '\n') + 1) {
		struct hyp_event event;

		if (!hyp_text_parse(line, &event))
			continue;
		check_round_trip(&event);
		hyp_model_settle(model, hyp_model_feed(model, &event));
	}
	hyp_model_finish(model, model->latest_ns);
	hyp_report(reporter, model, true);
	hyp_reporter_free(reporter);
	hyp_model_free(model);
	span_ring_free(spans);
	return 0;
}
