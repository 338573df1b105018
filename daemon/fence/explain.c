/* explain.c: the verdict on a frame or a fence, in a sentence or two. */
#include <string.h>

#include "common/text.h"
#include "fence/state.h"

static double in_ms(uint64_t length_ns)
{
	return (double)length_ns / NS_PER_MS;
}

struct word length_word(uint64_t length_ns)
{
	struct word word;

	if (length_ns < NS_PER_S)
		SAY(word.text, "%.1f ms", in_ms(length_ns));
	else
		SAY(word.text, "%.2f s", in_ms(length_ns) / 1000);
	return word;
}

const char *who(char out[WHO_BYTES], const struct owner *owner, const char *fallback)
{
	if (owner->pid == UNKNOWN)
		return fallback;
	snprintf(out, WHO_BYTES, "%s[%llu]", owner->process[0] ? owner->process : "process",
		 (unsigned long long)owner->pid);
	return out;
}

void explanation_begin(struct explanation *out)
{
	memset(out, 0, offsetof(struct explanation, steps));
	out->crtc = out->vblank_seq = out->missed_vblanks = out->period_ns = UNKNOWN;
	out->commit_ns = out->due_ns = out->shown_ns = UNKNOWN;
	out->late_ns = out->same_cause = out->recent = UNKNOWN;
	out->cause.owner = NO_OWNER;
}

/* What @step did, as a clause. */
static void describe_cause(char *out, size_t size, const struct step *step)
{
	const struct owner *owner = &step->owner;
	const char *timeline = owner->timeline[0] ? owner->timeline : "(unnamed)";
	double length_ms = in_ms(step->end_ns - step->start_ns);
	char name[WHO_BYTES];
	const char *process = who(name, owner, "the kernel");

	if (strcmp(step->state, "merged") == 0)
		snprintf(out, size, "merged fence %s took %.1f ms, and its members are unknown",
			 owner->fence, length_ms);
	else if (strcmp(step->state, "queued") == 0)
		snprintf(out, size, "a job of %s queued %.1f ms for ring %s", process, length_ms,
			 timeline);
	else if (strcmp(step->state, "running") == 0)
		snprintf(out, size, "%s %s ring %s for %.1f ms", process,
			 step->holds_ring ? "held" : "ran on", timeline, length_ms);
	else if (step->holds_ring)
		snprintf(out, size, "%s probably held ring %s, for up to %.1f ms", process,
			 timeline, length_ms);
	else if (owner->pid == UNKNOWN)
		snprintf(out, size, "fence %s on timeline %s took %.1f ms", owner->fence, timeline,
			 length_ms);
	else
		snprintf(out, size, "%s took %.1f ms to signal fence %s on timeline %s", process,
			 length_ms, owner->fence, timeline);
}

void explain_screen(const struct fence_model *model, const struct crtc_key *key,
		    char name[SCREEN_BYTES], struct explanation *out)
{
	const struct crtc *crtc = table_find(model->crtcs, key);

	TEXT_SET(out->device, key->device);
	TEXT_SET(out->connector, crtc ? crtc->screen.connector : NULL);
	out->crtc = key->index;
	if (out->connector[0])
		text_set(name, SCREEN_BYTES, out->connector);
	else
		snprintf(name, SCREEN_BYTES, "crtc %u%s%s", key->index,
			 key->device[0] ? " of " : "", key->device);
}

static void give_frame_verdict(const struct frame *frame, const char *screen,
			       struct explanation *out)
{
	char lateness[96];

	if (frame->lateness == LATE_UNKNOWN)
		SAY(lateness, "shown; with no fixed refresh period known, it cannot be late");
	else if (!frame->missed)
		SAY(lateness, "on time");
	else if (frame->missed == 1)
		SAY(lateness, "one refresh (%.1f ms) late", in_ms(frame->period_ns));
	else
		SAY(lateness, "%u refreshes (%s) late", frame->missed,
		    length_word(frame->missed * frame->period_ns).text);
	SAY(out->verdict, "Frame %u on %s was %s", frame->seq, screen, lateness);
	end_verdict(&frame->stall, out);
}

static void blame_fence(const struct fence_model *model, const struct frame *frame,
			struct explanation *out)
{
	struct owner waiter = owner_of_actor(model, frame->waiter);
	const struct step *step = path_blame(out);
	char cause[200] = "a fence that is no longer remembered", name[WHO_BYTES];

	if (step)
		describe_cause(cause, sizeof(cause), step);
	if (frame->lateness == LATE_HELD)
		SAY(out->because, "%s; %s held its commit back for it.", cause,
		    who(name, &waiter, "the compositor"));
	else if (frame->commit_inferred)
		SAY(out->because, "%s; the commit waited for it.", cause);
	else
		SAY(out->because, "%s; the commit of %s waited for it.", cause,
		    who(name, &waiter, "the compositor"));
}

void blame_held_window(const struct fence_model *model, const struct stall *stall,
		       struct explanation *out)
{
	path_add(out, owner_of_actor(model, stall->actor), wait_kind_name(WAIT_POLL), stall->when);
	path_trace(model, (struct edge){ .fence = stall->fence }, out);
	blame_fence(model, &(struct frame){ .lateness = LATE_HELD, .waiter = stall->actor }, out);
}

