/*
 * lateness.c: decides whether a frame was late, and in which way.
 *
 * A frame is due at the first vblank after its commit. While the screen keeps a
 * steady cadence it is due at the next beat of that, if that comes sooner. What was
 * lost before the commit is late only if someone is seen to have been at work on it,
 * or kept from that; or else, as a guess, if the break was short.
 */
#include "fence/state.h"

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
	frame->no_in_fence = !commit->fence_count;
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
	uint64_t since_ns = MAX(crtc->drawn_ns, elapsed(model->limits->idle_ns, until_ns));
	const struct wait *wait;

	for (unsigned int age = 0; (wait = waits_recent(&model->waits, age, since_ns)); age++)
		if (wait->end_ns <= until_ns && is_compositor(frame, wait->actor) &&
		    spans_a_vblank(frame,
				   MAX(wait->begin_ns, crtc->drawn_ns + frame->period_ns / 2),
				   wait->end_ns))
			return wait;
	return NULL;
}

/* With polls unseen: a fence that was pending at a missed vblank and signalled just in time. */
static const struct fence *guess_holding_fence(const struct fence_model *model,
					       const struct frame *frame, uint64_t lost_ns)
{
	uint64_t until_ns = frame->commit_ns ?: frame->shown_ns;
	uint64_t count = model->recent_signal_count;

	for (uint64_t age = 1; age <= MIN(count, RECENT_SIGNALS); age++) {
		const struct fence *fence =
			graph_find(model, model->recent_signals[(count - age) % RECENT_SIGNALS]);
		uint64_t from_ns = fence ? fence->queued_ns ?: fence->born_ns : 0;

		if (from_ns && fence->ended_ns <= until_ns &&
		    until_ns - fence->ended_ns <= frame->period_ns + frame->period_ns / 4 &&
		    fence->ended_ns >= from_ns + lost_ns / 2 &&
		    vblanks_since(frame, fence->ended_ns) * frame->period_ns < lost_ns &&
		    spans_a_vblank(frame, from_ns, fence->ended_ns))
			return fence;
	}
	return NULL;
}

/* The kernel's own commits, as for the console or at a compositor's exit, keep no cadence. */
static bool continues(struct crtc *crtc, const struct frame *frame)
{
	bool known = frame->commit_ns && !frame->commit_inferred;

	if (known && (frame->committer.worker || frame->committer.tgid != crtc->compositor.tgid))
		crtc->drawn_ns = crtc->compositor_frames = 0;
	if (known)
		crtc->compositor = frame->committer.worker ? (struct actor){} : frame->committer;
	crtc->compositor_frames += known;
	if (!crtc->drawn_ns)
		crtc->cadence = (struct cadence){};
	return crtc->drawn_ns;
}

/* The time from the frame before, as the cadence sees it. */
struct gap {
	uint64_t beat; /* 0 if there is no steady rate */
	uint64_t vblanks;
	uint64_t due_ns;
	/* The vblanks that were lost before the commit, and their time. */
	uint64_t lost;
	uint64_t lost_ns;
	/* Too long to be late without evidence. */
	bool rest;
	/* A slip that belongs to the rate. */
	bool regular;
};

/* One vblank shows one frame, so a commit cannot be due before the last frame's next. */
static uint64_t missed_by_commit(const struct crtc *crtc, const struct frame *frame)
{
	int32_t interval = seq_distance(crtc->shown_seq, frame->seq);
	uint64_t missed = frame->commit_ns ? vblanks_since(frame, frame->commit_ns) : 0;

	return crtc->shown_ns ? MIN(missed, (uint64_t)MAX(interval, 1) - 1) : missed;
}

static bool blame_wait(const struct wait *wait, const struct gap *gap, struct frame *frame)
{
	if (!wait || gap->rest || elapsed(wait->begin_ns, wait->end_ns) < gap->lost_ns / 2)
		return false;
	frame->lateness = LATE_HELD;
	frame->fence = (struct edge){ .fence = wait->fence };
	frame->waiter = wait->actor;
	frame->wait_ns = wait->begin_ns;
	frame->wait_kind = wait->kind;
	return true;
}

