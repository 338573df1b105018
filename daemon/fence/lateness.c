/*
 * lateness.c: decides whether a frame was late, and in which way.
 *
 * A frame is due at the first vblank after its commit. While the screen keeps a
 * steady cadence it is due at the next beat of that, if that comes sooner.
 */
#include "fence/state.h"

/* Fewer frames in a row than this are no cadence. */
#define CADENCE_FRAMES 3

/* How many vblanks came after @time_ns and before the one that showed @frame. */
static uint64_t vblanks_since(const struct frame *frame, uint64_t time_ns)
{
	return time_ns < frame->shown_ns ? (frame->shown_ns - time_ns - 1) / frame->period_ns : 0;
}

static bool spans_a_vblank(const struct frame *frame, uint64_t from_ns, uint64_t to_ns)
{
	return vblanks_since(frame, from_ns) > vblanks_since(frame, to_ns);
}

/* A non-blocking commit shows as a worker's waits, which end in the refresh before the flip. */
static bool infer_commit(struct fence_model *model, const struct crtc *crtc,
			 const struct frame *frame, struct commit *commit)
{
	uint64_t last_refresh_ns =
		elapsed(frame->period_ns + frame->period_ns / 4, frame->shown_ns);
	uint32_t worker = 0;
	struct wait *wait;

	for (unsigned int age = 0; (wait = waits_recent(&model->waits, age, crtc->shown_ns));
	     age++) {
		if (!wait->actor.worker || wait->claimed || wait->kind != WAIT_CPU)
			continue;
		if (worker ? wait->actor.tid != worker : wait->end_ns < last_refresh_ns)
			continue;
		/* One commit's waits follow each other at once. */
		if (worker && elapsed(wait->end_ns, commit->begin_ns) > frame->period_ns / 4)
			break;
		worker = wait->actor.tid;
		wait->claimed = true;
		commit->begin_ns = wait->begin_ns;
		commit->actor = wait->actor;
		commit_add_fence(commit, (struct edge){ .fence = wait->fence });
	}
	return worker;
}

/* Notes the commit and its last fence. Returns when that signalled, or 0. */
static uint64_t note_commit(const struct fence_model *model, const struct commit *commit,
			    struct frame *frame)
{
	uint64_t last_ns = 0;

	frame->commit_ns = frame->wait_ns = commit->begin_ns;
	frame->committer = frame->waiter = commit->actor;
	frame->commit_inferred = commit->inferred;
	frame->wait_kind = WAIT_COMMIT;
	for (unsigned int i = 0; i < commit->fence_count; i++) {
		const struct fence *fence = graph_find(model, commit->fences[i].fence);

		if (fence && fence->ended_ns > last_ns) {
			last_ns = fence->ended_ns;
			frame->fence = commit->fences[i];
		}
	}
	return last_ns;
}

static bool is_compositor(const struct frame *frame, struct actor actor)
{
	if (!frame->commit_ns || frame->commit_inferred)
		return !actor.worker;
	return actor.tid == frame->committer.tid ||
	       (actor.tgid && actor.tgid == frame->committer.tgid);
}

/* The compositor's last wait across a vblank, if the frame came straight after it. */
static const struct wait *find_holding_wait(struct fence_model *model, const struct crtc *crtc,
					    const struct frame *frame)
{
	uint64_t until_ns = frame->commit_ns ?: frame->shown_ns;
	uint64_t since_ns = MAX(crtc->shown_ns, elapsed(model->limits->idle_ns, until_ns));
	const struct wait *wait;

	for (unsigned int age = 0; (wait = waits_recent(&model->waits, age, since_ns)); age++)
		if (wait->end_ns <= until_ns && is_compositor(frame, wait->actor) &&
		    spans_a_vblank(frame,
				   MAX(wait->begin_ns, crtc->shown_ns + frame->period_ns / 2),
				   wait->end_ns))
			return wait;
	return NULL;
}

/* With polls unseen: a fence that was pending at a missed vblank and signalled just in time. */
static const struct fence *guess_holding_fence(const struct fence_model *model,
					       const struct frame *frame)
{
	uint64_t until_ns = frame->commit_ns ?: frame->shown_ns;
	uint64_t count = model->recent_signal_count;

	for (uint64_t age = 1; age <= MIN(count, RECENT_SIGNALS); age++) {
		const struct fence *fence =
			graph_find(model, model->recent_signals[(count - age) % RECENT_SIGNALS]);
		uint64_t from_ns = fence ? fence->queued_ns ?: fence->born_ns : 0;

		if (from_ns && fence->ended_ns <= until_ns &&
		    until_ns - fence->ended_ns <= frame->period_ns + frame->period_ns / 4 &&
		    vblanks_since(frame, fence->ended_ns) < frame->missed &&
		    spans_a_vblank(frame, from_ns, fence->ended_ns))
			return fence;
	}
	return NULL;
}

/*
 * The vblanks from frame to frame, or 0 if they are not steady. Film on a 60 Hz
 * screen takes 2 and 3 in turn, and that is no cadence to break.
 */
