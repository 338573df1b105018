/* frames.c: turns flips into frames, counts them and keeps the late ones. */
#include <string.h>

#include "fence/state.h"

#define RECENT_NS (60 * NS_PER_S)
/* So many flips in a row that keep the mode's period show that they wait for its vblanks. */
#define GRID_FLIPS 8

uint32_t crtc_track(struct fence_model *model, const struct crtc_key *key)
{
	char name[24];

	snprintf(name, sizeof(name), "crtc %u", key->index);
	return model_name(model, name);
}

static void keep_if_worst(struct fence_model *model, const struct explanation *late)
{
	struct explanation *least = &model->worst[0];

	for (size_t i = 1; i < WORST_FRAME_LIMIT; i++)
		if (model->worst[i].missed_vblanks < least->missed_vblanks)
			least = &model->worst[i];
	if (late->missed_vblanks > least->missed_vblanks)
		explanation_copy(least, late);
}

/* Each thread on the path, and the one in which the compositor serves its clients. */
static void keep_activity(struct fence_model *model, const struct frame *frame,
			  const struct explanation *trouble)
{
	struct interval when = { MAX(trouble->start_ns, model->activity_kept_ns), trouble->end_ns };
	uint32_t main_tid = frame->commit_inferred ? 0 : main_thread_of(frame->committer).tid;

	stall_add_spans(model, (struct actor){ main_tid }, when);
	for (size_t i = 0; i < trouble->path.count; i++) {
		uint64_t tid = trouble->steps[i].owner.tid;
		bool fresh = tid != UNKNOWN && tid != main_tid;

		for (size_t j = 0; j < i; j++)
			fresh &= trouble->steps[j].owner.tid != tid;
		if (fresh)
			stall_add_spans(model, (struct actor){ tid }, when);
	}
	model->activity_kept_ns = when.to_ns;
}

static void count_same_cause(const struct explanation *recent, size_t count,
			     struct explanation *last)
{
	last->recent = last->same_cause = 0;
	for (const struct explanation *one = recent; one < recent + count; one++) {
		if (elapsed(one->end_ns, last->end_ns) > RECENT_NS)
			continue;
		last->recent++;
		last->same_cause += one->kind == last->kind &&
				    one->cause.kind == last->cause.kind &&
				    one->activity == last->activity &&
				    !strcmp(one->cause.name, last->cause.name);
	}
}

/* The graph and the scheduler forget, so the path is traced at once. */
static const struct explanation *keep_late(struct fence_model *model, const struct frame *frame)
{
	struct explanation *late = &model->late[model->late_count++ % LATE_FRAME_LIMIT];

	explain_frame(model, frame, late);
	count_same_cause(model->late, MIN(model->late_count, LATE_FRAME_LIMIT), late);
	keep_if_worst(model, late);
	keep_activity(model, frame, late);
	if (frame_is_seen_late(frame))
		freezes_note(model, late->late_ns + frame->period_ns, frame->shown_ns);
	return late;
}

void frames_keep_stall(struct fence_model *model, const struct frame *frame,
		       const struct application *application, const struct stall *stall,
		       uint64_t usual_ns)
{
	struct explanation *kept = &model->stalls[model->stall_count++ % STALL_LIMIT];
	uint64_t since_ns =
		application ? application->shown_ns : frame->commit_ns - stall->asked_ns;
	struct span *span;

	explain_stall(model, frame, application, stall,
		      (struct interval){ since_ns, since_ns + usual_ns }, kept);
	count_same_cause(model->stalls, MIN(model->stall_count, STALL_LIMIT), kept);
	keep_activity(model, frame, kept);
	model_totals(model, frame->shown_ns)->stalls++;
	if (stall_is_seen(stall))
		freezes_note(model, elapsed(since_ns, frame->shown_ns), frame->shown_ns);
	span = model_span(model, SPAN_STALL, (struct interval){ since_ns, frame->shown_ns },
			  (struct actor){});
	span->pid = application ? application->pid : frame->committer.tid;
	span->process = application ? model_name(model, application->name) : frame->committer.name;
	span->track = crtc_track(model, &frame->crtc);
	span->device = model_name(model, frame->crtc.device);
	span->values[0] = frame->seq;
	span->label = model_name(model, kept->activity ?: "fence");
	span->cause_label = model_name(model, kept->cause.owner.process);
	span->flags = SPAN_TROUBLE | (kept->inferred ? SPAN_INFERRED : 0);
}

