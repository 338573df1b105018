#include "programs/replay/dispatch.h"

#include "common/text.h"
#include "core/memory.h"
#include "core/table.h"

#define NAME_LIMIT 512

static void note_shapes(struct dispatch *dispatch, size_t listener)
{
	for (const struct event_shape *shape = dispatch->listeners[listener].shapes; shape->name;
	     shape++) {
		char name[EVENT_NAME_BYTES] = "";
		struct wanted_name *wanted;

		TEXT_SET(name, shape->name);
		wanted = table_get(dispatch->names, name, NULL);
		if (!wanted->shapes[listener])
			wanted->shapes[listener] = shape;
	}
}

struct dispatch *dispatch_new(struct replay *replay)
{
	struct dispatch *dispatch = memory_new(1, sizeof(*dispatch));
	const struct hub *hub = replay->hub;

	dispatch->replay = replay;
	for (size_t i = 0; i < hub->collector_count; i++) {
		const struct collector_ops *ops = hub->collectors[i].ops;

		if (ops->shapes && ops->feed)
			dispatch->listeners[dispatch->count++] = (struct listener){
				ops->name, hub->collectors[i].self, ops->shapes,  ops->feed,
				ops->gap,  ops->supporting,	    ops->section,
			};
	}
	dispatch->names = table_new(NAME_LIMIT, EVENT_NAME_BYTES, sizeof(struct wanted_name));
	for (size_t i = 0; i < dispatch->count; i++)
		note_shapes(dispatch, i);
	return dispatch;
}

void dispatch_free(struct dispatch *dispatch)
{
	if (dispatch)
		table_free(dispatch->names);
	free(dispatch);
}

const struct wanted_name *dispatch_find(const struct dispatch *dispatch,
					const char name[EVENT_NAME_BYTES])
{
	return table_find(dispatch->names, name);
}

void dispatch_unread(struct dispatch *dispatch, const struct listener *listener, const char *name,
		     const struct trace_event *event)
{
	replay_note_unread(dispatch->replay, name);
	if (listener->gap)
		listener->gap(listener->self, event->cpu, 1, event->time_ns);
}

void dispatch_lose(struct dispatch *dispatch, unsigned int cpu, uint64_t count)
{
	uint64_t *lost = &dispatch->cpus[cpu].lost;

	if (__builtin_add_overflow(*lost, count, lost) || *lost > INT64_MAX)
		*lost = UNKNOWN;
}

void dispatch_tell_loss(struct dispatch *dispatch, unsigned int cpu, uint64_t time_ns)
{
	for (size_t i = 0; i < dispatch->count; i++) {
		const struct listener *listener = &dispatch->listeners[i];

		if (listener->gap)
			listener->gap(listener->self, cpu, dispatch->cpus[cpu].lost, time_ns);
	}
	dispatch->cpus[cpu].lost = 0;
}

void dispatch_finish(struct dispatch *dispatch, bool whole)
{
	/* With no ftrace event at all, the markers were the hypervisor's. */
	for (unsigned int cpu = 0; dispatch->any_seen && cpu < CPU_LIMIT; cpu++)
		if (dispatch->cpus[cpu].lost)
			dispatch_tell_loss(dispatch, cpu, dispatch->replay->hub->now_ns);
	dispatch->replay->whole_from_ns = whole ? 0 : dispatch->last_start_ns;
}
