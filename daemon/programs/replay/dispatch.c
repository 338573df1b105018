#include "programs/replay/dispatch.h"

#include "core/memory.h"
#include "views/recorder.h"

struct audience *audience_new(struct replay *replay)
{
	struct audience *audience = memory_new(1, sizeof(*audience));
	const struct hub *hub = replay->hub;

	audience->replay = replay;
	for (size_t i = 0; i < hub->collector_count; i++) {
		const struct collector_ops *ops = hub->collectors[i].ops;

		if (ops->shapes && ops->feed)
			audience->listeners[audience->count++] = (struct listener){
				ops->name, hub->collectors[i].self, ops->shapes, ops->feed,
				ops->gap,
			};
	}
	audience->listeners[audience->count++] = (struct listener){
		recorder_view.name, hub_view(hub, recorder_view.name),
		cpu_wait_shapes,    recorder_feed,
		recorder_gap,	    .bystander = true,
	};
	return audience;
}

void audience_lose(struct audience *audience, unsigned int cpu, uint64_t count)
{
	uint64_t *lost = &audience->cpus[cpu].lost;

	if (__builtin_add_overflow(*lost, count, lost) || *lost > INT64_MAX)
		*lost = UNKNOWN;
}

void audience_tell_loss(struct audience *audience, unsigned int cpu, uint64_t time_ns)
{
	for (size_t i = 0; i < audience->count; i++) {
		const struct listener *listener = &audience->listeners[i];

		if (listener->gap)
			listener->gap(listener->self, cpu, audience->cpus[cpu].lost, time_ns);
	}
	audience->cpus[cpu].lost = 0;
}

void audience_finish(struct audience *audience, bool whole)
{
	/* With no ftrace event at all, the markers were the hypervisor's. */
	for (unsigned int cpu = 0; audience->any_seen && cpu < CPU_LIMIT; cpu++)
		if (audience->cpus[cpu].lost)
			audience_tell_loss(audience, cpu, audience->replay->hub->now_ns);
	audience->replay->whole_from_ns = whole ? 0 : audience->last_start_ns;
}
