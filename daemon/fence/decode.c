/* decode.c: turns a trace event into the fact that it states. */
#include "fence/shapes.h"
#include "fence_record.h"

/* From the uapi's drm_mode.h. */
#define MODE_PAGE_FLIP_EVENT 0x01
#define MODE_PAGE_FLIP_ASYNC 0x02
#define MODE_ATOMIC_TEST_ONLY 0x100
#define MODE_ATOMIC_ALLOW_MODESET 0x400

#define FENCE_SLOTS \
	(1U << SLOT_CONTEXT | 1U << SLOT_SEQNO | 1U << SLOT_DRIVER | 1U << SLOT_TIMELINE)

/* Room for the names that an event has only as numbers. */
struct engine_names {
	char ring[32];
	char device[32];
};

_Static_assert(+COMMIT_MODESET == +FACT_MODESET && +COMMIT_BLANK == +FACT_BLANK &&
		       +COMMIT_NO_FIXED_PERIOD == +FACT_NO_FIXED_PERIOD &&
		       +COMMIT_CURSOR == +FACT_CURSOR_ONLY && +COMMIT_FOUND == +FACT_FOUND,
	       "a record's flags are a fact's");

static const struct {
	enum fact_kind kind;
	unsigned int flags;
} meanings[EVENT_KIND_COUNT] = {
	[EVENT_INIT] = { FACT_INIT },
	[EVENT_EMIT] = { FACT_EMIT },
	[EVENT_ENABLE_SIGNAL] = { FACT_ENABLE_SIGNAL },
	[EVENT_SIGNALED] = { FACT_SIGNALED },
	[EVENT_DESTROY] = { FACT_DESTROY },
	[EVENT_WAIT_START] = { FACT_WAIT_BEGIN },
	[EVENT_WAIT_END] = { FACT_WAIT_END },
	[EVENT_SCHED_QUEUE] = { FACT_JOB_QUEUE, FACT_SCHEDULER },
	[EVENT_SCHED_RUN] = { FACT_JOB_RUN, FACT_SCHEDULER },
	[EVENT_SCHED_DONE] = { FACT_JOB_DONE, FACT_SCHEDULER },
	[EVENT_SCHED_DEPENDS] = { FACT_JOB_DEPENDS, FACT_SCHEDULER },
	[EVENT_OLD_SCHED_QUEUE] = { FACT_JOB_QUEUE, FACT_SCHEDULER },
	[EVENT_AMDGPU_QUEUE] = { FACT_JOB_QUEUE },
	[EVENT_AMDGPU_RUN] = { FACT_JOB_RUN },
	[EVENT_AMDGPU_RUN_ON_DEVICE] = { FACT_JOB_RUN },
	[EVENT_I915_ADD] = { FACT_JOB_QUEUE, FACT_LAZY },
	[EVENT_I915_IN] = { FACT_JOB_RUN, FACT_LAZY },
	[EVENT_I915_OUT] = { FACT_JOB_DONE, FACT_LAZY },
	[EVENT_I915_RETIRE] = { FACT_JOB_RETIRE, FACT_LAZY },
	[EVENT_I915_WAIT_BEGIN] = { FACT_WAIT_BEGIN, FACT_LAZY },
	[EVENT_I915_WAIT_END] = { FACT_WAIT_END, FACT_LAZY },
	[EVENT_VBLANK] = { FACT_VBLANK },
	[EVENT_VBLANK_QUEUED] = { FACT_VBLANK_REQUEST },
	[EVENT_VBLANK_DELIVERED] = { FACT_DELIVERED },
	[EVENT_USED_AS_DEPENDENCY] = { FACT_USED_AS_DEPENDENCY },
	[EVENT_ATOMIC_COMMIT] = { FACT_COMMIT_TRIED },
	[EVENT_CS_START] = { FACT_SUBMIT_BEGIN },
	[EVENT_BO_FILL] = { FACT_FILL },
	[EVENT_ERROR] = { FACT_ERROR },
	[EVENT_ABANDONED] = { FACT_DESTROY },
	[EVENT_MEMBER] = { FACT_MEMBER },
	[EVENT_LINK] = { FACT_LINK },
	[EVENT_CALLBACK_ADDED] = { FACT_WAIT_BEGIN },
	[EVENT_CALLBACK_REMOVED] = { FACT_WAIT_END },
	[EVENT_JOB_DEVICE] = { FACT_JOB_DEVICE },
	[EVENT_JOB_LIMIT] = { FACT_JOB_LIMIT },
	[EVENT_VITAL_SIGNAL] = { FACT_VITAL_SIGNAL },
	[EVENT_COMMIT_DONE] = { FACT_COMMIT_DONE },
	[EVENT_SCREEN] = { FACT_SCREEN },
	[EVENT_PENDING] = { FACT_PENDING },
	[EVENT_CHECKED] = { FACT_CHECKED },
	[EVENT_JOB_TIMEOUT] = { FACT_JOB_TIMEOUT },
	[EVENT_VBLANK_DEVICE] = { FACT_VBLANK_DEVICE },
	[EVENT_COMMIT] = { FACT_COMMIT },
	[EVENT_COMMIT_FAILED] = { FACT_COMMIT_FAILED },
	[EVENT_IN_FENCE] = { FACT_IN_FENCE },
	[EVENT_FLIP] = { FACT_FLIP },
	[EVENT_PROCESS] = { FACT_PROCESS },
	[EVENT_SOURCES] = { FACT_SOURCES },
};

