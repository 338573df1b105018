#include "views/hub.h"

#include <string.h>

#include "common/clock.h"

/* Windows are of whole seconds, so a model that is younger has nothing to add to them. */
#define STALE_NS (NS_PER_S / 2)

static void tick(struct hub *hub, struct collector *collector)
{
	bool charged = hub->environment.live && hub->ticking;
	uint64_t before_ns = charged ? clock_read_ns(CLOCK_THREAD_CPUTIME_ID) : 0;
	uint64_t due_ns;

	/* It may ask for its next tick from within this one. */
	collector->due_ns = NEVER;
	collector->ticked_ns = hub->now_ns;
	due_ns = collector->ops->tick(collector->self, hub->now_ns);
	collector->due_ns = MIN(collector->due_ns, due_ns);
	if (charged)
		collector->tick_cpu_ns += clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - before_ns;
}

void hub_catch_up(struct hub *hub)
{
	for (size_t i = 0; hub->environment.live && i < hub->collector_count; i++) {
		struct collector *collector = &hub->collectors[i];

		if (hub->now_ns < collector->ticked_ns + STALE_NS)
			continue;
		tick(hub, collector);
		if (collector->due_ns != NEVER)
			environment_wake(&hub->environment, NULL,
					 collector->due_ns - MIN(collector->due_ns, hub->now_ns));
	}
}

uint64_t hub_tick(struct hub *hub, uint64_t now_ns)
{
	uint64_t next_ns = NEVER;

	hub->now_ns = now_ns;
	hub->ticking = true;
	for (size_t i = 0; i < hub->collector_count; i++)
		if (!hub->environment.live || hub->collectors[i].due_ns <= now_ns)
			tick(hub, &hub->collectors[i]);
	for (size_t i = 0; i < hub->view_count; i++) {
		const struct view *view = &hub->views[i];
		uint64_t due_ns = view->ops->tick ? view->ops->tick(view->self, now_ns) : NEVER;

		next_ns = MIN(next_ns, due_ns);
	}
	for (size_t i = 0; i < hub->collector_count; i++)
		next_ns = MIN(next_ns, hub->collectors[i].due_ns);
	hub->ticking = false;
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

		if ((scope == HUB_ALL || collector->ops->shapes || collector->ops->taps_lines) &&
		    collector->ops->status(collector->self)->starting)
			return true;
	}
	return false;
}

struct collector *hub_find_collector(const struct hub *hub, const char *name)
{
	for (size_t i = 0; i < hub->collector_count; i++)
		if (strcmp(hub->collectors[i].ops->name, name) == 0)
			return (struct collector *)&hub->collectors[i];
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
	const struct collector *collector = hub_find_collector(hub, name);

	return collector ? collector->self : NULL;
}

void *hub_view(const struct hub *hub, const char *name)
{
	const struct view *view = find_view(hub, name);

	return view ? view->self : NULL;
}

const struct span_ring *hub_spans(const struct hub *hub, const char *name)
{
	const struct collector *collector = hub_find_collector(hub, name);
	const struct view *view = find_view(hub, name);

	if (collector)
		return collector->ops->spans(collector->self);
	return view && view->ops->spans ? view->ops->spans(view->self) : NULL;
}