static bool guess_wait(const struct fence_model *model, const struct gap *gap, struct frame *frame)
{
	const struct fence *fence;

	if (fence_model_sees(model, SOURCE_POLLS) ||
	    !(fence = guess_holding_fence(model, frame, gap->lost_ns)))
		return false;
	frame->lateness = LATE_HELD;
	frame->fence = (struct edge){ .fence = fence->id };
	frame->waiter = (struct actor){};
	frame->wait_ns = 0;
	frame->wait_kind = WAIT_POLL;
	frame->stall = (struct stall){};
	frame->inferred = frame->fence_guessed = true;
	return true;
}

/* Drawing is its everyday work, so only the time in which the commit was overdue counts. */
static struct stall find_compositor_stall(const struct fence_model *model, const struct crtc *crtc,
					  const struct gap *gap, const struct frame *frame)
{
	struct interval overdue = { gap->due_ns - frame->period_ns / 2,
				    gap->due_ns + gap->lost_ns - frame->period_ns };
	struct stall stall;

	if (gap->rest)
		return freezes_find(model, crtc, frame->commit_ns);
	stall = stall_of_process(model, crtc->compositor, overdue);
	if (!stall_fills(&stall) && (!stall.held_ns || stall.held_ns < stall.asked_ns / 2))
		return (struct stall){};
	return stall_of(model, stall.actor,
			(struct interval){ stall.held_ns > stall.awake_ns / 2 ?
						   crtc->drawn_ns :
						   gap->due_ns - frame->period_ns,
					   frame->commit_ns });
}

/* A compositor with a frame in hand hides a part of a stall, and what is left looks like a slip. */
static bool is_of_the_rate(const struct gap *gap, const struct frame *frame,
			   const struct stall *stall)
{
	return gap->regular && stall->extra_ns <= frame->period_ns + frame->period_ns / 4;
}

/* Work that fits no vblank now and then is how a steady rate comes about. Being held is not. */
static bool excuses(const struct gap *gap, const struct frame *frame, const struct stall *stall)
{
	return !stall_is_seen(stall) ||
	       (is_of_the_rate(gap, frame, stall) && stall->activity == ACTIVITY_RUNNING);
}

/* Returns the vblanks that a thread is to blame for. The stall may be set without any. */
static uint64_t blame_thread(const struct fence_model *model, const struct crtc *crtc,
			     const struct gap *gap, struct frame *frame)
{
	struct stall own = find_compositor_stall(model, crtc, gap, frame);

	if (gap->lost)
		frame->stall = applications_find_late(
			model, crtc->compositor,
			elapsed((gap->beat + 2) * frame->period_ns, crtc->drawn_ns),
			gap->due_ns - frame->period_ns, gap->lost_ns);
	if (!excuses(gap, frame, &frame->stall) && frame->stall.awake_ns > own.awake_ns) {
		frame->lateness = LATE_CLIENT;
		return gap->lost;
	}
	if (excuses(gap, frame, &own))
		return 0;
	frame->stall = own;
	frame->lateness = LATE_COMPOSITOR;
	/* If the screen was at rest when it began, nothing was due before. */
	if (gap->rest &&
	    (!gap->lost || frame->commit_ns - own.asked_ns > gap->due_ns + model->limits->idle_ns))
		return own.asked_ns / frame->period_ns;
	return gap->lost;
}

/* Where wakers are known and no client was late, the compositor slept until there was input. */
static bool guess_break(const struct fence_model *model, const struct crtc *crtc,
			const struct gap *gap, struct frame *frame)
{
	struct stall own;

	if (gap->beat * frame->period_ns > model->limits->idle_ns)
		return false;
	if (!frame->stall.activity) {
		own = stall_of(model, main_thread_of(crtc->compositor),
			       (struct interval){ crtc->drawn_ns, frame->commit_ns });
		if (own.longest_sleep.other.tid || own.longest_sleep.by_interrupt)
			return false;
		frame->compositor_slept =
			own.longest_sleep.activity &&
			own.longest_sleep.when.to_ns - own.longest_sleep.when.from_ns >=
				gap->lost_ns / 2;
	}
	frame->lateness = LATE_CADENCE;
	frame->inferred = true;
	return true;
}

/* The vblanks lost before the commit that count as missed. */
static uint64_t judge_gap(const struct fence_model *model, const struct crtc *crtc,
			  const struct gap *gap, const struct wait *wait, struct frame *frame)
{
	uint64_t missed = 0;

	if (gap->lost && blame_wait(wait, gap, frame))
		return gap->lost;
	if (crtc->compositor.tid && frame->commit_ns && (gap->lost || (gap->rest && !gap->beat)))
		missed = blame_thread(model, crtc, gap, frame);
	if (missed)
		return missed;
	if (gap->lost && !gap->rest &&
	    (guess_wait(model, gap, frame) ||
	     (!is_of_the_rate(gap, frame, &frame->stall) && guess_break(model, crtc, gap, frame))))
		return gap->lost;
	frame->stall = (struct stall){};
	return 0;
}

