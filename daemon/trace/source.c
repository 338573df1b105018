#include "trace/source.h"

#include <errno.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "base/memory.h"
#include "trace/queue.h"
#include "trace/ring.h"
#include "trace/tasks.h"

/* A slice takes a few milliseconds. */
#define SLICE_EVENTS 16384
/* While events flow, ticks come by the clock, and sooner when the rings fill fast. */
#define CALM_PERIOD_NS (50 * NS_PER_MS)
#define BUSY_PERIOD_NS (5 * NS_PER_MS)
#define BUSY_EVENTS 512
#define CHECK_PERIOD_NS NS_PER_S
#define RINGS_PER_CHECK 8

struct trace_source {
	const struct environment *environment;
	struct trace_source_config config;
	struct instance instance;
	struct tasks *tasks;
	struct event_queue injected;
	/* By CPU; NULL for one that has not been online. */
	struct ring **rings;
	unsigned int cpu_count;
	struct heap pending;
	/* By event id: 1 more than its place in instance.events, or 0. */
	uint8_t *places;
	struct event_strings strings;
	char followed[TRACE_FOLLOW_LIMIT * 12];
	bool started;
	bool releasing;
	uint64_t released_ns;
	uint64_t checked_ns;
	unsigned int next_checked_cpu;
	uint64_t repairs;
	char reason[384];
	const char *remedy;
};

struct trace_source *trace_source_new(const struct environment *environment,
				      const struct trace_source_config *config)
{
	struct trace_source *source = memory_new(1, sizeof(*source));

	source->environment = environment;
	source->config = *config;
	instance_init(&source->instance, environment->tracefs ? environment->tracefs : "",
		      config->domain);
	source->tasks = tasks_new(source->instance.tracefs);
	queue_init(&source->injected);
	source->rings = memory_reserve(CPU_LIMIT * sizeof(struct ring *));
	source->pending.items = memory_reserve(CPU_LIMIT * sizeof(struct heap_item));
	source->places = memory_reserve(RECORD_ID_LIMIT);
	return source;
}

void trace_source_free(struct trace_source *source)
{
	if (!source)
		return;
	/* The owner may be half gone. */
	source->config.feed = NULL;
	source->config.gap = NULL;
	trace_source_stop(source);
	tasks_free(source->tasks);
	queue_free(&source->injected);
	memory_release(source->rings, CPU_LIMIT * sizeof(struct ring *));
	memory_release(source->pending.items, CPU_LIMIT * sizeof(struct heap_item));
	memory_release(source->places, RECORD_ID_LIMIT);
	free(source);
}

static void give_event(struct trace_source *source, const struct trace_event *event)
{
	if (!source->config.untapped)
		trace_tap_event(source->environment, event);
	if (source->config.feed)
		source->config.feed(source->config.owner, event);
}

static void give_gap(struct trace_source *source, unsigned int cpu, uint64_t count,
		     uint64_t time_ns)
{
	if (!source->config.untapped)
		trace_tap_gap(source->environment, source->config.domain, cpu, count, time_ns);
	if (source->config.gap)
		source->config.gap(source->config.owner, cpu, count, time_ns);
}

static void give_gaps(struct trace_source *source, uint64_t time_ns)
{
	for (unsigned int cpu = 0; cpu < source->cpu_count; cpu++)
		if (source->rings[cpu])
			give_gap(source, cpu, UNKNOWN, time_ns);
}

static void give_record(struct trace_source *source, struct ring *ring)
{
	struct page_cursor *cursor = &ring->cursor;
	struct trace_event event;
	unsigned int place;

	if (cursor->lost)
		give_gap(source, ring->cpu, cursor->lost, cursor->time_ns);
	cursor->lost = 0;
	place = cursor->record_bytes < RECORD_COMMON_BYTES ?
			0 :
			source->places[record_id(cursor->record)];
	if (!place || !binding_read(source->instance.events[place - 1].binding, cursor->record,
				    cursor->record_bytes, &event, &source->strings))
		return;
	event.time_ns = cursor->time_ns;
	event.resolution_ns = 1;
	event.cpu = ring->cpu;
	tasks_describe(source->tasks, &event);
	give_event(source, &event);
}

static void give_first_record(struct trace_source *source)
{
	struct ring *ring = source->pending.items[0].value;

	give_record(source, ring);
	if (ring_advance(ring)) {
		source->pending.items[0].time_ns = ring->cursor.time_ns;
		heap_settle(&source->pending);
	} else {
		heap_pop(&source->pending);
	}
}

