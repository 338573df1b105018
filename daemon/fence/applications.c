#include "fence/applications.h"

#include "fence/state.h"

/* Where a screen has no fixed period, a stall is measured against that of 60 Hz. */
#define COMMON_PERIOD_NS (NS_PER_S / 60)

/* The name is looked up by whoever explains the stall. */
static struct actor actor_in(const struct application *application, uint32_t tid)
{
	return (struct actor){ .tid = tid, .tgid = application->pid };
}

/* Its drawing thread may have slept only because the one that woke it was at work. */
static struct stall follow_waker(const struct fence_model *model, struct actor compositor,
				 struct stall sleep)
{
	struct actor waker = { .tid = sleep.other.tid };
	struct stall stall;

	if (!waker.tid || sleep.longest_sleep.by_interrupt || is_kernel_thread(sleep.other.name))
		return sleep;
	waker.tgid = process_id_of(model->threads_known, &sleep.other);
	if (waker.tgid == main_thread_of(compositor).tid)
		return (struct stall){};
	stall = stall_of(model, waker, sleep.when);
	return stall_fills(&stall) && stall.asked_ns >= sleep.asked_ns / 4 * 3 ? stall : sleep;
}

/* One that is new has no pace to break. */
static uint64_t extra_ns(const struct application *application)
{
	uint64_t due_ns = application->last.ns + application->spacing_ns;

	return application->spacing_ns ? elapsed(due_ns, application->next.ns) : 0;
}

/* Being held is unusual, so half of what was lost is enough. Running is not. */
static struct stall find_stall(const struct fence_model *model, struct actor compositor,
			       const struct application *application, uint64_t lost_ns)
{
	struct actor actor = actor_in(application, application->next.thread->tid);
	struct interval when = { application->last.ns, application->next.ns };
	struct interval overdue = { MAX(when.from_ns, elapsed(lost_ns, when.to_ns)), when.to_ns };
	struct stall end = stall_of(model, actor, overdue), stall = stall_of(model, actor, when);

	if (stall_fills(&end) ||
	    (stall.held_ns >= lost_ns / 2 && lost_ns <= model->limits->idle_ns))
		return stall;
	stall_take_sleep(&stall);
	/* A player sleeps by its own clock, and so now and then lets a refresh go by. */
	if (stall.length_ns < lost_ns / 2 || extra_ns(application) <= application->spacing_ns / 4)
		return (struct stall){};
	return follow_waker(model, compositor, stall);
}

struct stall applications_find_late(const struct fence_model *model, struct actor compositor,
				    uint64_t since_ns, uint64_t due_ns, uint64_t lost_ns)
{
	const struct application *application;
	struct stall found = {};

	TABLE_FOR_EACH(model->applications.table, application) {
		struct stall stall;

		if (!application->is_client || !application->followed ||
		    application->last.ns < since_ns || application->next.ns <= due_ns)
			continue;
		stall = find_stall(model, compositor, application, lost_ns);
		stall.extra_ns = extra_ns(application);
		if (stall.activity && (!found.activity || stall.awake_ns > found.awake_ns))
			found = stall;
	}
	return found;
}

/* The usual time between its frames; 0 unless three quarters of the last few are near that. */
static uint64_t steady_interval_ns(const struct application *application, uint64_t period_ns)
{
	const struct history *intervals = &application->intervals_ns;
	uint64_t usual_ns = history_median(intervals);
	unsigned int alike = 0;

	for (unsigned int i = 0; i < history_count(intervals); i++)
		alike +=
			MAX(intervals->values[i], usual_ns) - MIN(intervals->values[i], usual_ns) <=
			period_ns + period_ns / 4;
	return alike >= HISTORY / 4 * 3 ? usual_ns : 0;
}

static bool is_blamed(const struct frame *frame, const struct application *application)
{
	return frame->stall.activity && frame->stall.actor.tgid == application->pid;
}

/* A compositor that waits for one window's fence goes on showing the others. */
static struct stall find_late_fence(struct fence_model *model,
				    const struct application *application, struct actor compositor,
				    uint64_t lost_ns)
{
	const struct wait *wait;

	for (unsigned int age = 0; (wait = waits_recent(&model->waits, age, application->last.ns));
	     age++) {
		const struct fence *fence = graph_find(model, wait->fence);

		if (fence && elapsed(wait->begin_ns, wait->end_ns) >= lost_ns / 2 &&
		    main_thread_of(wait->actor).tid == main_thread_of(compositor).tid &&
		    main_thread_of(fence_owner(model, fence)).tid == application->pid)
			return (struct stall){ wait->actor,
					       ACTIVITY_ASLEEP,
					       { wait->begin_ns, wait->end_ns },
					       .fence = fence->id };
	}
	return (struct stall){};
}

