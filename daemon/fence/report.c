/* report.c: reads the model's sums, and turns what cannot be known into UNKNOWN. */
#include "fence/report.h"

#include <string.h>

static uint64_t known_if(bool known, uint64_t value)
{
	return known ? value : UNKNOWN;
}

static uint64_t window_length_ns(const struct fence_model *model, enum window window,
				 uint64_t now_ns)
{
	return window_overlap_ns(window, now_ns,
				 (struct interval){ model->first_ns ?: now_ns, now_ns });
}

/* Frames that had no period to be judged by are not "0 late". */
static bool can_judge(const struct fence_model *model, uint64_t frames, uint64_t judged)
{
	return fence_model_sees(model, SOURCE_FLIPS) && (judged || !frames);
}

/* Where only its periods tell of variable refresh, its first frames were judged by a false one. */
static bool was_misjudged(const struct crtc *crtc)
{
	return crtc_is_variable(crtc) && !crtc->no_fixed_period;
}

static bool were_all_misjudged(const struct fence_model *model)
{
	const struct crtc *crtc;

	TABLE_FOR_EACH(model->crtcs, crtc)
		if (crtc->first_frame_ns && !was_misjudged(crtc))
			return false;
	return !model->late_count;
}

/* What had been stuck before a gap is not "0 stuck". */
static uint64_t stuck_if(bool seen, uint64_t count, struct stuck_counts counts)
{
	return known_if(count || (seen && !counts.were_stuck), count);
}

static bool sees_waits(const struct fence_model *model)
{
	return model->sees_waits || model->sources_on >> SOURCE_FENCES & 1;
}

static void hide_unseen(const struct fence_model *model, struct totals *counts, bool traced,
			bool displayed)
{
	bool signals = traced && fence_model_sees(model, SOURCE_FENCES);
	bool waits = traced && sees_waits(model);
	bool judged = displayed && can_judge(model, counts->frames,
					     were_all_misjudged(model) ? 0 : counts->judged);

	counts->signaled = known_if(signals, counts->signaled);
	counts->stuck_episodes = known_if(signals, counts->stuck_episodes);
	counts->errors = known_if(traced && fence_model_sees(model, SOURCE_ERRORS), counts->errors);
	counts->late_frames = known_if(judged, counts->late_frames);
	counts->seen_late_frames = known_if(judged, counts->seen_late_frames);
	counts->stalls = known_if(traced && (model->applications.sees_wakers || model->stall_count),
				  counts->stalls);
	counts->freezes =
		known_if(displayed && fence_model_sees(model, SOURCE_FLIPS), counts->freezes);
	counts->missed_vblanks = known_if(judged, counts->missed_vblanks);
	counts->frames =
		known_if(displayed && fence_model_sees(model, SOURCE_FLIPS), counts->frames);
	counts->max_cpu_wait_ns = known_if(waits && counts->cpu_waits, counts->max_cpu_wait_ns);
	counts->cpu_waits = known_if(waits, counts->cpu_waits);
	counts->cpu_wait_ns = known_if(waits, counts->cpu_wait_ns);
	counts->submissions = counts->submissions ?: UNKNOWN;
}

static const char *why_unknown(const struct fence_model *model, struct stuck_counts fences)
{
	if (fences.hung)
		return NULL;
	if (fences.were_stuck)
		return "something was stuck, and a gap since may have hidden its end";
	if (model->stopped_since_ns)
		return "fence events are not being traced";
	if (!fence_model_sees(model, SOURCE_FENCES))
		return "no dma_fence_signaled events are seen";
	if (model->blind_since_ns && !fence_model_sees(model, SOURCE_CHECKS))
		return "the CPU budget has paused fence events, and without BPF nothing else tells";
	return NULL;
}