/* The first step is the commit's own. */
static void blame_commit(const struct frame *frame, struct explanation *out)
{
	struct step *commit = frame->commit_ns ? &out->steps[0] : NULL;
	char name[WHO_BYTES];

	if (!commit) {
		SAY(out->because, "no frame was ready, and no fence is seen to have held one up.");
		return;
	}
	if (frame->lateness == LATE_DISPLAY) {
		commit->cause = true;
		cause_set(&out->cause, CAUSE_DISPLAY, frame->crtc.device);
		SAY(out->because,
		    "the commit was ready %.1f ms before its flip: the display "
		    "driver was slow, or the commit was too close to a vblank%s.",
		    in_ms(commit->end_ns - commit->start_ns),
		    frame->no_in_fence ? ", or the driver waited for a fence unseen" : "");
		return;
	}
	SAY(out->because, "%s committed %.1f ms after the vblank%s.",
	    frame->commit_inferred ? "the compositor" : who(name, &commit->owner, "the compositor"),
	    in_ms(elapsed(out->due_ns, frame->commit_ns)),
	    frame->compositor_slept ?
		    ". It was asleep until then, waiting for a client; the trace does not say "
		    "which" :
		    ", and no fence held it up. Whether it or a client was late is not known");
}

static void add_display_steps(const struct fence_model *model, const struct frame *frame,
			      struct explanation *out)
{
	const struct fence *fence = graph_find(model, frame->fence.fence);
	uint64_t signaled_ns = fence ? fence->ended_ns : 0;
	struct interval flip = { MAX(frame->commit_ns, signaled_ns), frame->shown_ns };
	struct interval wait = { frame->wait_ns, signaled_ns };
	bool by_commit = frame->wait_kind == WAIT_COMMIT;

	if (frame->commit_ns)
		path_add(out, owner_of_actor(model, frame->committer), "flip", flip)->inferred =
			frame->commit_inferred;
	if (frame->wait_ns && signaled_ns > frame->wait_ns)
		path_add(out, owner_of_actor(model, frame->waiter),
			 wait_kind_name(frame->wait_kind), wait)
			->inferred = by_commit && frame->commit_inferred;
}

void explain_frame(const struct fence_model *model, const struct frame *frame,
		   struct explanation *out)
{
	static const char *const kinds[] = {
		[LATE_UNKNOWN] = "unknown",	  [LATE_NOT] = "on_time",
		[LATE_FENCE] = "fence",		  [LATE_HELD] = "held",
		[LATE_DISPLAY] = "display",	  [LATE_CADENCE] = "cadence",
		[LATE_COMPOSITOR] = "compositor", [LATE_CLIENT] = "client",
	};
	uint64_t due_ns = elapsed(frame->missed * frame->period_ns, frame->shown_ns);
	char screen[SCREEN_BYTES];

	explanation_begin(out);
	explain_screen(model, &frame->crtc, screen, out);
	out->kind = kinds[frame->lateness];
	out->vblank_seq = frame->seq;
	out->commit_ns = frame->commit_ns ?: UNKNOWN;
	out->shown_ns = out->end_ns = frame->shown_ns;
	out->start_ns = MIN(elapsed(frame->period_ns, due_ns), out->commit_ns);
	out->inferred = frame->inferred;
	out->incomplete = model->gap_ns > out->start_ns;
	if (frame->period_ns) {
		out->period_ns = frame->period_ns;
		out->missed_vblanks = frame->missed;
		out->due_ns = due_ns;
		out->late_ns = frame->missed * frame->period_ns;
	}
	add_display_steps(model, frame, out);
	if (!frame->stall.activity)
		path_trace(model, frame->fence, out);
	if (frame->stall.activity)
		blame_stall(model, &frame->stall, frame->committer, out);
	else if (frame->lateness == LATE_FENCE || frame->lateness == LATE_HELD)
		blame_fence(model, frame, out);
	else if (frame->missed)
		blame_commit(frame, out);
	give_frame_verdict(frame, screen, out);
	path_close(out);
}

static void add_waiters(const struct fence_model *model, const struct fence *fence,
			struct explanation *out)
{
	for (unsigned int slot = 0; slot < WAIT_SLOTS / 2; slot++) {
		const struct wait *wait = waits_at(model, fence, slot);

		if (wait)
			path_add(out, owner_of_actor(model, wait->actor),
				 wait_kind_name(wait->kind),
				 (struct interval){ wait->begin_ns, out->end_ns });
	}
}

static void blame_root(const struct fence_model *model, const struct fence *fence,
		       struct explanation *out)
{
	struct root root = stuck_root(model, fence);
	const struct owner *owner = &out->cause.owner;
	const char *timeline = owner->timeline;
	char name[WHO_BYTES];