/* One refresh more than usual is only the rounding of its rate to the screen's. */
static struct stall judge(struct fence_model *model, const struct application *application,
			  const struct frame *frame, uint64_t usual_ns, uint64_t period_ns)
{
	uint64_t lost_ns = elapsed(application->shown_ns + usual_ns, frame->shown_ns);
	struct stall stall;

	if (is_blamed(frame, application))
		return frame->stall;
	if (!usual_ns || lost_ns < MAX(period_ns + period_ns / 2, usual_ns / 2))
		return (struct stall){};
	stall = find_late_fence(model, application, frame->committer, lost_ns);
	if (stall.fence || frame->missed || frame->stall.activity)
		return stall;
	stall = find_stall(model, frame->committer, application, lost_ns);
	if (!stall_is_seen(&stall) && MAX(lost_ns, usual_ns) > model->limits->idle_ns)
		return (struct stall){};
	return stall;
}

static void count_interval(struct fence_model *model, struct application *application,
			   const struct frame *frame, struct application_counts *counts)
{
	uint64_t interval_ns = elapsed(application->shown_ns, frame->shown_ns);
	uint64_t period_ns = frame->period_ns ?: COMMON_PERIOD_NS;
	uint64_t usual_ns = steady_interval_ns(application, period_ns);
	struct stall stall = judge(model, application, frame, usual_ns, period_ns);
	uint64_t screen_lost_ns = frame->missed ? frame->missed * period_ns : frame->stall.asked_ns;

	if (stall.activity) {
		counts->stalls++;
		counts->seen_stalls += stall_is_seen(&stall);
		counts->stalled_ns += elapsed(usual_ns ?: period_ns, interval_ns);
	}
	if (stall.activity && !frame->missed &&
	    (!stall.fence || stall.fence != model->applications.blamed_fence))
		frames_keep_stall(model, frame, application, &stall, usual_ns);
	if (!stall.activity &&
	    interval_ns > (usual_ns ?: period_ns) + screen_lost_ns + model->limits->idle_ns) {
		application->intervals_ns.added = 0;
		return;
	}
	history_add(&application->intervals_ns, interval_ns);
	histogram_add(&application->frame_times, interval_ns);
}

static void add_span(struct fence_model *model, const struct application *application,
		     const struct frame *frame)
{
	const struct handover *handover = &application->next;
	struct span *span =
		model_span(model, SPAN_APPLICATION_FRAME,
			   (struct interval){ handover->ns, frame->shown_ns }, (struct actor){});

	span->pid = application->pid;
	span->process = model_name(model, application->name);
	span->track = crtc_track(model, &frame->crtc);
	span->device = model_name(model, frame->crtc.device);
	span->values[0] = frame->seq;
	if (application->followed)
		span->values[1] = elapsed(application->shown_ns, frame->shown_ns);
	span->flags = handover->inferred ? SPAN_INFERRED : 0;
}

static void show(struct fence_model *model, struct application *application,
		 const struct frame *frame)
{
	struct application_counts *counts = rolling_at(&application->counts, frame->shown_ns);

	counts->frames++;
	counts->inferred_frames += application->next.inferred;
	application->next.thread->frames++;
	if (application->followed)
		count_interval(model, application, frame, counts);
	add_span(model, application, frame);
	application->first_shown_ns = application->first_shown_ns ?: frame->shown_ns;
	application->shown_ns = frame->shown_ns;
	application->spacing_ns =
		application->followed ? elapsed(application->last.ns, application->next.ns) : 0;
	application->last = application->next;
	application->followed = true;
}

void applications_show(struct fence_model *model, const struct frame *frame)
{
	struct application *application;

	if (frame->lateness == LATE_HELD)
		model->applications.blamed_fence = frame->fence.fence;
	TABLE_FOR_EACH(model->applications.table, application) {
		if (application->next.ns && application->is_client)
			show(model, application, frame);
		application->next = (struct handover){};
	}
}

/* It may have closed its window to compute, so it is called frozen only while it is watched. */
struct stall application_find_freeze(const struct fence_model *model,
				     const struct application *application)
{
	uint64_t silent_ns = elapsed(application->last.ns, model->now_ns);
	struct stall stall;

	if (!application->followed || silent_ns < FREEZE_NS || silent_ns > ACTIVITY_LINGER_NS ||
	    !steady_interval_ns(application, COMMON_PERIOD_NS))
		return (struct stall){};
	stall = stall_of(model, actor_in(application, application->last.thread->tid),
			 (struct interval){ application->last.ns, model->now_ns });
	return stall.awake_ns >= silent_ns / 10 * 9 ? stall : (struct stall){};
}