static void fill_totals(struct fence_report *report, const struct fence_model *model,
			uint64_t now_ns)
{
	struct interval blind = { model->blind_since_ns ?: now_ns, now_ns };
	struct interval stopped = { model->stopped_since_ns ?: now_ns, now_ns };
	struct stuck_counts fences = stuck_count(model), flips = commits_count_stuck(model);
	bool sees_fences = !model->stopped_since_ns && fence_model_sees(model, SOURCE_FENCES) &&
			   (!model->blind_since_ns || fence_model_sees(model, SOURCE_CHECKS));
	bool sees_flips = !model->stopped_since_ns && fence_model_sees(model, SOURCE_EXACT_FLIPS);
	struct totals counts[WINDOW_COUNT];

	rolling_read(&model->totals, now_ns, counts);
	report->hung = stuck_if(sees_fences, fences.hung, fences);
	report->hung_cause = why_unknown(model, fences);
	report->long_jobs = known_if(sees_fences, fences.long_jobs);
	report->in_doubt = fences.in_doubt + flips.in_doubt + counts[WINDOW_60S].evicted_watches;
	for (enum window window = 0; window < WINDOW_COUNT; window++) {
		struct totals_report *out = &report->windows[window];
		uint64_t length_ns = window_length_ns(model, window, now_ns);
		uint64_t blind_ns =
			counts[window].blind_ns + window_overlap_ns(window, now_ns, blind);
		uint64_t stopped_ns =
			counts[window].stopped_ns + window_overlap_ns(window, now_ns, stopped);

		out->counts = counts[window];
		hide_unseen(model, &out->counts, !blind_ns || blind_ns < length_ns,
			    !stopped_ns || stopped_ns < length_ns);
		out->stuck = stuck_if(sees_fences, fences.hung + fences.long_jobs, fences);
		out->stuck_flips = stuck_if(sees_flips, flips.hung, flips);
		out->late_share = ratio(out->counts.late_frames, out->counts.judged);
		out->coverage = ratio(elapsed(blind_ns, length_ns), length_ns);
		out->shed_share = ratio(elapsed(stopped_ns, blind_ns), length_ns);
		out->complete =
			!out->counts.gaps && !blind_ns &&
			!window_overlap_ns(window, now_ns,
					   (struct interval){ model->first_ns, model->gap_ns });
	}
}

/* Stock i915 tells only that a request was added, unless its fence is seen to signal. */
static void hide_unseen_jobs(const struct fence_model *model, const struct ring *ring,
			     struct ring_counts *counts)
{
	bool runs = !ring->lazy || ring->last_run;
	bool timed = ring->last_done;

	counts->run = known_if(runs, counts->run);
	counts->done = known_if(fence_model_sees(model, SOURCE_FENCES) || timed, counts->done);
	counts->killed = known_if(fence_model_sees(model, SOURCE_FENCES) && !ring->lazy &&
					  !model->jobs.killed_in_doubt,
				  counts->killed);
	counts->failed = known_if(fence_model_sees(model, SOURCE_ERRORS), counts->failed);
	counts->timed_out = known_if(fence_model_sees(model, SOURCE_TIMEOUTS), counts->timed_out);
	counts->dependency_ns = known_if(timed && ring->tells_dependencies, counts->dependency_ns);
	counts->queue_ns = known_if(timed && ring->queue_to_run.count, counts->queue_ns);
	counts->executing_ns = known_if(timed, counts->executing_ns);
}

/* False for a ring whose jobs have all moved to one with a device. */
static bool fill_ring(struct ring_report *out, const struct fence_model *model,
		      const struct ring *ring, uint64_t now_ns)
{
	rolling_read(&ring->counts, now_ns, out->windows);
	if (!out->windows[WINDOW_TOTAL].queued && !out->windows[WINDOW_TOTAL].run)
		return false;
	for (enum window window = 0; window < WINDOW_COUNT; window++)
		hide_unseen_jobs(model, ring, &out->windows[window]);
	out->ring = ring->row.key.name;
	out->device = ring->row.key.group;
	out->total = (struct ring_total){
		.counts = out->windows[WINDOW_TOTAL],
		.queue_to_run = histogram_quantiles(&ring->queue_to_run, model->resolution_ns),
		.run_to_done = histogram_quantiles(&ring->run_to_done, model->resolution_ns),
		.executing = histogram_quantiles(&ring->executing, model->resolution_ns),
		.queue_to_run_histogram = &ring->queue_to_run,
		.run_to_done_histogram = &ring->run_to_done,
	};
	return true;
}

