#include "views/hub.h"

#include <string.h>

#include "common/clock.h"

static uint64_t cpu_ns(const struct hub *hub)
{
	return hub->environment.live ? clock_read_ns(CLOCK_THREAD_CPUTIME_ID) : 0;
}

uint64_t hub_tick(struct hub *hub, uint64_t now_ns)
{
	uint64_t before_ns = cpu_ns(hub);
	uint64_t next_ns = NEVER;

	hub->now_ns = now_ns;
	for (size_t i = 0; i < hub->collector_count; i++) {
		struct collector *collector = &hub->collectors[i];
		uint64_t due_ns = collector->ops->tick(collector->self, now_ns);
		uint64_t after_ns = cpu_ns(hub);

		collector->tick_cpu_ns += after_ns - before_ns;
		before_ns = after_ns;
		next_ns = MIN(next_ns, due_ns);
	}
	for (size_t i = 0; i < hub->view_count; i++) {
		const struct view *view = &hub->views[i];
		uint64_t due_ns = view->ops->tick ? view->ops->tick(view->self, now_ns) : NEVER;

		next_ns = MIN(next_ns, due_ns);
	}
	return next_ns;
}

void hub_raise_alarm(struct hub *hub, const struct alarm *alarm)
{
	for (size_t i = 0; i < hub->view_count; i++)
		if (hub->views[i].ops->alarm)
			hub->views[i].ops->alarm(hub->views[i].self, alarm, hub->now_ns);
}

bool hub_is_starting(const struct hub *hub, enum hub_scope scope)
{
	for (size_t i = 0; i < hub->collector_count; i++) {
		const struct collector *collector = &hub->collectors[i];

		if ((scope == HUB_ALL || collector->ops->shapes) &&
		    collector->ops->status(collector->self)->starting)
			return true;
	}
	return false;
}

static const struct collector *find_collector(const struct hub *hub, const char *name)
{
	for (size_t i = 0; i < hub->collector_count; i++)
		if (strcmp(hub->collectors[i].ops->name, name) == 0)
			return &hub->collectors[i];
	return NULL;
}

static const struct view *find_view(const struct hub *hub, const char *name)
{
	for (size_t i = 0; i < hub->view_count; i++)
		if (strcmp(hub->views[i].ops->name, name) == 0)
			return &hub->views[i];
	return NULL;
}

void *hub_collector(const struct hub *hub, const char *name)
{
	const struct collector *collector = find_collector(hub, name);

	return collector ? collector->self : NULL;
}

void *hub_view(const struct hub *hub, const char *name)
{
	const struct view *view = find_view(hub, name);

	return view ? view->self : NULL;
}

const struct span_ring *hub_spans(const struct hub *hub, const char *name)
{
	const struct collector *collector = find_collector(hub, name);
	const struct view *view = find_view(hub, name);

	if (collector)
		return collector->ops->spans(collector->self);
	return view && view->ops->spans ? view->ops->spans(view->self) : NULL;
}