	path_accuse(out, root.fence->flags & FENCE_JOB ? CAUSE_JOB : CAUSE_FENCE,
		    owner_of_fence(model, root.fence));
	if (out->path.count)
		out->steps[out->path.count - 1].cause =
			strcmp(out->steps[out->path.count - 1].owner.fence, owner->fence) == 0;
	if (root.cycle)
		SAY(out->because, "a cycle of dependencies through fence %s on %s.", owner->fence,
		    timeline);
	else if (root.fence->flags & FENCE_CONTAINER)
		SAY(out->because, "one of the members of %s, which were not seen.", owner->fence);
	else if (root.fence->flags & FENCE_JOB)
		SAY(out->because, "job %s of %s has not %s on ring %s.", owner->fence,
		    who(name, owner, "the kernel"), root.fence->run_ns ? "finished" : "started",
		    timeline);
	else
		SAY(out->because, "%s has not signalled fence %s on timeline %s.",
		    who(name, owner, "its owner"), owner->fence,
		    *timeline ? timeline : "(unnamed)");
}

static const char *fence_state(const struct fence_model *model, const struct fence *fence)
{
	if (fence->ended_ns)
		return fence->flags & FENCE_JOB ? outcome_name(fence) :
		       fence->error		? "failed" :
						  "signalled";
	if (fence->flags & FENCE_STUCK)
		return "stuck";
	if (!fence_is_pending(fence) || graph_is_overtaken(model, fence) ||
	    (!fence->watched_ns && (fence->born_ns ?: fence->queued_ns) <= model->gap_ns))
		return "unknown";
	return "pending";
}

void explain_fence(const struct fence_model *model, const struct fence *fence,
		   struct explanation *out)
{
	const char *noun = fence->flags & FENCE_JOB ? "Job" : "Fence";
	uint64_t start_ns = fence->queued_ns	   ?:
				    fence->run_ns  ?:
				    fence->born_ns ?:
						     fence->watched_ns;
	const struct step *step;
	char cause[200];

	explanation_begin(out);
	fence_format(out->fence, fence->id);
	out->kind = fence_state(model, fence);
	out->end_ns = fence->ended_ns ?: model->now_ns;
	out->start_ns = start_ns ?: out->end_ns;
	out->incomplete = !start_ns || model->gap_ns > start_ns;
	if (strcmp(out->kind, "unknown") == 0) {
		SAY(out->verdict, "%s %s was not seen to signal, and may have unseen.", noun,
		    out->fence);
	} else if (!fence->ended_ns) {
		out->in_progress = true;
		SAY(out->verdict, "%s %s has been %s for %.1f s.", noun, out->fence, out->kind,
		    in_ms(elapsed(out->start_ns, out->end_ns)) / 1000);
		add_waiters(model, fence, out);
		path_trace(model, (struct edge){ .fence = fence->id }, out);
		blame_root(model, fence, out);
	} else if (!start_ns) {
		SAY(out->verdict, "%s %s: %s; its start was not seen.", noun, out->fence,
		    out->kind);
	} else {
		SAY(out->verdict, "%s %s: %s after %.1f ms.", noun, out->fence, out->kind,
		    in_ms(elapsed(out->start_ns, out->end_ns)));
		path_trace(model, (struct edge){ .fence = fence->id }, out);
		if ((step = path_blame(out))) {
			describe_cause(cause, sizeof(cause), step);
			SAY(out->because, "%s.", cause);
		}
	}
	path_close(out);
}

/* Without flips it is the worst that can be told. Unheard, i915 signals long after the work. */
void explain_if_worst_job(struct fence_model *model, const struct fence *job)
{
	uint64_t start_ns = job->queued_ns ?: job->run_ns;
	const struct explanation *worst = &model->worst_job;

	if (!start_ns || start_ns < model->gap_ns ||
	    (job->flags & (FENCE_LAZY | FENCE_LISTENED | FENCE_DONE_SEEN)) == FENCE_LAZY ||
	    elapsed(start_ns, job->ended_ns) <= worst->end_ns - worst->start_ns)
		return;
	model->worst_job_id = job->id;
	explain_fence(model, job, &model->worst_job);
}

void explain_stuck_flip(const struct fence_model *model, const struct crtc *crtc,
			struct explanation *out)
{
	const struct commit *commit = &crtc->commits[0];
	struct interval when = { commit->begin_ns, model->now_ns };
	char screen[SCREEN_BYTES], name[WHO_BYTES];

	explanation_begin(out);
	explain_screen(model, &crtc->key, screen, out);
	out->kind = "stuck";
	out->in_progress = true;
	out->commit_ns = out->start_ns = when.from_ns;
	out->end_ns = when.to_ns;
	path_add(out, owner_of_actor(model, commit->actor), "flip", when)->cause = true;
	cause_set(&out->cause, CAUSE_DISPLAY, crtc->key.device);
	SAY(out->verdict, "A commit of %s has not reached %s for %s.",
	    who(name, &out->steps[0].owner, "the kernel"), screen,
	    length_word(elapsed(when.from_ns, when.to_ns)).text);
	SAY(out->because,
	    "the display driver has not flipped, and no fence is seen to hold it up.");
	path_close(out);
}
