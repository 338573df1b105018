/* explain_stall.c: the verdict where a thread, and no fence, kept a frame back. */
#include <string.h>

#include "common/text.h"
#include "fence/state.h"

static const struct {
	const char *state;
	enum cause_kind cause;
	/* They go around the length. */
	const char *before, *after;
} wordings[ACTIVITY_COUNT] = {
	[ACTIVITY_RUNNING] = { "busy", CAUSE_PROCESS, "was busy on a CPU for", "" },
	[ACTIVITY_WAITING] = { "waiting", CAUSE_UNKNOWN, "waited", " for a CPU" },
	[ACTIVITY_THROTTLED] = { "throttled", CAUSE_LIMIT, "was held for",
				 " by its cgroup's CPU limit" },
	[ACTIVITY_BLOCKED] = { "blocked", CAUSE_KERNEL, "was blocked in the kernel for",
			       ", as by a disk, a page fault or a lock" },
	[ACTIVITY_STOPPED] = { "stopped", CAUSE_PAUSED, "was stopped for",
			       ", by a signal, a debugger or the freezer" },
	[ACTIVITY_ASLEEP] = { "asleep", CAUSE_PROCESS, "slept for",
			      " between two frames, which it may have meant to" },
};

static struct owner owner_of_thread(const struct fence_model *model, struct actor actor)
{
	struct owner owner = owner_of_actor(model, actor);
	const char *name = threads_get(model->threads_known, owner.pid)->name;

	if (!name[0] && !owner.process[0])
		name = threads_get(model->threads_known, actor.tid)->name;
	if (name[0])
		TEXT_SET(owner.process, name);
	return owner;
}

static void say_thread(const struct fence_model *model, const struct owner *owner, char *out,
		       size_t size)
{
	const char *thread =
		owner->tid == owner->pid ? "" : threads_get(model->threads_known, owner->tid)->name;
	char name[WHO_BYTES];

	snprintf(out, size, "%s%s%s%s", who(name, owner, ""), *thread ? ", in its thread " : "",
		 thread, *thread ? "," : "");
}

static void blame_rival(const struct fence_model *model, const struct stall *stall,
			const char *victim, struct explanation *out)
{
	char name[WHO_BYTES];

	cause_set_thread(&out->cause, model->threads_known, &stall->other);
	out->cause.owner.cpu = stall->actor.cpu;
	path_add(out, out->cause.owner, "running", stall->when)->cause = true;
	SAY(out->because, "%s had CPU %u while %s%s waited %s for it.",
	    who(name, &out->cause.owner, ""), stall->actor.cpu,
	    stall->of_commit ? "the commit of " : "", victim, length_word(stall->length_ns).text);
}

/* The path has at most the two steps of the display yet. */
void blame_stall(const struct fence_model *model, const struct stall *stall,
		 struct actor compositor, struct explanation *out)
{
	struct owner owner = owner_of_thread(model, stall->actor);
	struct step *step = path_add(out, owner, wordings[stall->activity].state, stall->when);
	const char *cgroup = threads_get(model->threads_known, stall->actor.tid)->cgroup;
	char thread[WHO_BYTES + 40], name[WHO_BYTES];
	struct owner waiter;
	size_t used;

	out->activity = wordings[stall->activity].state;
	out->inferred |= step->inferred = stall->inferred;
	out->cause.owner = owner;
	cause_set(&out->cause, wordings[stall->activity].cause,
		  stall->activity == ACTIVITY_THROTTLED && cgroup[0] ? cgroup : owner.process);
	say_thread(model, &owner, thread, sizeof(thread));
	if (stall->activity == ACTIVITY_WAITING && stall->other.tid) {
		blame_rival(model, stall, thread, out);
	} else {
		step->cause = true;
		SAY(out->because, "%s %s %s%s.", thread, wordings[stall->activity].before,
		    length_word(stall->length_ns).text, wordings[stall->activity].after);
	}
	if (!compositor.tid || main_thread_of(compositor).tid == owner.pid)
		return;
	waiter = owner_of_thread(model, compositor);
	used = strlen(out->because);
	snprintf(out->because + used, sizeof(out->because) - used, " %s was waiting for its frame.",
		 who(name, &waiter, ""));
}

void end_verdict(const struct stall *stall, struct explanation *out)
{
	bool taken = stall->activity == ACTIVITY_WAITING && stall->other.tid;
	size_t used = strlen(out->verdict);

	snprintf(out->verdict + used, sizeof(out->verdict) - used, "%s%s%s.", taken ? ": " : "",
		 taken ? out->cause.name : "", taken ? " took the CPU" : "");
}

static void name_subject(const struct fence_model *model, const struct crtc_key *crtc,
			 const struct application *application, char name[SCREEN_BYTES],
			 struct explanation *out)
{
	explanation_begin(out);
	out->kind = application ? "application" : "compositor";
	if (crtc)
		explain_screen(model, crtc, name, out);
	if (application) {
		TEXT_SET(out->application, application->name);
		snprintf(name, SCREEN_BYTES, "%s[%u]", application->name, application->pid);
	}
}

void explain_stall(const struct fence_model *model, const struct frame *frame,
		   const struct application *application, const struct stall *stall,
		   struct interval usual, struct explanation *out)
{
	char name[SCREEN_BYTES], rate[64] = "";

	name_subject(model, &frame->crtc, application, name, out);
	out->vblank_seq = frame->seq ?: UNKNOWN;
	out->start_ns = usual.from_ns;
	out->shown_ns = out->end_ns = frame->shown_ns;
	out->due_ns = usual.to_ns;
	out->late_ns = elapsed(out->due_ns, out->shown_ns);
	out->incomplete = model->gap_ns > out->start_ns;
	if (usual.to_ns > usual.from_ns)
		SAY(rate, ", where it had one every %s",
		    length_word(usual.to_ns - usual.from_ns).text);
	SAY(out->verdict, "There was no frame %s %s for %s%s", application ? "of" : "on", name,
	    length_word(elapsed(out->start_ns, out->end_ns)).text, rate);
	if (stall->fence)
		blame_held_window(model, stall, out);
	else
		blame_stall(model, stall, (struct actor){}, out);
	end_verdict(stall, out);
	path_close(out);
}

void explain_freeze(const struct fence_model *model, const struct freeze *freeze,
		    struct explanation *out)
{
	char name[SCREEN_BYTES];

	name_subject(model, freeze->crtc ? &freeze->crtc->key : NULL, freeze->application, name,
		     out);
	out->in_progress = true;
	out->start_ns = freeze->since_ns;
	out->end_ns = model->now_ns;
	out->late_ns = elapsed(out->start_ns, out->end_ns);
	SAY(out->verdict, "%s%s has been frozen for %s, and still is",
	    freeze->crtc ? "The screen " : "", name, length_word(out->late_ns).text);
	blame_stall(model, &freeze->stall, (struct actor){}, out);
	end_verdict(&freeze->stall, out);
	path_close(out);
}
