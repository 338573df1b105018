/* model.c: hands each fact to the part that it concerns, and keeps time and gaps. */
#include "core/memory.h"
#include "fence/span_kinds.h"

#define SPAN_LIMIT 16384
#define THREAD_LIMIT 1024
#define NO_SOURCE SOURCE_COUNT

/* Whatever was under way after @whole_ns may have ended unseen. */
static void doubt_fences(struct fence_model *model, uint64_t whole_ns, uint64_t until_ns)
{
	struct fence_thread *thread;

	stuck_doubt_all(model, whole_ns);
	waits_doubt_all(model);
	model->gap_ns = MAX(model->gap_ns, until_ns + 1);
	TABLE_FOR_EACH(model->threads, thread)
		thread->next_job = 0;
}

static void doubt_screens(struct fence_model *model, uint64_t whole_ns)
{
	struct crtc *crtc;

	commits_doubt_all(model, whole_ns);
	TABLE_FOR_EACH(model->crtcs, crtc) {
		crtc->shown_ns = 0;
		crtc->request_count = 0;
	}
}

static void note_gap(struct fence_model *model, struct interval when, uint64_t lost,
		     const char *label)
{
	struct span *span = model_span(model, SPAN_GAP, when, (struct actor){});

	span->values[0] = lost;
	span->label = model_name(model, label);
	model_totals(model, when.to_ns)->gaps++;
	model->last_gap = when;
	doubt_fences(model, when.from_ns, when.to_ns);
}

/* Fences and jobs are no longer traced, or are for the first time or again. */
static void set_blind(struct fence_model *model, bool blind, uint64_t time_ns)
{
	struct interval when = { model->blind_since_ns, time_ns };

	if (blind == !!model->blind_since_ns)
		return;
	if (blind) {
		doubt_fences(model, time_ns, time_ns);
	} else {
		rolling_add_span(&model->totals, offsetof(struct totals, blind_ns), when);
		note_gap(model, when, UNKNOWN, model->stopped_since_ns ? "not traced" : "budget");
	}
	model->blind_since_ns = blind ? time_ns : 0;
}

/* The same for the display, which the budget leaves alone. */
static void set_stopped(struct fence_model *model, bool stopped, uint64_t time_ns)
{
	struct interval when = { model->stopped_since_ns, time_ns };

	if (stopped == !!model->stopped_since_ns)
		return;
	doubt_screens(model, time_ns);
	if (!stopped)
		rolling_add_span(&model->totals, offsetof(struct totals, stopped_ns), when);
	model->stopped_since_ns = stopped ? time_ns : 0;
}

static void on_sources(struct fence_model *model, const struct fact *fact)
{
	bool stopped = fact->value >> SOURCE_BLIND & 1;

	model->first_ns = model->first_ns ?: fact->time_ns;
	set_blind(model, stopped || fact->value >> SOURCE_SHED & 1, fact->time_ns);
	set_stopped(model, stopped, fact->time_ns);
	model->sources_on = fact->value;
}

