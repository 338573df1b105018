#include "kernel/source.h"

#include <assert.h>

#include "common/clock.h"
#include "common/text.h"
#include "core/log.h"
#include "core/memory.h"
#include "core/worker.h"
#include "kernel/merge.h"

#define DEFAULT_RING_BYTES (512U << 10)
/* A slice takes a few milliseconds. */
#define SLICE_EVENTS 16384
/* While events flow, ticks come by the clock, and sooner when the rings fill fast. */
#define CALM_PERIOD_NS (50 * NS_PER_MS)
#define BUSY_PERIOD_NS (5 * NS_PER_MS)
#define BUSY_EVENTS 512
#define CHECK_PERIOD_NS NS_PER_S

/* What the worker does to the instance, the most urgent first. */
enum step { STEP_CREATE, STEP_CHECK, STEP_FIND, STEP_SELECT, STEP_COUNT };

struct trace_source {
	const struct environment *environment;
	struct trace_source_config config;
	struct merge merge;
	/* By their place in the plan, as are the bits of the masks. */
	struct binding *bindings[INSTANCE_EVENT_LIMIT];
	uint64_t enabled;

	bool due[STEP_COUNT];
	bool started;
	/* settled() is owed. */
	bool unsettled;
	bool starting;
	/* When another tool's change was found, until it is undone; else NEVER. */
	uint64_t broken_ns;
	uint64_t checked_ns;
	uint64_t repairs;
	char reason[256];
	const char *remedy;

	/* The rest is the worker's while one of these is pending. */
	struct work stepping;
	struct work closing;
	struct instance instance;
	enum step step;
	uint64_t wanted;
	bool succeeded;
	bool removes;
};

static void take_step(void *self)
{
	struct trace_source *source = self;
	struct instance *instance = &source->instance;

	source->succeeded = true;
	if (source->step == STEP_CREATE)
		source->succeeded = instance_create(instance) == 0;
	else if (source->step == STEP_CHECK)
		source->succeeded = instance_check(instance);
	else if (source->step == STEP_FIND)
		source->succeeded = instance_find_events(instance) == 0;
	else
		instance_select(instance, source->wanted);
}

static uint64_t wanted_events(const struct trace_source *source)
{
	const struct trace_source_config *config = &source->config;
	uint64_t wanted = 0;

	for (size_t i = 0; i < INSTANCE_EVENT_LIMIT; i++)
		if (source->bindings[i] &&
		    (!config->wanted ||
		     config->wanted(config->owner, binding_shape(source->bindings[i]))))
			wanted |= 1ULL << i;
	return wanted;
}

static void settle(struct trace_source *source)
{
	uint64_t now_ns = clock_now_ns();

	if (source->broken_ns != NEVER) {
		source->broken_ns = NEVER;
		trace_source_flush(source);
		merge_give_gaps(&source->merge, now_ns);
	}
	source->unsettled = source->starting = false;
	environment_wake(source->environment, source->config.domain, 0);
	if (source->config.settled)
		source->config.settled(source->config.owner);
}

/* Gives the worker the next step that is due. */
static void advance(struct trace_source *source)
{
	if (source->stepping.pending)
		return;
	for (enum step step = 0; source->started && step < STEP_COUNT; step++) {
		if (!source->due[step])
			continue;
		source->due[step] = false;
		if (step == STEP_SELECT &&
		    (source->wanted = wanted_events(source)) == source->enabled)
			continue;
		source->step = step;
		worker_give(source->environment->worker, &source->stepping);
		return;
	}
	if (source->unsettled)
		settle(source);
}

static void want(struct trace_source *source, enum step step)
{
	source->due[step] = source->due[STEP_SELECT] = source->unsettled = true;
	source->starting |= step != STEP_SELECT;
}

/* libtraceevent's parser is for one thread, so formats are bound here. */
static void bind_events(struct trace_source *source, uint64_t present)
{
	merge_place_events(&source->merge, false);
	for (size_t i = 0; i < INSTANCE_EVENT_LIMIT; i++) {
		struct buffer *format = &source->instance.events[i].format;

		if (!(present >> i & 1))
			binding_free(TAKE_PTR(source->bindings[i]));
		else if (format->length)
			source->bindings[i] =
				binding_new(source->config.shapes,
					    instance_plan(&source->instance)->events[i].system,
					    format->data, format->length);
		buffer_free(format);
	}
	merge_place_events(&source->merge, true);
	source->enabled = source->instance.enabled & present;
}

/* What the rings still hold may be on another clock. */
static void repair(struct trace_source *source)
{
	log_warning("another tool changed the tracefs instance hyptraced-%s; setting it up again",
		    source->config.domain);
	source->repairs++;
	source->broken_ns = MIN(source->broken_ns, clock_now_ns());
	merge_give_gaps(&source->merge, clock_now_ns());
	merge_close_rings(&source->merge);
	want(source, STEP_CREATE);
}

static void fail(struct trace_source *source)
{
	TEXT_SET(source->reason, source->instance.reason);
	source->remedy = source->instance.remedy;
	source->started = false;
	source->unsettled = true;
	merge_close_rings(&source->merge);
}

