/* json_speed FILE: microseconds to write a capture's hyp section, by our walker and by jansson. */
#include <jansson.h>

#include "common/clock.h"
#include "core/json.h"
#include "hyp/text.h"
#include "rig.h"

#define ROUNDS 1000

static double microseconds_since(uint64_t start_ns)
{
	return ratio(clock_read_ns(CLOCK_PROCESS_CPUTIME_ID) - start_ns, ROUNDS * NS_PER_US);
}

int main(int argc, char **argv)
{
	CLEANUP(model_rig_free) struct model_rig rig = model_rig_new();
	CLEANUP(cleanup_fclose) FILE *file = argc > 1 ? fopen(argv[1], "re") : NULL;
	CLEANUP(buffer_free) struct buffer out = { 0 };
	const struct hyp_report *report;
	json_auto_t *tree = NULL;
	struct hyp_event event;
	char line[256] = "";
	uint64_t start_ns;

	while (file && fgets(line, sizeof(line) - HYP_TEXT_PADDING, file) &&
	       hyp_text_parse(line, &event))
		hyp_model_feed(rig.model, &event);
	hyp_model_finish(rig.model, rig.model->latest_ns);
	report = model_rig_report(&rig);

	start_ns = clock_read_ns(CLOCK_PROCESS_CPUTIME_ID);
	for (int i = 0; i < ROUNDS; i++) {
		buffer_reset(&out);
		json_write(&out, &hyp_report_fields, report, 0);
	}
	printf("%f\n", microseconds_since(start_ns));

	tree = json_loads(buffer_string(&out), 0, NULL);
	start_ns = clock_read_ns(CLOCK_PROCESS_CPUTIME_ID);
	for (int i = 0; i < ROUNDS; i++)
		free(json_dumps(tree, JSON_COMPACT));
	printf("%f\n", microseconds_since(start_ns));
	return !tree || !rig.model->events;
}
