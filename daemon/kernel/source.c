#include "kernel/source.h"

#include <errno.h>

#include "common/clock.h"
#include "core/log.h"
#include "core/memory.h"
#include "kernel/merge.h"

/* A slice takes a few milliseconds. */
#define SLICE_EVENTS 16384
/* While events flow, ticks come by the clock, and sooner when the rings fill fast. */
#define CALM_PERIOD_NS (50 * NS_PER_MS)
#define BUSY_PERIOD_NS (5 * NS_PER_MS)
#define BUSY_EVENTS 512
#define CHECK_PERIOD_NS NS_PER_S

struct trace_source {
	struct trace_source_config config;
	struct instance instance;
	struct merge merge;
	char followed[TRACE_FOLLOW_LIMIT * 12];
	bool started;
	uint64_t checked_ns;
	uint64_t repairs;
	char reason[384];
	const char *remedy;
};

struct trace_source *trace_source_new(const struct environment *environment,
				      const struct trace_source_config *config)
{
	struct trace_source *source = memory_new(1, sizeof(*source));

	source->config = *config;
	instance_init(&source->instance, environment->tracefs ? environment->tracefs : "",
		      config->domain);
	merge_init(&source->merge, environment, &source->config, &source->instance);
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
	merge_free(&source->merge);
	free(source);
}

static void select_events(struct trace_source *source)
{
	bool gone;

	merge_place_events(&source->merge, false);
	gone = instance_select(&source->instance, &source->config);
	merge_place_events(&source->merge, true);
	/* The kernel clears every ring when it unloads a module whose events were on. */
	if (gone)
		merge_give_gaps(&source->merge, clock_now_ns());
}

static void tear_down(struct trace_source *source)
{
	merge_close_rings(&source->merge);
	merge_place_events(&source->merge, false);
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
		result = merge_open_rings(&source->merge);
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
	if (!source->merge.releasing)
		merge_release(&source->merge, clock_now_ns(), SIZE_MAX);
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
	if (!instance_exists(&source->instance) || source->merge.releasing)
		return;
	if (merge_open_rings(&source->merge))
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
	merge_inject(&source->merge, event);
}

static void repair(struct trace_source *source, uint64_t now_ns)
{
	if (instance_exists(&source->instance)) {
		log_warning("another tool changed %s; setting it up again", source->instance.path);
		source->repairs++;
		/* What the rings still hold may be on another clock. */
		merge_give_gaps(&source->merge, now_ns);
		tear_down(source);
	}
	if (!set_up(source))
		merge_give_gaps(&source->merge, clock_now_ns());
}

static void check(struct trace_source *source, uint64_t now_ns)
{
	source->checked_ns = now_ns;
	if (instance_exists(&source->instance) && instance_is_intact(&source->instance))
		merge_check_rings(&source->merge, now_ns);
	else
		repair(source, now_ns);
}

static uint64_t next_drain_ns(struct trace_source *source, size_t count, uint64_t now_ns)
{
	if (count == SLICE_EVENTS)
		return now_ns;
	if (count >= BUSY_EVENTS)
		return now_ns + BUSY_PERIOD_NS;
	if (count || !merge_is_empty(&source->merge))
		return now_ns + CALM_PERIOD_NS;
	if (source->started && !instance_exists(&source->instance))
		return now_ns + CHECK_PERIOD_NS;
	merge_watch_rings(&source->merge);
	return NEVER;
}

struct trace_progress trace_source_drain(struct trace_source *source, uint64_t now_ns)
{
	size_t count;

	if (source->started && now_ns >= source->checked_ns + CHECK_PERIOD_NS)
		check(source, now_ns);
	count = merge_release(&source->merge, now_ns - MIN(now_ns, TRACE_SLACK_NS), SLICE_EVENTS);
	return (struct trace_progress){ source->merge.released_ns,
					next_drain_ns(source, count, now_ns) };
}

uint64_t trace_source_repairs(const struct trace_source *source)
{
	return source->repairs;
}
