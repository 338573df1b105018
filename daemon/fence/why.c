/* why.c: finds the frame or fence that a user asks about. */
#include "fence/why.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>

#include "fence/state.h"

static bool parse_fence(const char *text, uint64_t *id)
{
	uint64_t context;
	char *end;

	context = strtoull(text, &end, 10);
	if (!isdigit((unsigned char)text[0]) || end[0] != ':' || !isdigit((unsigned char)end[1]))
		return false;
	*id = fence_id(context, strtoull(end + 1, &end, 10));
	return !*end;
}

static int answer_for_fence(const struct fence_model *model, struct call *call, const char *text,
			    struct explanation *out)
{
	const struct fence *fence;
	uint64_t id;

	if (!parse_fence(text, &id))
		return call_fail(call, -EINVAL,
				 "\"%s\" is no fence: write CONTEXT:SEQNO, as in 412:77", text);
	fence = graph_find(model, id);
	if (!fence)
		return call_fail(call, -ENOENT, "fence %s is not among the %zu that are remembered",
				 text, table_count(model->fences));
	explain_fence(model, fence, out);
	return CALL_DONE;
}

static bool matches(const struct why_request *asked, const char *device, uint64_t crtc,
		    uint64_t seq)
{
	return (asked->frame == UNKNOWN || asked->frame == seq) &&
	       (asked->crtc == UNKNOWN || asked->crtc == crtc) &&
	       (!asked->device[0] || strcmp(asked->device, device) == 0);
}

static bool concerns(const struct explanation *trouble, const char *process)
{
	char *end;
	uint64_t pid = strtoull(process, &end, 10);

	if (!process[0] || !strcmp(trouble->application, process))
		return true;
	for (size_t i = 0; i < trouble->path.count; i++)
		if (*end ? !strcmp(trouble->steps[i].owner.process, process) :
			   trouble->steps[i].owner.pid == pid)
			return true;
	return false;
}

/* The last of @kept that was asked for, if it is later than @found. */
static const struct explanation *find_last(const struct explanation *kept, size_t count,
					   const struct why_request *asked,
					   const struct explanation *found)
{
	for (const struct explanation *one = kept; one < kept + count; one++)
		if ((!found || one->end_ns > found->end_ns) && concerns(one, asked->process) &&
		    matches(asked, one->device, one->crtc, one->vblank_seq))
			found = one;
	return found;
}

static const struct explanation *find_trouble(const struct fence_model *model,
					      const struct why_request *asked)
{
	const struct explanation *found =
		find_last(model->late, MIN(model->late_count, LATE_FRAME_LIMIT), asked, NULL);

	found = find_last(model->worst, MIN(model->late_count, WORST_FRAME_LIMIT), asked, found);
	return find_last(model->stalls, MIN(model->stall_count, STALL_LIMIT), asked, found);
}

static const struct frame *find_frame(const struct fence_model *model,
				      const struct why_request *asked)
{
	for (uint64_t age = 1; age <= MIN(model->frame_count, FRAME_LIMIT); age++) {
		const struct frame *frame =
			&model->frames[(model->frame_count - age) % FRAME_LIMIT];

		if (matches(asked, frame->crtc.device, frame->crtc.index, frame->seq))
			return frame;
	}
	return NULL;
}

static int say_why_not(const struct fence_model *model, struct call *call,
		       const struct why_request *asked)
{
	const struct frame *frame = find_frame(model, asked);
	bool filtered = asked->crtc != UNKNOWN || asked->device[0];

	if (!fence_model_sees(model, SOURCE_FLIPS))
		return call_fail(
			call, -ENOENT,
			"flips cannot be seen here, so no frame can be judged: see status, "
			"or ask about a fence as CONTEXT:SEQNO");
	if (asked->process[0])
		return call_fail(call, -ENOENT,
				 "\"%s\" had no part in a recent late frame or stall: snapshot "
				 "--fences lists the applications",
				 asked->process);
	if (asked->frame != UNKNOWN)
		return call_fail(call, -ENOENT,
				 "no frame was shown at vblank %llu, among the last %d frames and "
				 "%d late ones: snapshot lists the late ones",
				 (unsigned long long)asked->frame, FRAME_LIMIT, LATE_FRAME_LIMIT);
	if (!frame)
		return call_fail(call, -ENOENT, "no frame has been shown%s",
				 filtered ? " there" : "");
	if (frame->lateness == LATE_UNKNOWN)
		return call_fail(call, -ENOENT,
				 "frames are shown, but at no known fixed refresh rate, "
				 "so none can be called late");
	return call_fail(call, -ENOENT, "no frame%s has been late", filtered ? " there" : "");
}

static const struct fence *first_stuck(const struct fence_model *model)
{
	const struct fence *fence = model->watched.stuck ? model->watched.oldest : NULL;

	while (fence && !(fence->flags & FENCE_STUCK))
		fence = fence->newer;
	return fence;
}

/* A flip that is stuck on a fence is explained by that fence, which is stuck too. */
static bool explain_hang(const struct fence_model *model, const struct why_request *asked,
			 struct explanation *out)
{
	struct freeze freeze = freezes_find_current(model);
	bool any_screen = asked->crtc == UNKNOWN && !asked->device[0];
	const struct crtc *crtc;

	if (any_screen && first_stuck(model)) {
		explain_fence(model, first_stuck(model), out);
		if (concerns(out, asked->process))
			return true;
	}
	TABLE_FOR_EACH(model->crtcs, crtc) {
		if (!crtc->commit_count || !crtc->commits[0].stuck)
			continue;
		explain_stuck_flip(model, crtc, out);
		if (find_last(out, 1, asked, NULL))
			return true;
	}
	if (!freeze.stall.activity)
		return false;
	explain_freeze(model, &freeze, out);
	return find_last(out, 1, asked, NULL);
}

/* Its error may have come after it was explained. */
static void explain_worst_job(const struct fence_model *model, struct explanation *out)
{
	const struct fence *job = graph_find(model, model->worst_job_id);
	size_t length;

	explanation_copy(out, &model->worst_job);
	if (job && job->ended_ns == out->end_ns && strcmp(outcome_name(job), out->kind) != 0)
		explain_fence(model, job, out);
	length = strlen(out->verdict);
	snprintf(out->verdict + length, sizeof(out->verdict) - length,
		 " No job took longer, and no frame is seen.");
}

int why_answer(const struct fence_model *model, struct call *call, struct explanation *out)
{
	const struct why_request *asked = call->parameters;
	const struct explanation *trouble = find_trouble(model, asked);
	const struct frame *frame = asked->frame != UNKNOWN ? find_frame(model, asked) : NULL;
	bool plain = asked->frame == UNKNOWN && asked->crtc == UNKNOWN && !asked->device[0] &&
		     !asked->process[0];

	if (asked->fence[0] && !plain)
		return call_fail(call, -EINVAL, "ask about a frame or about a fence, not both");
	if (asked->fence[0])
		return answer_for_fence(model, call, asked->fence, out);
	if (asked->frame == UNKNOWN && explain_hang(model, asked, out))
		return CALL_DONE;
	if (trouble)
		explanation_copy(out, trouble);
	else if (frame && !asked->process[0])
		explain_frame(model, frame, out);
	else if (plain && !model->frame_count && model->worst_job_id)
		explain_worst_job(model, out);
	else
		return say_why_not(model, call, asked);
	return CALL_DONE;
}
