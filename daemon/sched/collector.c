#include "sched/collector.h"

#include "common/clock.h"
#include "common/text.h"
#include "core/memory.h"
#include "kernel/recorded.h"
#include "sched/events.h"
#include "sched/live.h"
#include "sched/span_kinds.h"

#define SPAN_CAPACITY 8192

/* It has @live or @events. */
struct sched {
	const struct environment *environment;
	struct sched_model model;
	struct sched_live *live;
	struct sched_events *events;
	struct recorded recorded;
	uint64_t now_ns;
	struct status status;
	/* Also starting while a recording is. */
	struct status shown;
	struct source_status sources[2];
};

static void *create(const struct environment *environment, const void *settings)
{
	struct sched *sched = memory_new(1, sizeof(*sched));

	sched->environment = environment;
	sched->model.threads = environment->threads;
	sched->model.spans =
		span_ring_new(SPAN_CAPACITY, sched_span_kinds, ARRAY_SIZE(sched_span_kinds));
	sched->recorded = (struct recorded){ environment, sched_collector.name, sched_shapes };
	if (environment->live)
		sched->live = sched_live_new(environment, &sched->model, &sched->status);
	else
		sched->events = sched_events_new(&sched->model);
	status_set(&sched->status, STATE_NOT_APPLICABLE, NULL, "%s",
		   environment->live ? "it has not begun" : "the capture has no scheduler events");
	return sched;
}

static void destroy(void *self)
{
	struct sched *sched = self;

	sched_live_free(sched->live);
	sched_events_free(sched->events);
	span_ring_free(sched->model.spans);
	free(sched);
}

static void watch_thread(void *self, uint32_t tid)
{
	struct sched *sched = self;

	if (sched->live)
		sched_live_watch(sched->live, tid, clock_now_ns());
}

static const struct watch *find_watch(struct sched *sched, uint32_t tid)
{
	sched_drain(sched);
	return sched->live ? sched_live_find(sched->live, tid) :
			     sched_events_find(sched->events, tid);
}

/* In a replay, whoever asks has come as far as the time that it asks about. */
static void each_stretch(void *self, uint32_t tid, struct interval when, stretch_visit *visit,
			 void *owner)
{
	struct sched *sched = self;
	const struct watch *watch = find_watch(sched, tid);
	uint64_t reached_ns = when.to_ns < sched->now_ns + NS_PER_S ? when.to_ns : 0;

	sched_model_each(&sched->model, tid, watch, when,
			 sched->live ? clock_now_ns() : MAX(sched->now_ns, reached_ns), visit,
			 owner);
}

static bool knows_trouble(void *self, uint32_t tid, struct interval when)
{
	struct sched *sched = self;

	return sched_model_knows_trouble(&sched->model, find_watch(sched, tid), when);
}

static bool on_cpu(void *self, uint32_t cpu, uint64_t time_ns, struct other_thread *thread)
{
	struct sched *sched = self;
	uint64_t since_ns = sched->live ? sched_live_watching_since_ns(sched->live) : 0;

	return since_ns <= time_ns && sched->model.sight & SEES_SWITCHES &&
	       sched_model_on_cpu(&sched->model, cpu, (struct interval){ since_ns, time_ns },
				  thread);
}

static void connect(void *self, struct environment *environment)
{
	environment->sched = self;
	environment->activity =
		(struct activity_source){ self, watch_thread, each_stretch, knows_trouble, on_cpu };
}

static void start(void *self, uint64_t now_ns)
{
	sched_live_start(((struct sched *)self)->live, 0);
}

static void stop(void *self, uint64_t now_ns)
{
	struct sched *sched = self;

	recorded_follow(&sched->recorded, false, now_ns);
	sched_live_stop(sched->live);
}

static void changed(void *self, const struct machine_change *change, uint64_t now_ns)
{
	recorded_changed(&((struct sched *)self)->recorded, change);
}

static void tap_changed(void *self, uint64_t now_ns)
{
	recorded_follow(&((struct sched *)self)->recorded, true, now_ns);
}