static uint64_t cadence(const struct crtc *crtc, bool waited)
{
	unsigned int count = history_count(&crtc->intervals), alike = 0;
	uint64_t usual = history_median(&crtc->intervals);

	for (unsigned int i = 0; i < count; i++)
		alike += crtc->intervals.values[i] == usual;
	if (alike < CADENCE_FRAMES)
		return 0;
	if (usual > 1)
		return alike >= HISTORY - 1 ? usual : 0;
	return waited || alike * 4 >= count * 3 ? usual : 0;
}

/* The kernel's own commits, as for the console or at a compositor's exit, keep no cadence. */
static bool same_compositor(struct crtc *crtc, const struct frame *frame)
{
	uint32_t before = crtc->compositor;

	if (!frame->commit_ns || frame->commit_inferred)
		return true;
	crtc->compositor = frame->committer.tgid;
	return !frame->committer.worker && before == crtc->compositor;
}

/* Keeps the history of intervals too. @active_ns is the first sign of work on this frame. */
static uint64_t missed_by_cadence(const struct fence_model *model, struct crtc *crtc,
				  const struct frame *frame, uint64_t active_ns, bool waited)
{
	int32_t interval = seq_distance(crtc->shown_seq, frame->seq);
	uint64_t beat = cadence(crtc, waited);
	uint64_t beat_ns = crtc->shown_ns + MAX(beat, 1) * frame->period_ns;

	if (!same_compositor(crtc, frame) || !crtc->shown_ns || interval <= 0 ||
	    elapsed(beat_ns, active_ns) > model->limits->idle_ns) {
		crtc->intervals.added = 0;
		return 0;
	}
	history_add(&crtc->intervals, interval);
	return beat && (uint64_t)interval > beat ? interval - beat : 0;
}

/* One vblank shows one frame, so a commit cannot be due before the last frame's next. */
static uint64_t missed_by_commit(const struct crtc *crtc, const struct frame *frame)
{
	int32_t interval = seq_distance(crtc->shown_seq, frame->seq);
	uint64_t missed = frame->commit_ns ? vblanks_since(frame, frame->commit_ns) : 0;

	return crtc->shown_ns ? MIN(missed, (uint64_t)MAX(interval, 1) - 1) : missed;
}

static void blame_held_commit(const struct fence_model *model, const struct wait *wait,
			      struct frame *frame)
{
	const struct fence *guess = NULL;

	if (!wait && !fence_model_sees(model, SOURCE_POLLS))
		guess = guess_holding_fence(model, frame);
	if (!wait && !guess)
		return;
	frame->lateness = LATE_HELD;
	frame->fence = (struct edge){ .fence = wait ? wait->fence : guess->id };
	frame->waiter = wait ? wait->actor : (struct actor){};
	frame->wait_ns = wait ? wait->begin_ns : 0;
	frame->wait_kind = wait ? wait->kind : WAIT_POLL;
	frame->inferred |= !wait;
}

static void judge_against_period(struct fence_model *model, struct crtc *crtc, struct frame *frame,
				 uint64_t signaled_ns)
{
	const struct wait *wait = find_holding_wait(model, crtc, frame);
	bool waited = signaled_ns && spans_a_vblank(frame, frame->commit_ns, signaled_ns);
	uint64_t active_ns = wait ? wait->begin_ns : frame->commit_ns ?: frame->shown_ns;
	uint64_t by_commit = missed_by_commit(crtc, frame);
	uint64_t by_cadence = missed_by_cadence(model, crtc, frame, active_ns, waited || wait);

	/*
	 * At rest the vblank interrupt may be off, and a timer that stands in for it
	 * starts anew at the flip. So a first frame is late only by its wait for a fence.
	 */
	if (!crtc->intervals.added)
		by_commit = waited ? elapsed(vblanks_since(frame, signaled_ns), by_commit) : 0;
	frame->missed = MIN(MAX(by_commit, by_cadence), UINT32_MAX);
	if (!frame->missed) {
		frame->lateness = LATE_NOT;
		return;
	}
	if (waited && vblanks_since(frame, signaled_ns) < frame->missed) {
		frame->lateness = LATE_FENCE;
		return;
	}
	frame->lateness = by_commit ? LATE_DISPLAY : LATE_CADENCE;
	if (by_cadence > by_commit)
		blame_held_commit(model, wait, frame);
	frame->inferred |= frame->lateness == LATE_CADENCE;
}

void lateness_judge(struct fence_model *model, struct crtc *crtc, const struct commit *commit,
		    struct frame *frame)
{
	struct commit inferred = { .inferred = true };
	uint64_t signaled_ns = 0;

	if (frame->period_ns && (!commit || (!commit->number && !commit->fence_count)) &&
	    infer_commit(model, crtc, frame, &inferred)) {
		/* The proposed event tells of the commit, but not of all its fences. */
		if (commit) {
			inferred.begin_ns = commit->begin_ns;
			inferred.actor = commit->actor;
			inferred.inferred = false;
		}
		frame->inferred = true;
		commit = &inferred;
	}
	if (commit)
		signaled_ns = note_commit(model, commit, frame);
	else
		frame->inferred = true;
	if (frame->period_ns)
		judge_against_period(model, crtc, frame, signaled_ns);
}