static void after_step(void *self)
{
	struct trace_source *source = self;
	const struct instance *instance = &source->instance;

	if (source->closing.pending)
		return;
	if (source->step == STEP_CREATE)
		source->checked_ns = clock_now_ns();
	if (!source->succeeded && source->step == STEP_CHECK) {
		repair(source);
	} else if (!source->succeeded) {
		fail(source);
	} else if (source->step == STEP_CREATE) {
		merge_open_rings(&source->merge);
	} else if (source->enabled & ~instance->present) {
		/* The kernel clears every ring when it unloads a module whose events were on. */
		merge_give_gaps(&source->merge, clock_now_ns());
		want(source, STEP_FIND);
	}
	bind_events(source, source->succeeded ? instance->present : 0);
	advance(source);
}

static void give_back(void *self)
{
	struct trace_source *source = self;
	bool made = source->instance.files.fd_count;

	instance_close(&source->instance);
	if (made && source->removes)
		opener_restore(source->instance.opener, source->instance.request.part);
}

struct trace_source *trace_source_new(const struct environment *environment,
				      const struct trace_source_config *config)
{
	struct trace_source *source = memory_new(1, sizeof(*source));
	uint32_t part = 0;

	while (part < PART_REMOTE && strcmp(instance_plans[part].domain, config->domain) != 0)
		part++;
	assert(part < PART_REMOTE);
	*source = (struct trace_source){
		.environment = environment,
		.config = *config,
		.broken_ns = NEVER,
		.reason = "its tracefs instance is being set up",
		.stepping = { take_step, after_step, source },
		.closing = { give_back, free, source },
		.instance = { environment->opener,
			      { part, config->ring_bytes ?: DEFAULT_RING_BYTES } },
	};
	merge_init(&source->merge, environment, &source->config, &source->instance,
		   source->bindings);
	return source;
}

void trace_source_free(struct trace_source *source)
{
	if (!source)
		return;
	/* The owner may be half gone. */
	source->config.feed = NULL;
	source->config.gap = NULL;
	trace_source_flush(source);
	merge_free(&source->merge);
	for (size_t i = 0; i < INSTANCE_EVENT_LIMIT; i++)
		binding_free(source->bindings[i]);
	source->removes = !source->environment->exiting;
	worker_give(source->environment->worker, &source->closing);
}

void trace_source_start(struct trace_source *source)
{
	if (source->started)
		return;
	source->started = true;
	want(source, STEP_CREATE);
	advance(source);
}

bool trace_source_starting(const struct trace_source *source)
{
	return source->starting;
}

bool trace_source_failed(const struct trace_source *source)
{
	return !source->started;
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

void trace_source_refresh(struct trace_source *source)
{
	want(source, STEP_SELECT);
	advance(source);
}

void trace_source_changed(struct trace_source *source, const struct machine_change *change)
{
	if (source->merge.cpu_count)
		merge_open_rings(&source->merge);
	if (!source->started || (!change->module && change->kind != CHANGE_UNKNOWN))
		return;
	want(source, STEP_CHECK);
	source->due[STEP_FIND] |= change->kind != CHANGE_MODULE_REMOVED;
	advance(source);
}

static bool has_kind(const struct trace_source *source, uint64_t events, int kind)
{
	for (size_t i = 0; i < INSTANCE_EVENT_LIMIT; i++)
		if (events >> i & 1 && source->bindings[i] &&
		    binding_shape(source->bindings[i])->kind == kind)
			return true;
	return false;
}

bool trace_source_has(const struct trace_source *source, int kind)
{
	return has_kind(source, source->enabled, kind);
}

bool trace_source_offers(const struct trace_source *source, int kind)
{
	return has_kind(source, UINT64_MAX, kind);
}

void trace_source_inject(struct trace_source *source, const struct trace_event *event)
{
	merge_inject(&source->merge, event);
}

static uint64_t next_drain_ns(struct trace_source *source, size_t count, uint64_t now_ns)
{
	if (count == SLICE_EVENTS)
		return now_ns;
	if (count >= BUSY_EVENTS)
		return now_ns + BUSY_PERIOD_NS;
	if (count || !merge_is_empty(&source->merge))
		return now_ns + CALM_PERIOD_NS;
	merge_watch_rings(&source->merge);
	return NEVER;
}

struct trace_progress trace_source_drain(struct trace_source *source, uint64_t now_ns)
{
	uint64_t until_ns = now_ns - MIN(now_ns, TRACE_SLACK_NS);
	size_t count;

	if (source->merge.cpu_count && now_ns >= source->checked_ns + CHECK_PERIOD_NS) {
		source->checked_ns = now_ns;
		merge_check_rings(&source->merge, now_ns);
		source->due[STEP_CHECK] = true;
		advance(source);
	}
	/* Time stands still during a repair, so that nobody takes the silence for a stall. */
	count = merge_release(&source->merge, MIN(until_ns, source->broken_ns), SLICE_EVENTS);
	return (struct trace_progress){ source->merge.released_ns,
					next_drain_ns(source, count, now_ns) };
}

bool trace_source_repairing(const struct trace_source *source)
{
	return source->broken_ns != NEVER;
}

uint64_t trace_source_repairs(const struct trace_source *source)
{
	return source->repairs;
}