static void add_span(struct fence_model *model, const struct frame *frame,
		     const struct explanation *late)
{
	struct interval when = { frame->commit_ns ?: frame->shown_ns, frame->shown_ns };
	const struct fence *fence = graph_find(model, frame->fence.fence);
	bool judged = frame->lateness != LATE_UNKNOWN;
	struct span *span;

	if (late)
		when.from_ns = MIN(when.from_ns, late->due_ns);
	span = model_span(model, SPAN_FRAME, when,
			  frame->commit_inferred ? (struct actor){} : frame->committer);
	span->cause = frame->fence.fence;
	span->track = crtc_track(model, &frame->crtc);
	span->device = model_name(model, frame->crtc.device);
	span->values[0] = frame->seq;
	span->values[1] = judged ? frame->missed : UNKNOWN;
	if (fence && frame->wait_ns)
		span->values[2] = elapsed(frame->wait_ns, fence->ended_ns);
	span->label = model_name(model, late ? "late" : judged ? "on time" : "shown");
	span->flags = (frame->inferred ? SPAN_INFERRED : 0) | (late ? SPAN_TROUBLE : 0);
	if (late)
		span->cause_label = model_name(model, late->cause.owner.process) ?:
					    model_name(model, late->cause.owner.timeline);
}

static void count(struct fence_model *model, struct crtc *crtc, const struct frame *frame)
{
	struct crtc_counts *counts = rolling_at(&crtc->counts, frame->shown_ns);
	struct totals *totals = model_totals(model, frame->shown_ns);
	bool judged = frame->lateness != LATE_UNKNOWN;

	counts->frames++;
	counts->judged += judged;
	counts->late_frames += !!frame->missed;
	counts->missed_vblanks += frame->missed;
	totals->frames++;
	totals->judged += judged;
	totals->late_frames += !!frame->missed;
	totals->seen_late_frames += frame_is_seen_late(frame);
	totals->missed_vblanks += frame->missed;
	if (crtc->shown_ns)
		histogram_add(&crtc->intervals, elapsed(crtc->shown_ns, frame->shown_ns));
	if (crtc->drawn_ns && !frame->after_pause && !frame->cursor_only)
		histogram_add(&crtc->frame_times, elapsed(crtc->drawn_ns, frame->shown_ns));
	if (frame->commit_ns)
		histogram_add(&crtc->commit_to_screen, elapsed(frame->commit_ns, frame->shown_ns));
	crtc->first_frame_ns = crtc->first_frame_ns ?: frame->shown_ns;
	crtc->last_frame_ns = frame->shown_ns;
}

/*
 * A device without vblanks gives every flip the number 0. NVIDIA's flips wait for the screen
 * all the same, and so can be numbered; a virtual GPU's are done at once, and cannot.
 */
static void number_by_time(struct crtc *crtc, const struct commit *commit, struct frame *frame)
{
	uint64_t period_ns = crtc->no_fixed_period ? 0 :
			     crtc_period_ns(crtc)  ?:
						     crtc->screen.period_ns;
	uint64_t gap_ns = elapsed(crtc->shown_ns, frame->shown_ns);
	uint64_t periods = period_ns ? (gap_ns + period_ns / 2) / period_ns : 0;
	uint64_t error_ns = MAX(gap_ns, periods * period_ns) - MIN(gap_ns, periods * period_ns);
	bool keeps_grid = error_ns <= period_ns / 16;

	/* A timer of the compositor's own can come near the period, so it takes more to begin. */
	if (crtc->on_grid < GRID_FLIPS && commit)
		keeps_grid = error_ns <= period_ns / 64 &&
			     elapsed(commit->begin_ns, frame->shown_ns) > period_ns / 16;
	if (!periods || !commit)
		crtc->on_grid = 0;
	else if (crtc->shown_ns && periods <= GRID_FLIPS)
		crtc->on_grid = keeps_grid ? crtc->on_grid + 1 : 0;
	if (crtc->on_grid < GRID_FLIPS)
		return;
	frame->seq = crtc->shown_seq + (crtc->shown_ns ? periods : 1);
	frame->period_ns = period_ns;
}

static void note_drawn(const struct fence_model *model, struct crtc *crtc,
		       const struct frame *frame)
{
	if (elapsed(crtc->drawn_ns, frame->shown_ns) > model->limits->idle_ns)
		crtc->rest = (struct interval){ crtc->drawn_ns, frame->shown_ns };
	crtc->drawn_seq = frame->seq;
	crtc->drawn_ns = frame->shown_ns;
}

static void show(struct fence_model *model, struct crtc *crtc, const struct commit *commit,
		 const struct fact *flip, uint64_t shown_ns)
{
	struct frame *frame = &model->frames[model->frame_count++ % FRAME_LIMIT];

	*frame = (struct frame){
		.crtc = crtc->key,
		.seq = flip->seq,
		.shown_ns = shown_ns,
		.cursor_only = commit && commit->flags & FACT_CURSOR_ONLY,
	};
	if (flip->seq || (crtc->shown_ns && crtc->shown_seq && !crtc->on_grid))
		frame->period_ns = crtc_period_ns(crtc);
	else
		number_by_time(crtc, commit, frame);
	if (!crtc->shown_ns) {
		crtc->drawn_ns = 0;
		applications_lose_track(&model->applications);
	}
	lateness_judge(model, crtc, commit, frame);
	count(model, crtc, frame);
	add_span(model, frame, frame->missed ? keep_late(model, frame) : NULL);
	if (frame->stall.activity && !frame->missed)
		frames_keep_stall(model, frame, NULL, &frame->stall, 0);
	if (!frame->cursor_only) {
		applications_show(model, frame);
		note_drawn(model, crtc, frame);
	}
	crtc->shown_seq = frame->seq;
	crtc->shown_ns = shown_ns;
}