static uint64_t read_fence(const struct trace_event *event, unsigned int context_slot)
{
	if (!(event->present >> context_slot & 1))
		return UNKNOWN;
	return fence_id(event->numbers[context_slot], event->numbers[context_slot + 1]);
}

/* The names that i915 itself gives its engines; older events have only an index. */
static void name_engine(const struct trace_event *event, struct fact *fact,
			struct engine_names *names)
{
	static const char *const classes[] = { "rcs", "bcs", "vcs", "vecs", "ccs" };
	uint64_t class = event_number(event, SLOT_ENGINE_CLASS);
	unsigned int engine = event_number(event, SLOT_ENGINE);

	if (class == UNKNOWN)
		snprintf(names->ring, sizeof(names->ring), "ring%u", engine);
	else if (class < ARRAY_SIZE(classes))
		snprintf(names->ring, sizeof(names->ring), "%s%u", classes[class], engine);
	else
		snprintf(names->ring, sizeof(names->ring), "engine%u:%u", (unsigned int)class,
			 engine);
	snprintf(names->device, sizeof(names->device), "card%u",
		 (unsigned int)event_number(event, SLOT_MINOR));
	fact->timeline = names->ring;
	fact->device = names->device;
}

/* Many compositors always allow a modeset, so only a commit with no event is taken for one. */
static bool read_commit_flags(uint64_t flags, struct fact *fact)
{
	if ((flags & (MODE_ATOMIC_ALLOW_MODESET | MODE_PAGE_FLIP_EVENT)) ==
	    MODE_ATOMIC_ALLOW_MODESET)
		fact->flags |= FACT_MODESET;
	if (flags & MODE_PAGE_FLIP_ASYNC)
		fact->flags |= FACT_NO_FIXED_PERIOD;
	return !(flags & MODE_ATOMIC_TEST_ONLY);
}

/* False if @event states nothing. */
static bool read_particulars(const struct trace_event *event, struct fact *fact)
{
	switch (event->shape->kind) {
	case EVENT_WAIT_START:
	case EVENT_WAIT_END:
		fact->value = WAIT_CPU;
		return true;
	case EVENT_I915_WAIT_BEGIN:
	case EVENT_I915_WAIT_END:
		fact->value = WAIT_DRIVER;
		return true;
	case EVENT_CALLBACK_ADDED:
	case EVENT_CALLBACK_REMOVED:
		fact->value = fact->value == WAITER_POLL ? WAIT_POLL : WAIT_SYNCOBJ;
		return true;
	case EVENT_I915_OUT: /* a request that was preempted comes in again */
		return fact->value;
	case EVENT_ATOMIC_COMMIT:
		return read_commit_flags(event_number(event, SLOT_FLAGS), fact);
	case EVENT_COMMIT:
		fact->flags |= event_number(event, SLOT_FLAGS) &
			       (FACT_MODESET | FACT_BLANK | FACT_NO_FIXED_PERIOD |
				FACT_CURSOR_ONLY | FACT_FOUND);
		return true;
	case EVENT_PENDING:
		fact->flags |= event_number(event, SLOT_FLAGS) == 1 ? FACT_FOUND : 0;
		return true;
	case EVENT_PROCESS:
		fact->tgid = fact->value;
		fact->comm = fact->reason;
		return true;
	default:
		return true;
	}
}

/* Most events are dma_fence's, which have none of these. */
static void read_other_slots(const struct trace_event *event, struct fact *fact)
{
	fact->other = read_fence(event, SLOT_OTHER_CONTEXT);
	fact->value = event_number(event, SLOT_VALUE);
	fact->handle = event_number(event, SLOT_HANDLE);
	fact->job_number = event_number(event, SLOT_JOB_NUMBER);
	fact->crtc = event_number(event, SLOT_CRTC);
	fact->seq = event_number(event, SLOT_SEQ);
	fact->period_ns = event_number(event, SLOT_PERIOD);
	fact->device = event_text(event, SLOT_DEVICE);
	fact->reason = event_text(event, SLOT_REASON);
}

void fence_feed_event(struct fence_model *model, const struct trace_event *event)
{
	int kind = event->shape->kind;
	/* To the model a time of 0 is one that was not seen. */
	struct fact fact = fact_new(meanings[kind].kind, MIN(MAX(event->time_ns, 1), INT64_MAX));
	struct engine_names names;

	fact.flags = meanings[kind].flags | (event->in_interrupt ? FACT_IN_INTERRUPT : 0);
	fact.resolution_ns = event->resolution_ns;
	fact.cpu = event->cpu;
	fact.tid = event->pid;
	fact.tgid = event->tgid;
	fact.comm = event->comm;
	fact.fence = read_fence(event, SLOT_CONTEXT);
	fact.driver = event_text(event, SLOT_DRIVER);
	fact.timeline = event_text(event, SLOT_TIMELINE);
	if (event->present & ~FENCE_SLOTS)
		read_other_slots(event, &fact);
	if (fact.flags & FACT_LAZY)
		name_engine(event, &fact, &names);
	if (read_particulars(event, &fact))
		fence_model_feed(model, &fact);
}