static uint64_t tick(void *self, uint64_t now_ns)
{
	struct sched *sched = self;
	uint64_t live_ns = sched->live ? sched_live_tick(sched->live, now_ns) : NEVER;
	uint64_t recorded_ns = recorded_drain(&sched->recorded, now_ns);

	sched->now_ns = MAX(sched->now_ns, now_ns);
	return MIN(live_ns, recorded_ns);
}

static void feed(void *self, const struct trace_event *event)
{
	struct sched *sched = self;

	sched->now_ns = MAX(sched->now_ns, event->time_ns);
	sched_events_feed(sched->events, event);
}

static void gap(void *self, unsigned int cpu, uint64_t count, uint64_t time_ns)
{
	sched_gap(self, time_ns);
}

static struct source_status describe(const struct sched *sched, const char *name,
				     unsigned int sight, const char *loss, uint64_t events)
{
	bool seen = (sched->model.sight & sight) == sight;

	return (struct source_status){
		.source = name,
		.state = source_state_name(seen ? SOURCE_FLOWING : SOURCE_MISSING),
		.reason = seen ? NULL : loss,
		.events = events,
	};
}

static const struct status *status(void *self)
{
	struct sched *sched = self;
	uint64_t events = sched->events ? sched_events_count(sched->events) : UNKNOWN;

	if (sched->events && events) {
		status_set_running(&sched->status);
		TEXT_SET(sched->status.provider, "scheduler events in the capture");
	}
	sched->shown = sched->status;
	sched->shown.starting |= recorded_is_starting(&sched->recorded);
	sched->sources[0] = describe(sched, "switches", SEES_SWITCHES | SEES_WAKEUPS,
				     "without sched_switch and sched_wakeup, waits for a CPU "
				     "are unknown",
				     events);
	sched->sources[1] = describe(sched, "wakers", SEES_WAKERS,
				     "without sched_waking, who woke a thread is unknown", UNKNOWN);
	sched->shown.sources =
		(struct field_list){ sched->sources, status_is_collecting(&sched->status) ?
							     ARRAY_SIZE(sched->sources) :
							     0 };
	return &sched->shown;
}

static const struct span_ring *spans(void *self)
{
	return ((const struct sched *)self)->model.spans;
}

void sched_listen(struct sched *sched, const struct sched_listener *listener)
{
	sched->model.listener = *listener;
}

unsigned int sched_sight(const struct sched *sched)
{
	return sched->model.sight;
}

const struct status *sched_status(const struct sched *sched)
{
	return &sched->status;
}

uint64_t sched_lost_spans(const struct sched *sched)
{
	return sched->model.lost_spans;
}

bool sched_read_clock(const struct sched *sched, const struct watch *watch, uint64_t now_ns,
		      struct thread_clock *clock)
{
	return sched_model_read(&sched->model, watch, now_ns, clock, &(struct ended){ 0 });
}

struct watch *sched_follow(struct sched *sched, uint32_t tid)
{
	return sched_events_follow(sched->events, tid);
}

void sched_gap(struct sched *sched, uint64_t time_ns)
{
	sched_events_gap(sched->events, time_ns);
}

const struct opener_bpf *sched_programs(struct sched *sched, uint32_t vcpus)
{
	return sched_live_start(sched->live, vcpus);
}

struct watch *sched_watch_at(struct sched *sched, uint32_t index)
{
	return sched_live_at(sched->live, index);
}

void sched_drain(struct sched *sched)
{
	if (sched->live)
		sched_live_drain(sched->live);
}

void sched_drop_vcpus(struct sched *sched)
{
	sched_live_drop_vcpus(sched->live);
}

const struct collector_ops sched_collector = {
	.name = "sched",
	.create = create,
	.destroy = destroy,
	.connect = connect,
	.start = start,
	.stop = stop,
	.changed = changed,
	.tap_changed = tap_changed,
	.tick = tick,
	.shapes = sched_shapes,
	.supporting = true,
	.feed = feed,
	.gap = gap,
	.status = status,
	.spans = spans,
};