static void give_first_injected(struct trace_source *source)
{
	struct queued_event *copy = queue_take(&source->injected);

	copy->event.resolution_ns = MAX(copy->event.resolution_ns, 1);
	give_event(source, &copy->event);
	queue_give_back(&source->injected, copy);
}

static uint64_t first_record_ns(const struct trace_source *source)
{
	return source->pending.count ? source->pending.items[0].time_ns : NEVER;
}

static uint64_t first_ns(const struct trace_source *source)
{
	return MIN(first_record_ns(source), queue_first_ns(&source->injected));
}

/* Gives at most @limit events up to @until_ns, and returns how many. */
static size_t release(struct trace_source *source, uint64_t until_ns, size_t limit)
{
	size_t count = 0;

	source->releasing = true;
	for (unsigned int cpu = 0; cpu < source->cpu_count; cpu++) {
		struct ring *ring = source->rings[cpu];

		if (ring && !ring->pending && ring_advance(ring))
			heap_push(&source->pending,
				  (struct heap_item){ ring->cursor.time_ns, cpu, ring });
	}
	for (; count < limit && first_ns(source) <= until_ns; count++) {
		if (first_record_ns(source) <= queue_first_ns(&source->injected))
			give_first_record(source);
		else
			give_first_injected(source);
	}
	source->released_ns = MAX(source->released_ns, MIN(until_ns, first_ns(source)));
	source->releasing = false;
	return count;
}

/* A CPU that was never online has no ring, and poll() would report an error for ever. */
static int open_rings(struct trace_source *source)
{
	for (unsigned int cpu = 0;
	     cpu < CPU_LIMIT && file_exists("%s/per_cpu/cpu%u", source->instance.path, cpu);
	     cpu++) {
		char online[4];

		source->cpu_count = MAX(source->cpu_count, cpu + 1);
		if (source->rings[cpu] || !file_exists("/sys/devices/system/cpu/cpu%u", cpu))
			continue;
		file_read(online, sizeof(online), "/sys/devices/system/cpu/cpu%u/online", cpu);
		if (online[0] == '0')
			continue;
		source->rings[cpu] = ring_open(source->environment, &source->instance, cpu);
		if (!source->rings[cpu])
			return -errno;
	}
	return 0;
}

static void place_events(struct trace_source *source, bool placed)
{
	for (size_t i = 0; i < source->instance.event_count; i++)
		source->places[binding_id(source->instance.events[i].binding)] = placed ? i + 1 : 0;
}

static void select_events(struct trace_source *source)
{
	bool gone;

	place_events(source, false);
	gone = instance_select(&source->instance, &source->config);
	place_events(source, true);
	/* The kernel clears every ring when it unloads a module whose events were on. */
	if (gone)
		give_gaps(source, clock_now_ns());
}

static void tear_down(struct trace_source *source)
{
	for (unsigned int cpu = 0; cpu < source->cpu_count; cpu++)
		ring_close(TAKE_PTR(source->rings[cpu]));
	source->pending.count = 0;
	place_events(source, false);
	instance_remove(&source->instance);
}

static const char *remedy_for(int error)
{
	switch (-error) {
	case ENOENT:
		return "Mount tracefs: mount -t tracefs nodev /sys/kernel/tracing. The kernel "
		       "needs CONFIG_FTRACE.";
	case EACCES:
	case EPERM:
		return "Run hyptraced from its systemd unit or as root, on a kernel that is not "
		       "locked down.";
	case EROFS:
		return "Let the service write to tracefs: ProtectKernelTunables= must be off.";
	case ENOMEM:
		return "Free some memory, or configure a smaller ring.";
	case EMFILE:
		return "Raise the service's LimitNOFILE=.";
	case EBUSY:
		return "Stop the tool that is reading this instance.";
	default:
		return "See the kernel's log, and error_log in tracefs.";
	}
}

static int set_up(struct trace_source *source)
{
	int result = instance_create(&source->instance, source->config.ring_bytes);

	if (!result && source->followed[0])
		result = instance_follow(&source->instance, source->followed);
	if (!result) {
		source->instance.failed_at = "per_cpu";
		result = open_rings(source);
	}
	if (result) {
		snprintf(source->reason, sizeof(source->reason), "cannot set up %s/%s: %s",
			 source->instance.path, source->instance.failed_at, strerror(-result));
		source->remedy = remedy_for(result);
		tear_down(source);
		return result;
	}
	select_events(source);
	source->checked_ns = clock_now_ns();
	return 0;
}

int trace_source_start(struct trace_source *source)
{
	int result = instance_exists(&source->instance) ? 0 : set_up(source);

	source->started |= !result;
	return result;
}

const char *trace_source_reason(const struct trace_source *source)
{
	return source->reason;
}

const char *trace_source_remedy(const struct trace_source *source)
{
	return source->remedy;
}