/* @source is the one that the fact proves to work. */
static const struct {
	void (*take)(struct fence_model *model, const struct fact *fact);
	enum fence_source source;
} handlers[FACT_KIND_COUNT] = {
	[FACT_INIT] = { graph_on_init, NO_SOURCE },
	[FACT_EMIT] = { graph_on_init, NO_SOURCE },
	[FACT_ENABLE_SIGNAL] = { graph_on_enable_signal, NO_SOURCE },
	[FACT_SIGNALED] = { graph_on_signaled, SOURCE_FENCES },
	[FACT_VITAL_SIGNAL] = { stuck_on_vital_signal, NO_SOURCE },
	[FACT_DESTROY] = { graph_on_destroy, NO_SOURCE },
	[FACT_ERROR] = { graph_on_error, SOURCE_ERRORS },
	[FACT_MEMBER] = { graph_on_member, SOURCE_MEMBERS },
	[FACT_LINK] = { graph_on_member, SOURCE_MEMBERS },
	[FACT_WAIT_BEGIN] = { waits_on_begin, NO_SOURCE },
	[FACT_WAIT_END] = { waits_on_end, NO_SOURCE },
	[FACT_JOB_DEVICE] = { jobs_on_device, NO_SOURCE },
	[FACT_JOB_QUEUE] = { jobs_on_queue, SOURCE_JOBS },
	[FACT_JOB_RUN] = { jobs_on_run, SOURCE_JOBS },
	[FACT_JOB_DONE] = { jobs_on_done, SOURCE_JOBS },
	[FACT_JOB_DEPENDS] = { jobs_on_depends, SOURCE_JOBS },
	[FACT_JOB_LIMIT] = { jobs_on_limit, NO_SOURCE },
	[FACT_JOB_TIMEOUT] = { jobs_on_timeout, SOURCE_TIMEOUTS },
	[FACT_JOB_RETIRE] = { jobs_on_retire, SOURCE_JOBS },
	[FACT_SUBMIT_BEGIN] = { threads_on_submit, NO_SOURCE },
	[FACT_FILL] = { threads_on_fill, NO_SOURCE },
	[FACT_USED_AS_DEPENDENCY] = { threads_on_used, NO_SOURCE },
	[FACT_VBLANK_DEVICE] = { vblank_on_device, NO_SOURCE },
	[FACT_VBLANK] = { vblank_on_vblank, SOURCE_VBLANKS },
	[FACT_VBLANK_REQUEST] = { vblank_on_request, NO_SOURCE },
	[FACT_DELIVERED] = { frames_on_delivered, SOURCE_FLIPS },
	[FACT_COMMIT_TRIED] = { commits_on_tried, SOURCE_COMMITS },
	[FACT_COMMIT] = { commits_on_commit, SOURCE_COMMITS },
	[FACT_COMMIT_FAILED] = { commits_on_failed, NO_SOURCE },
	[FACT_COMMIT_DONE] = { commits_on_done, NO_SOURCE },
	[FACT_SCREEN] = { vblank_on_screen, NO_SOURCE },
	[FACT_IN_FENCE] = { commits_on_in_fence, NO_SOURCE },
	[FACT_FLIP] = { frames_on_flip, SOURCE_FLIPS },
	[FACT_PROCESS] = { threads_on_process, NO_SOURCE },
	[FACT_PENDING] = { stuck_on_pending, NO_SOURCE },
	[FACT_CHECKED] = { stuck_on_checked, NO_SOURCE },
	[FACT_SOURCES] = { on_sources, NO_SOURCE },
};

static const struct activity_source no_activity;

struct fence_model *fence_model_new(const struct fence_limits *limits)
{
	struct fence_model *model = memory_reserve(sizeof(*model));

	model->limits = limits;
	model->activity = &no_activity;
	model->resolution_ns = 1;
	model->spans = span_ring_new(SPAN_LIMIT, fence_span_kinds, ARRAY_SIZE(fence_span_kinds));
	model->threads = table_new(THREAD_LIMIT, sizeof(uint32_t), sizeof(struct fence_thread));
	model->crtcs = table_new(CRTC_LIMIT, sizeof(struct crtc_key), sizeof(struct crtc));
	rolling_init(&model->totals, model->total_rows, sizeof(struct totals), 1);
	processes_init(&model->processes);
	applications_init(&model->applications);
	graph_init(model);
	jobs_init(&model->jobs);
	waits_init(model);
	return model;
}

void fence_model_connect(struct fence_model *model, const struct activity_source *activity,
			 struct threads *threads)
{
	model->activity = activity ?: &no_activity;
	model->threads_known = threads;
}

void fence_model_free(struct fence_model *model)
{
	if (!model)
		return;
	waits_release(&model->waits);
	jobs_release(&model->jobs);
	graph_release(model);
	named_rows_release(&model->processes);
	applications_release(&model->applications);
	table_free(model->crtcs);
	table_free(model->threads);
	span_ring_free(model->spans);
	memory_release(model, sizeof(*model));
}

struct span *model_span(struct fence_model *model, enum fence_span kind, struct interval when,
			struct actor actor)
{
	struct span *span = span_ring_add(model->spans);

	*span = (struct span){
		.kind = kind,
		.start_ns = MIN(when.from_ns, when.to_ns),
		.end_ns = when.to_ns,
		.id = fence_id(CONTEXT_OF_SPANS, ++model->last_span_number & INT32_MAX),
		.values = { UNKNOWN, UNKNOWN, UNKNOWN },
		.pid = actor.tid,
		.process = actor.name,
		.cpu = actor.tid ? actor.cpu : SPAN_NO_CPU,
	};
	return span;
}