/* While fences are shed or lost, a late frame's cause is a guess. */
static void show_in_doubt(struct fence_model *model, struct crtc *crtc, const struct commit *commit,
			  const struct fact *flip, uint64_t shown_ns)
{
	uint64_t late_count = model->late_count;

	show(model, crtc, commit, flip, shown_ns);
	if (model->late_count != late_count && model->blind_since_ns)
		frames_doubt(model, (struct interval){ model->blind_since_ns, NEVER });
	if (model->late_count != late_count && model->last_gap.to_ns)
		frames_doubt(model, model->last_gap);
}

/* The compiler may have inlined the hooked function. Then one delivery follows another. */
static bool awaits_hook(struct crtc *crtc)
{
	struct commit *last = &crtc->commits[MAX(crtc->commit_count, 1) - 1];

	if (!crtc->commit_count || !last->number || crtc->hook_silent)
		return false;
	crtc->hook_silent = last != crtc->commits && crtc->commits[0].delivered;
	last->delivered = true;
	return !crtc->hook_silent;
}

/*
 * A commit that asks for no event is delivered to no file. Amid flips that do ask,
 * or first of all and before any vblank, that is the kernel's own, as for a modeset:
 * no frame to measure from.
 */
void frames_on_delivered(struct fence_model *model, const struct fact *fact)
{
	struct crtc *crtc = crtc_of_delivery(model, fact);
	struct commit commit;
	bool committed, kernels_own;

	if (!crtc || crtc->hooked || crtc_answer_request(crtc, fact) || awaits_hook(crtc))
		return;
	if (fact->seq && crtc->shown_ns && crtc->shown_seq == fact->seq)
		return;
	kernels_own = !fact->handle &&
		      (crtc->delivered_to_file || (!crtc->delivered_before && !fact->seq));
	crtc->delivered_before = true;
	crtc->delivered_to_file = fact->handle;
	committed = commits_take(model, crtc, fact, &commit);
	if (committed ? commit.flags & (FACT_MODESET | FACT_BLANK) : kernels_own) {
		crtc->shown_ns = 0;
		return;
	}
	if (committed && commit.flags & FACT_NO_FIXED_PERIOD)
		crtc->no_fixed_period = true;
	show_in_doubt(model, crtc, committed ? &commit : NULL, fact,
		      crtc_vblank_ns(crtc, fact->seq, fact->time_ns));
	crtc->no_fixed_period = false;
}

/*
 * A flip that is sent at once, not at a vblank, bears the stamp of the vblank before
 * it. One with no number is of a driver that is not atomic.
 */
void frames_on_flip(struct fence_model *model, const struct fact *fact)
{
	struct crtc *crtc = crtc_get(model, fact->device, fact->crtc);
	uint64_t shown_ns = MAX(elapsed(fact->value, fact->time_ns), 1);
	bool delivered = !crtc->hooked && crtc->shown_ns && crtc->shown_seq == fact->seq;
	struct commit commit = { 0 };

	crtc->hooked = true;
	if (!fact->handle && delivered)
		return;
	if (fact->handle && !commits_take(model, crtc, fact, &commit)) {
		model_totals(model, fact->time_ns)->unpaired++;
		crtc->shown_ns = 0;
		return;
	}
	crtc->mode_period_ns = fact->period_ns;
	crtc->no_fixed_period = commit.flags & FACT_NO_FIXED_PERIOD;
	if (commit.flags & (FACT_MODESET | FACT_BLANK)) {
		crtc->shown_ns = 0;
		return;
	}
	if (shown_ns < commit.begin_ns || !fact->period_ns || crtc->no_fixed_period)
		shown_ns = fact->time_ns;
	show_in_doubt(model, crtc, fact->handle ? &commit : NULL, fact, shown_ns);
}

static void doubt(struct explanation *late, struct interval doubted)
{
	if (late->start_ns <= doubted.to_ns && late->end_ns >= doubted.from_ns)
		late->incomplete = true;
}

void frames_doubt(struct fence_model *model, struct interval doubted)
{
	for (size_t i = 0; i < MIN(model->late_count, LATE_FRAME_LIMIT); i++)
		doubt(&model->late[i], doubted);
	for (size_t i = 0; i < MIN(model->late_count, WORST_FRAME_LIMIT); i++)
		doubt(&model->worst[i], doubted);
	for (size_t i = 0; i < MIN(model->stall_count, STALL_LIMIT); i++)
		doubt(&model->stalls[i], doubted);
	doubt(&model->worst_job, doubted);
}