static int by_ring_name(const void *left, const void *right)
{
	const struct ring_report *a = left, *b = right;

	return strcmp(a->device, b->device) ?: strcmp(a->ring, b->ring);
}

static void fill_rings(struct fence_report *report, const struct fence_model *model,
		       uint64_t now_ns)
{
	const struct ring *ring;
	size_t count = 0;

	TABLE_FOR_EACH(model->jobs.rings.rows, ring)
		count += fill_ring(&report->ring_rows[count], model, ring, now_ns);
	qsort(report->ring_rows, count, sizeof(report->ring_rows[0]), by_ring_name);
	report->rings = (struct field_list){ report->ring_rows, count };
}

static struct crtc_window crtc_window(const struct fence_model *model, struct crtc_counts counts,
				      double frames_per_second)
{
	bool judged = can_judge(model, counts.frames, counts.judged);
	bool flips = fence_model_sees(model, SOURCE_FLIPS);

	counts.vblanks = known_if(fence_model_sees(model, SOURCE_VBLANKS), counts.vblanks);
	counts.commits = known_if(fence_model_sees(model, SOURCE_COMMITS), counts.commits);
	counts.frames = known_if(flips, counts.frames);
	counts.late_frames = known_if(judged, counts.late_frames);
	counts.missed_vblanks = known_if(judged, counts.missed_vblanks);
	return (struct crtc_window){ counts, flips ? frames_per_second : __builtin_nan("") };
}

static double frame_rate(const struct fence_model *model, const struct crtc *crtc,
			 const struct crtc_counts *counts, enum window window, uint64_t now_ns)
{
	uint64_t frames = counts[window].frames;

	if (window == WINDOW_TOTAL)
		return NS_PER_S *
		       ratio(frames - 1, elapsed(crtc->first_frame_ns, crtc->last_frame_ns));
	return NS_PER_S * ratio(frames, window_length_ns(model, window, now_ns));
}

static bool fill_crtc(struct crtc_report *out, const struct fence_model *model,
		      const struct crtc *crtc, uint64_t now_ns)
{
	struct crtc_counts counts[WINDOW_COUNT];

	rolling_read(&crtc->counts, now_ns, counts);
	for (enum window window = 0; window < WINDOW_COUNT; window++) {
		if (was_misjudged(crtc) && !counts[window].late_frames)
			counts[window].judged = 0;
		out->windows[window] = crtc_window(model, counts[window],
						   frame_rate(model, crtc, counts, window, now_ns));
	}
	out->total =
		(struct crtc_total){ out->windows[WINDOW_TOTAL],
				     frame_times_of(model, &crtc->intervals, &crtc->frame_times) };
	out->connector = crtc->screen.connector;
	out->width = crtc->screen.width ?: UNKNOWN;
	out->height = crtc->screen.height ?: UNKNOWN;
	out->crtc = crtc->key.index;
	out->device = crtc->key.device;
	out->period_ns = crtc_period_ns(crtc) ?: UNKNOWN;
	out->variable_refresh = crtc_is_variable(crtc);
	out->commit_to_screen = histogram_quantiles(&crtc->commit_to_screen, model->resolution_ns);
	out->commit_to_screen_histogram = &crtc->commit_to_screen;
	return counts->vblanks || counts->commits || counts->frames;
}

static int by_crtc_name(const void *left, const void *right)
{
	const struct crtc_report *a = left, *b = right;

	return strcmp(a->device, b->device) ?: (a->crtc > b->crtc) - (a->crtc < b->crtc);
}

static void fill_crtcs(struct fence_report *report, const struct fence_model *model,
		       uint64_t now_ns)
{
	const struct crtc *crtc;
	size_t count = 0;

	TABLE_FOR_EACH(model->crtcs, crtc)
		count += fill_crtc(&report->crtc_rows[count], model, crtc, now_ns);
	qsort(report->crtc_rows, count, sizeof(report->crtc_rows[0]), by_crtc_name);
	report->crtcs = (struct field_list){ report->crtc_rows, count };
}