/* Adds it to the cadence too. @active_ns is the first sign of work on this frame. */
static struct gap measure_gap(const struct fence_model *model, struct crtc *crtc,
			      const struct frame *frame, uint64_t active_ns, bool waited)
{
	int32_t interval = seq_distance(crtc->drawn_seq, frame->seq);
	struct gap gap = { .rest = true };

	if (!continues(crtc, frame) || interval <= 0)
		return gap;
	gap.vblanks = interval;
	gap.beat = cadence_beat(&crtc->cadence, waited);
	gap.due_ns = crtc->drawn_ns + MAX(gap.beat, 1) * frame->period_ns;
	gap.rest = elapsed(gap.due_ns, active_ns) > model->limits->idle_ns;
	gap.regular = cadence_add(&crtc->cadence, gap.vblanks, gap.rest);
	return gap;
}

static void blame_flip(const struct fence_model *model, struct frame *frame, uint64_t by_fence,
		       uint64_t by_commit, const struct frame *before)
{
	*frame = *before;
	frame->lateness = by_fence * 2 >= by_commit ? LATE_FENCE : LATE_DISPLAY;
	/* Some drivers wait for a buffer's own fences where we do not see it. */
	frame->inferred |= frame->lateness == LATE_DISPLAY && frame->no_in_fence;
	if (frame->lateness == LATE_DISPLAY && !by_fence && !frame->commit_inferred)
		frame->stall = stall_of_commit(
			model, frame->committer,
			(struct interval){ frame->commit_ns, frame->shown_ns - frame->period_ns });
}

static void judge_against_period(struct fence_model *model, struct crtc *crtc, struct frame *frame,
				 uint64_t signaled_ns)
{
	const struct wait *wait = find_holding_wait(model, crtc, frame);
	bool waited = signaled_ns && spans_a_vblank(frame, frame->commit_ns, signaled_ns);
	uint64_t active_ns = wait ? wait->begin_ns : frame->commit_ns ?: frame->shown_ns;
	uint64_t by_commit = missed_by_commit(crtc, frame), by_gap = 0;
	uint64_t by_fence = waited ? elapsed(vblanks_since(frame, signaled_ns), by_commit) : 0;
	struct gap gap = measure_gap(model, crtc, frame, active_ns, waited || wait);
	const struct frame unblamed = *frame;

	/*
	 * At rest the vblank interrupt may be off, and a timer that stands in for it
	 * starts anew at the flip. So a first frame is late only by its wait for a fence.
	 */
	if (gap.rest)
		by_commit = by_fence;
	gap.lost = gap.beat ? elapsed(gap.beat + by_commit, gap.vblanks) : 0;
	gap.lost_ns = gap.lost * frame->period_ns;
	frame->lateness = LATE_NOT;
	if (gap.vblanks)
		by_gap = judge_gap(model, crtc, &gap, wait, frame);
	if (by_commit && by_commit >= by_gap)
		blame_flip(model, frame, by_fence, by_commit, &unblamed);
	frame->missed = MIN(by_commit + by_gap, UINT32_MAX);
	frame->inferred |= frame->stall.inferred;
	frame->after_pause = gap.rest && !by_gap;
}

/* With no period nothing is late, but a freeze is one all the same. */
static void judge_without_period(struct fence_model *model, struct crtc *crtc, struct frame *frame)
{
	if (!continues(crtc, frame) ||
	    elapsed(crtc->drawn_ns, frame->shown_ns) <= model->limits->idle_ns)
		return;
	if (crtc->compositor.tid && frame->commit_ns)
		frame->stall = freezes_find(model, crtc, frame->commit_ns);
	frame->after_pause = !frame->stall.activity;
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
	if (frame->cursor_only) {
		frame->lateness = frame->period_ns ? LATE_NOT : LATE_UNKNOWN;
		return;
	}
	if (commit && !commit->inferred && !commit->actor.worker && commit->actor.tid)
		applications_listen(model, commit->actor, commit->begin_ns);
	if (frame->period_ns)
		judge_against_period(model, crtc, frame, signaled_ns);
	else
		judge_without_period(model, crtc, frame);
}
