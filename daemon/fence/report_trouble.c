/* report_trouble.c: lists the late frames, and what is stuck. */
#include "common/text.h"
#include "fence/report.h"

static struct late_report late_report(const struct explanation *late)
{
	return (struct late_report){
		.whole = late,
		.device = late->device,
		.kind = late->kind,
		.crtc = late->crtc,
		.vblank_seq = late->vblank_seq,
		.missed_vblanks = late->missed_vblanks,
		.shown_ns = late->shown_ns,
		.late_ns = late->late_ns,
		.connector = late->connector,
		.application = late->application,
		.activity = late->activity,
		.cause = &late->cause,
		.inferred = late->inferred,
		.incomplete = late->incomplete,
	};
}

static int by_missed(const void *left, const void *right)
{
	const struct late_report *a = left, *b = right;

	return (a->missed_vblanks < b->missed_vblanks) - (a->missed_vblanks > b->missed_vblanks) ?:
		       (a->shown_ns > b->shown_ns) - (a->shown_ns < b->shown_ns);
}

static void list_late_frames(struct fence_report *report, const struct fence_model *model,
			     size_t most)
{
	size_t count = MIN(model->late_count, most);

	for (size_t i = 0; i < count; i++)
		report->late_rows[i] = late_report(
			&model->late[(model->late_count - count + i) % LATE_FRAME_LIMIT]);
	report->late_frames = (struct field_list){ report->late_rows, count };

	count = MIN(model->stall_count, MIN(most / 2, STALL_LIMIT));
	for (size_t i = 0; i < count; i++)
		report->stall_rows[i] =
			late_report(&model->stalls[(model->stall_count - count + i) % STALL_LIMIT]);
	report->stalls = (struct field_list){ report->stall_rows, count };

	count = MIN(model->late_count, WORST_FRAME_LIMIT);
	for (size_t i = 0; i < count; i++)
		report->worst_rows[i] = late_report(&model->worst[i]);
	qsort(report->worst_rows, count, sizeof(report->worst_rows[0]), by_missed);
	report->worst_frames = (struct field_list){ report->worst_rows, count };
}

static void set_root(struct stuck_report *out, const struct fence_model *model,
		     const struct fence *fence)
{
	struct root root = stuck_root(model, fence);

	out->root = owner_of_fence(model, root.fence);
	out->cycle = root.cycle;
}

static void describe_fence(struct stuck_report *out, const struct fence_model *model,
			   const struct fence *fence)
{
	size_t count = 0;

	out->kind = fence->flags & FENCE_JOB ? "job" : "fence";
	out->owner = owner_of_fence(model, fence);
	out->crtc = UNKNOWN;
	out->in_doubt = !stuck_is_sure(model, fence);
	out->pending_ns = elapsed(fence->watched_ns, model->now_ns);
	set_root(out, model, fence);
	for (unsigned int slot = 0; slot < WAIT_SLOTS; slot++) {
		const struct wait *wait = waits_at(model, fence, slot);

		if (wait)
			out->waiter_rows[count++] = (struct waiter_report){
				owner_of_actor(model, wait->actor),
				wait_kind_name(wait->kind),
				elapsed(wait->begin_ns, model->now_ns),
			};
	}
	out->waiters = (struct field_list){ out->waiter_rows, count };
}

static void describe_flip(struct stuck_report *out, const struct fence_model *model,
			  const struct crtc *crtc)
{
	const struct commit *commit = &crtc->commits[0];

	*out = (struct stuck_report){
		.kind = "flip",
		.owner = owner_of_actor(model, commit->actor),
		.crtc = crtc->key.index,
		.in_doubt = commit->doubted,
		.pending_ns = elapsed(commit->begin_ns, model->now_ns),
		.root = owner_of_actor(model, (struct actor){}),
	};
	TEXT_SET(out->owner.device, crtc->key.device);
	for (unsigned int i = 0; i < commit->fence_count; i++) {
		const struct fence *fence = graph_find(model, commit->fences[i].fence);

		if (fence && fence->watched_ns)
			set_root(out, model, fence);
	}
}

static void list_stuck(struct fence_report *report, const struct fence_model *model)
{
	const struct fence *fence = model->watched.oldest;
	const struct crtc *crtc;
	size_t count = 0, fences = 0;

	TABLE_FOR_EACH(model->crtcs, crtc)
		if (crtc->commit_count && crtc->commits[0].stuck && count < REPORTED_STUCK / 2)
			describe_flip(&report->stuck_rows[count++], model, crtc);
	for (; fence && fences < model->watched.stuck && count < REPORTED_STUCK;
	     fence = fence->newer) {
		if (fence->flags & FENCE_STUCK) {
			describe_fence(&report->stuck_rows[count++], model, fence);
			fences++;
		}
	}
	report->stuck = (struct field_list){ report->stuck_rows, count };
}

void fence_report_trouble(struct fence_report *report, const struct fence_model *model, bool detail)
{
	list_late_frames(report, model, detail ? LATE_FRAME_LIMIT : REPORTED_LATE_FRAMES);
	list_stuck(report, model);
}