void trace_source_flush(struct trace_source *source)
{
	if (!source->releasing)
		release(source, clock_now_ns(), SIZE_MAX);
}

void trace_source_stop(struct trace_source *source)
{
	trace_source_flush(source);
	if (source->started)
		tear_down(source);
	source->started = false;
}

void trace_source_restore(const struct environment *environment, const char *domain)
{
	struct instance instance;

	instance_init(&instance, environment->tracefs, domain);
	instance_remove(&instance);
}

void trace_source_refresh(struct trace_source *source)
{
	if (!instance_exists(&source->instance) || source->releasing)
		return;
	if (open_rings(source))
		log_warning("cannot read a new CPU's events in %s", source->instance.path);
	select_events(source);
}

bool trace_source_has(const struct trace_source *source, int kind)
{
	for (size_t i = 0; i < source->instance.event_count; i++) {
		const struct instance_event *event = &source->instance.events[i];

		if (event->enabled && binding_shape(event->binding)->kind == kind)
			return true;
	}
	return false;
}

bool trace_source_offers(const struct trace_source *source, int kind)
{
	for (const struct event_shape *shape = source->config.shapes; shape->name; shape++) {
		struct binding *binding;
		bool fits;

		if (shape->kind != kind || shape->flags & SHAPE_MADE_UP)
			continue;
		binding = instance_bind(source->instance.tracefs, source->config.shapes, shape);
		fits = binding && binding_shape(binding)->kind == kind;
		binding_free(binding);
		if (fits)
			return true;
	}
	return false;
}

void trace_source_follow(struct trace_source *source, const uint32_t *pids, size_t count)
{
	char *at = source->followed;

	*at = '\0';
	for (size_t i = 0; i < MIN(count, TRACE_FOLLOW_LIMIT); i++)
		at += sprintf(at, "%u ", pids[i]);
	if (instance_exists(&source->instance))
		instance_follow(&source->instance, source->followed);
}

void trace_source_inject(struct trace_source *source, const struct trace_event *event)
{
	uint64_t oldest_ns = queue_first_ns(&source->injected);

	if (queue_is_full(&source->injected) && !source->releasing)
		release(source, oldest_ns + (MAX(event->time_ns, oldest_ns) - oldest_ns) / 2,
			SIZE_MAX);
	if (queue_is_full(&source->injected))
		give_gap(source, event->cpu, 1, event->time_ns);
	else
		queue_add(&source->injected, event);
}

static void repair(struct trace_source *source, uint64_t now_ns)
{
	if (instance_exists(&source->instance)) {
		log_warning("another tool changed %s; setting it up again", source->instance.path);
		source->repairs++;
		/* What the rings still hold may be on another clock. */
		give_gaps(source, now_ns);
		tear_down(source);
	}
	if (!set_up(source))
		give_gaps(source, clock_now_ns());
}

static void check(struct trace_source *source, uint64_t now_ns)
{
	source->checked_ns = now_ns;
	if (!instance_exists(&source->instance) || !instance_is_intact(&source->instance)) {
		repair(source, now_ns);
		return;
	}
	for (unsigned int i = 0; i < MIN(RINGS_PER_CHECK, source->cpu_count); i++) {
		struct ring *ring = source->rings[source->next_checked_cpu++ % source->cpu_count];

		if (ring && ring_was_robbed(ring))
			give_gap(source, ring->cpu, UNKNOWN, now_ns);
	}
}

static uint64_t next_drain_ns(struct trace_source *source, size_t count, uint64_t now_ns)
{
	if (count == SLICE_EVENTS)
		return now_ns;
	if (count >= BUSY_EVENTS)
		return now_ns + BUSY_PERIOD_NS;
	if (count || first_ns(source) != NEVER)
		return now_ns + CALM_PERIOD_NS;
	if (source->started && !instance_exists(&source->instance))
		return now_ns + CHECK_PERIOD_NS;
	for (unsigned int cpu = 0; cpu < source->cpu_count; cpu++)
		if (source->rings[cpu])
			ring_watch(source->rings[cpu]);
	return NEVER;
}

struct trace_progress trace_source_drain(struct trace_source *source, uint64_t now_ns)
{
	size_t count;

	if (source->started && now_ns >= source->checked_ns + CHECK_PERIOD_NS)
		check(source, now_ns);
	count = release(source, now_ns - MIN(now_ns, TRACE_SLACK_NS), SLICE_EVENTS);
	return (struct trace_progress){ source->released_ns, next_drain_ns(source, count, now_ns) };
}

uint64_t trace_source_repairs(const struct trace_source *source)
{
	return source->repairs;
}
