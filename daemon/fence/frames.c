/* frames.c: turns flips into frames, counts them and keeps the late ones. */
#include "fence/state.h"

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

/* The graph forgets, so the path is traced at once. */
static const struct explanation *keep_late(struct fence_model *model, const struct frame *frame)
{
	struct explanation *late = &model->late[model->late_count++ % LATE_FRAME_LIMIT];

	explain_frame(model, frame, late);
	keep_if_worst(model, late);
	return late;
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
	totals->missed_vblanks += frame->missed;
	if (frame->commit_ns)
		histogram_add(&crtc->commit_to_screen, elapsed(frame->commit_ns, frame->shown_ns));
	crtc->first_frame_ns = crtc->first_frame_ns ?: frame->shown_ns;
	crtc->last_frame_ns = frame->shown_ns;
}

/* A device without vblanks gives every flip the number 0. */
static void show(struct fence_model *model, struct crtc *crtc, const struct commit *commit,
		 const struct fact *flip, uint64_t shown_ns)
{
	struct frame *frame = &model->frames[model->frame_count++ % FRAME_LIMIT];
	bool counts_vblanks = flip->seq || (crtc->shown_ns && crtc->shown_seq);

	*frame = (struct frame){
		.crtc = crtc->key,
		.seq = flip->seq,
		.shown_ns = shown_ns,
		.period_ns = counts_vblanks ? crtc_period_ns(crtc) : 0,
	};
	lateness_judge(model, crtc, commit, frame);
	count(model, crtc, frame);
	add_span(model, frame, frame->missed ? keep_late(model, frame) : NULL);
	crtc->shown_seq = frame->seq;
	crtc->shown_ns = shown_ns;
}

/* A delivery to no file is the kernel's own, as for a modeset: no frame to measure from. */
void frames_on_delivered(struct fence_model *model, const struct fact *fact)
{
	struct commit commit;
	struct crtc *crtc;
	bool committed;

	if (fence_model_sees(model, SOURCE_EXACT_FLIPS))
		return;
	crtc = crtc_get(model, NULL, fact->crtc);
	if (crtc_answer_request(crtc, fact))
		return;
	if (fact->seq && crtc->shown_ns && crtc->shown_seq == fact->seq)
		return;
	committed = commits_take(model, crtc, fact, &commit);
	if (committed ? commit.flags & FACT_MODESET : !fact->handle) {
		crtc->shown_ns = 0;
		return;
	}
	if (committed && commit.flags & FACT_NO_FIXED_PERIOD)
		crtc->no_fixed_period = true;
	show(model, crtc, committed ? &commit : NULL, fact,
	     crtc_vblank_ns(crtc, fact->seq, fact->time_ns));
	crtc->no_fixed_period = false;
}

/* A flip that is sent at once, not at a vblank, bears the stamp of the vblank before it. */
void frames_on_flip(struct fence_model *model, const struct fact *fact)
{
	struct crtc *crtc = crtc_get(model, fact->device, fact->crtc);
	uint64_t shown_ns = MAX(elapsed(fact->value, fact->time_ns), 1);
	struct commit commit;

	if (!commits_take(model, crtc, fact, &commit)) {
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
	show(model, crtc, &commit, fact, shown_ns);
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
}