uint64_t fence_model_advance(struct fence_model *model, uint64_t time_ns)
{
	model->now_ns = MAX(model->now_ns, time_ns);
	if (model->now_ns >= model->jobs.settle_ns)
		outcome_settle(model, model->now_ns);
	return model->jobs.settle_ns;
}

void fence_model_feed(struct fence_model *model, const struct fact *fact)
{
	enum fence_source source = handlers[fact->kind].source;

	if (fact->cpu >= CPU_LIMIT)
		return;
	if (fact->kind < FACT_PROCESS) {
		model->first_ns = model->first_ns ?: fact->time_ns;
		model->resolution_ns = MAX(fact->resolution_ns, 1);
		model->cpus[fact->cpu].last_ns = fact->time_ns;
		model_totals(model, fact->time_ns)->events++;
		fence_model_advance(model, fact->time_ns);
	}
	if (source != NO_SOURCE)
		model->source_events[source]++;
	handlers[fact->kind].take(model, fact);
}

/* Word of a loss comes after the other CPUs' events of that time have been judged. */
void fence_model_gap(struct fence_model *model, unsigned int cpu, uint64_t count, uint64_t time_ns)
{
	uint64_t since_ns = cpu < CPU_LIMIT ? model->cpus[cpu].last_ns : 0;

	since_ns = MAX(since_ns, model->first_ns) ?: time_ns;
	if (count != UNKNOWN)
		model_totals(model, time_ns)->lost_events += count;
	if (model->jobs.last_killed_ns >= since_ns)
		model->jobs.killed_in_doubt = true;
	frames_doubt(model, (struct interval){ since_ns, time_ns });
	note_gap(model, (struct interval){ since_ns, time_ns }, count, "lost");
	if (!fence_model_sees(model, SOURCE_SAFE_FLIPS))
		doubt_screens(model, since_ns);
}

uint64_t fence_model_judge(struct fence_model *model, uint64_t time_ns)
{
	uint64_t settle_ns = fence_model_advance(model, time_ns);
	uint64_t flips_ns = commits_judge(model, time_ns);
	uint64_t fences_ns = NEVER;

	if (fence_model_sees(model, SOURCE_FENCES))
		fences_ns = stuck_judge(model, time_ns);
	return MIN(settle_ns, MIN(flips_ns, fences_ns));
}

void fence_model_give_up(struct fence_model *model, uint64_t time_ns)
{
	stuck_give_up(model, time_ns);
	commits_give_up(model, time_ns);
}

uint64_t fence_model_check_ns(const struct fence_model *model)
{
	return stuck_check_ns(model);
}

bool fence_model_has_hooked_flips(const struct fence_model *model)
{
	const struct crtc *crtc;

	TABLE_FOR_EACH(model->crtcs, crtc)
		if (crtc->hooked)
			return true;
	return false;
}

void fence_model_finish(struct fence_model *model, uint64_t whole_from_ns, uint64_t end_ns)
{
	struct jobs *jobs = &model->jobs;

	outcome_settle(model, NEVER);
	if (jobs->first_killed_ns && jobs->first_killed_ns < whole_from_ns)
		jobs->killed_in_doubt = true;
	if (whole_from_ns)
		frames_doubt(model, (struct interval){ 0, whole_from_ns });
	model->gap_ns = MAX(model->gap_ns, whole_from_ns);
	stuck_drop_before(model, whole_from_ns);
	commits_drop_before(model, whole_from_ns);
	fence_model_judge(model, end_ns);
}

bool fence_model_is_empty(const struct fence_model *model)
{
	return !model->first_ns;
}

uint64_t fence_model_source_events(const struct fence_model *model, enum fence_source source)
{
	return model->source_events[source];
}

bool fence_model_sees(const struct fence_model *model, enum fence_source source)
{
	if (model->sources_on)
		return model->sources_on >> source & 1;
	return source < SOURCE_COUNT && model->source_events[source];
}

const struct span_ring *fence_model_spans(const struct fence_model *model)
{
	return model->spans;
}
