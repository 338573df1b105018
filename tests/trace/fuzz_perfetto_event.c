/* One FtraceEvent of a Perfetto trace. */
#include "fence/collector.h"
#include "programs/replay/perfetto_events.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct wire_field payload = perfetto_payload((struct bytes){ (const char *)data, size });
	struct event_strings strings;
	struct trace_event event;
	struct named_event named;
	struct hyp_event hyp;

	if (!perfetto_hyp_event(&payload, &hyp) && perfetto_name_event(&payload, &named))
		perfetto_fill_event(&named, fence_collector.shapes, &event, &strings);
	return 0;
}
