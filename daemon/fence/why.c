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

static const struct explanation *find_late(const struct fence_model *model,
					   const struct why_request *asked)
{
	const struct explanation *late;

	for (uint64_t age = 1; age <= MIN(model->late_count, LATE_FRAME_LIMIT); age++) {
		late = &model->late[(model->late_count - age) % LATE_FRAME_LIMIT];
		if (matches(asked, late->device, late->crtc, late->vblank_seq))
			return late;
	}
	for (late = model->worst; late < model->worst + WORST_FRAME_LIMIT; late++)
		if (late->missed_vblanks &&
		    matches(asked, late->device, late->crtc, late->vblank_seq))
			return late;
	return NULL;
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

/* With no late frame to tell of, what is stuck now is the trouble. */
static const struct fence *first_stuck(const struct fence_model *model)
{
	const struct fence *fence = model->watched.stuck ? model->watched.oldest : NULL;

	while (fence && !(fence->flags & FENCE_STUCK))
		fence = fence->newer;
	return fence;
}

int why_answer(const struct fence_model *model, struct call *call, struct explanation *out)
{
	const struct why_request *asked = call->parameters;
	const struct explanation *late = find_late(model, asked);
	const struct frame *frame = asked->frame != UNKNOWN ? find_frame(model, asked) : NULL;
	bool plain = asked->frame == UNKNOWN && asked->crtc == UNKNOWN && !asked->device[0];

	if (asked->fence[0] && !plain)
		return call_fail(call, -EINVAL, "ask about a frame or about a fence, not both");
	if (asked->fence[0])
		return answer_for_fence(model, call, asked->fence, out);
	if (late)
		explanation_copy(out, late);
	else if (frame)
		explain_frame(model, frame, out);
	else if (plain && first_stuck(model))
		explain_fence(model, first_stuck(model), out);
	else
		return say_why_not(model, call, asked);
	return CALL_DONE;
}
