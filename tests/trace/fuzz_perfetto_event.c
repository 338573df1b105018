/* The same bytes as a Perfetto trace's event, descriptor, compact events and process tree. */
#include "fence/shapes.h"
#include "kvm/events.h"
#include "programs/replay/perfetto_compact.h"
#include "programs/replay/perfetto_events.h"
#include "programs/replay/perfetto_tasks.h"
#include "sched/events.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void take_event(void *descriptors, struct bytes bytes)
{
	struct wire_field payload = perfetto_payload(bytes);
	struct event_strings strings;
	struct trace_event event;
	struct named_event named;
	struct hyp_event hyp;

	if (perfetto_hyp_event(&payload, &hyp) ||
	    !perfetto_name_event(descriptors, &payload, &named))
		return;
	named_event_fill(&named, fence_shapes, &event, &strings);
	named_event_fill(&named, kvm_shapes, &event, &strings);
	named_event_fill(&named, sched_shapes, &event, &strings);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct bytes bytes = { (const char *)data, size };
	struct table *descriptors = perfetto_descriptors_new();
	struct threads *threads = threads_new();

	perfetto_add_descriptor(descriptors, bytes);
	take_event(descriptors, bytes);
	perfetto_expand_compact(bytes, take_event, descriptors);
	perfetto_note_processes(threads, bytes);
	threads_free(threads);
	table_free(descriptors);
	return 0;
}
