#include "fence/freezes.h"

#include "fence/state.h"

#define RECENT_NS (10 * NS_PER_S)
/* A compositor's first frames wait for the disk and for shaders. */
#define STARTING_FRAMES 8
/* After a freeze, a compositor's screens all move again within this. */
#define TOGETHER_NS (50 * NS_PER_MS)

/* A compositor that is busy with another screen is not frozen on this one. */
static uint64_t last_sign_of_life_ns(const struct fence_model *model, const struct crtc *crtc,
				     uint64_t until_ns)
{
	uint64_t last_ns = crtc->drawn_ns;
	const struct crtc *other;

	TABLE_FOR_EACH(model->crtcs, other)
		if (other != crtc && other->compositor.tgid == crtc->compositor.tgid)
			last_ns = MAX(last_ns, other->rest.to_ns + TOGETHER_NS > until_ns ?
						       other->rest.from_ns :
						       other->drawn_ns);
	return last_ns;
}

struct stall freezes_find(const struct fence_model *model, const struct crtc *crtc,
			  uint64_t until_ns)
{
	struct interval when = { last_sign_of_life_ns(model, crtc, until_ns), until_ns };
	struct stall stall;

	if (crtc->compositor_frames < STARTING_FRAMES ||
	    elapsed(when.from_ns, until_ns) < model->limits->idle_ns)
		return (struct stall){};
	stall = stall_since_sleep(model, crtc->compositor, when);
	return stall_fills(&stall) && stall.awake_ns >= model->limits->idle_ns ? stall :
										 (struct stall){};
}

void freezes_note(struct fence_model *model, uint64_t length_ns, uint64_t end_ns)
{
	if (length_ns < FREEZE_NS)
		return;
	model->freezes[model->freeze_count++ % RECENT_FREEZES] =
		(struct interval){ elapsed(length_ns, end_ns), end_ns };
	model_totals(model, end_ns)->freezes++;
}

/* Only if the screen was moving: nobody misses a compositor that is stopped over a still one. */
static struct stall find_on_screen(const struct fence_model *model, const struct crtc *crtc)
{
	uint64_t still_ns = elapsed(crtc->drawn_ns, model->now_ns);
	struct stall stall;

	if (!crtc->shown_ns || still_ns < FREEZE_NS)
		return (struct stall){};
	stall = freezes_find(model, crtc, model->now_ns);
	if (!stall.activity || stall.asked_ns + model->limits->idle_ns < still_ns)
		return (struct stall){};
	activity_watch(model->activity, stall.actor.tid);
	return stall;
}

struct freeze freezes_find_current(const struct fence_model *model)
{
	const struct application *application;
	struct freeze freeze = {};
	const struct crtc *crtc;

	if (model->stopped_since_ns)
		return freeze;
	TABLE_FOR_EACH(model->crtcs, crtc) {
		struct stall stall = find_on_screen(model, crtc);

		if (stall.activity)
			return (struct freeze){ stall, crtc->drawn_ns, crtc };
	}
	TABLE_FOR_EACH(model->applications.table, application) {
		struct stall stall = application_find_freeze(model, application);

		if (stall.activity && stall.awake_ns > freeze.stall.awake_ns)
			freeze = (struct freeze){ stall, application->shown_ns, NULL, application };
	}
	return freeze;
}

uint64_t freezes_longest_ns(const struct fence_model *model, uint64_t now_ns)
{
	struct freeze current = freezes_find_current(model);
	uint64_t longest_ns = current.stall.activity ? elapsed(current.since_ns, model->now_ns) : 0;

	for (size_t i = 0; i < MIN(model->freeze_count, RECENT_FREEZES); i++)
		if (elapsed(model->freezes[i].to_ns, now_ns) <= RECENT_NS)
			longest_ns = MAX(longest_ns,
					 model->freezes[i].to_ns - model->freezes[i].from_ns);
	return longest_ns;
}