static int by_signals(const void *left, const void *right)
{
	const struct timeline_report *a = left, *b = right;

	return (a->signaled < b->signaled) - (a->signaled > b->signaled) ?:
		       strcmp(a->timeline, b->timeline);
}

static void fill_timelines(struct fence_report *report, const struct fence_model *model,
			   size_t most)
{
	const struct timeline *timeline;
	size_t count = 0;

	TABLE_FOR_EACH(model->timelines.rows, timeline)
		report->timeline_rows[count++] = (struct timeline_report){
			.timeline = timeline->row.key.name,
			.driver = timeline->row.key.group,
			.signaled = known_if(fence_model_sees(model, SOURCE_FENCES),
					     timeline->signaled),
			.mean_pending_ns =
				timeline->timed ? timeline->pending_ns / timeline->timed : UNKNOWN,
			.max_pending_ns = known_if(timeline->timed, timeline->max_pending_ns),
		};
	qsort(report->timeline_rows, count, sizeof(report->timeline_rows[0]), by_signals);
	report->timelines = (struct field_list){ report->timeline_rows, MIN(count, most) };
}

static int by_time_taken(const void *left, const void *right)
{
	const struct process_report *a = left, *b = right;
	uint64_t a_ns = a->sums.executing_ns + a->sums.wait_ns;
	uint64_t b_ns = b->sums.executing_ns + b->sums.wait_ns;

	return (a_ns < b_ns) - (a_ns > b_ns);
}

/* The heaviest, and last "(other)" with all the rest. Returns how many rows that makes. */
static size_t rank_processes(struct process_report *rows, const struct fence_model *model,
			     size_t most)
{
	struct process_report rest = { NAMED_ROW_OTHER, UNKNOWN };
	const struct process *process;
	size_t count = 0;

	TABLE_FOR_EACH(model->processes.rows, process) {
		if (!process->row.key.number && !strcmp(process->row.key.name, NAMED_ROW_OTHER))
			rest.sums = *process;
		else
			rows[count++] = (struct process_report){ process->row.key.name,
								 process->row.key.number ?: UNKNOWN,
								 *process };
	}
	qsort(rows, count, sizeof(rows[0]), by_time_taken);
	while (count > most)
		process_add(&rest.sums, &rows[--count].sums);
	if (rest.sums.jobs || rest.sums.waits)
		rows[count++] = rest;
	return count;
}

static void fill_processes(struct fence_report *report, const struct fence_model *model,
			   size_t most)
{
	struct process_report *rows = report->process_rows;
	size_t count = rank_processes(rows, model, most);

	for (size_t i = 0; i < count; i++) {
		struct process *sums = &rows[i].sums;

		sums->waits = known_if(sees_waits(model), sums->waits);
		sums->wait_ns = known_if(sees_waits(model), sums->wait_ns);
		sums->dependency_ns = known_if(!sums->dependencies_unknown, sums->dependency_ns);
		sums->queue_ns = known_if(!sums->jobs || sums->executing_ns, sums->queue_ns);
		sums->executing_ns =
			known_if(!sums->jobs || sums->executing_ns, sums->executing_ns);
	}
	report->processes = (struct field_list){ rows, count };
}

void fence_report_fill(struct fence_report *report, const struct fence_model *model,
		       uint64_t now_ns, bool detail)
{
	report->stuck_after_ns = model->limits->stuck_ns;
	report->watched = model->watched.count;
	report->unjudged = model->watched.dropped;
	report->dropped_edges = model->dropped_edges;
	report->evicted_fences = table_evictions(model->fences);
	fill_totals(report, model, now_ns);
	fill_rings(report, model, now_ns);
	fill_crtcs(report, model, now_ns);
	fill_timelines(report, model, detail ? NAMED_ROW_LIMIT : BUSIEST_ROWS);
	fill_processes(report, model, detail ? NAMED_ROW_LIMIT - 1 : BUSIEST_ROWS);
	fence_report_applications(report, model, now_ns, detail ? APPLICATION_LIMIT : BUSIEST_ROWS);
	report->freeze_ns =
		known_if(fence_model_sees(model, SOURCE_FLIPS), freezes_longest_ns(model, now_ns));
	fence_report_trouble(report, model, detail);
}
