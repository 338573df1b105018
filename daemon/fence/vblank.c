/* vblank.c: when each CRTC's vblanks come. */
#include <string.h>

#include "common/text.h"
#include "fence/state.h"

/* Beyond this many, errors in the period add up. */
#define EXTRAPOLATED_VBLANKS 64
/* How far the two clocks may drift from one vblank to the next; more is a suspend. */
#define DRIFT_NS 20000
#define CLOCK_STEP_NS 500000000

uint64_t history_median(const struct history *history)
{
	unsigned int count = history_count(history);
	uint64_t sorted[HISTORY] = { 0 };

	for (unsigned int i = 0; i < count; i++) {
		unsigned int at = i;

		for (; at && sorted[at - 1] > history->values[i]; at--)
			sorted[at] = sorted[at - 1];
		sorted[at] = history->values[i];
	}
	return count ? sorted[(count - 1) / 2] : 0;
}

struct crtc *crtc_get(struct fence_model *model, const char *device, uint64_t index)
{
	struct crtc_key key = { .index = index };
	struct crtc *crtc;
	bool added;

	TEXT_SET(key.device, device);
	crtc = table_get(model->crtcs, &key, &added);
	if (added)
		rolling_init(&crtc->counts, crtc->rows, sizeof(struct crtc_counts), 0);
	return crtc;
}

/* Where no commit says so, periods that keep changing tell of variable refresh. */
bool crtc_is_variable(const struct crtc *crtc)
{
	unsigned int count = history_count(&crtc->periods), odd = 0;
	uint64_t usual_ns = history_median(&crtc->periods);

	if (crtc->no_fixed_period || crtc->mode_period_ns)
		return crtc->no_fixed_period;
	for (unsigned int i = 0; i < count; i++) {
		uint64_t period_ns = crtc->periods.values[i];

		odd += MAX(period_ns, usual_ns) - MIN(period_ns, usual_ns) > usual_ns / 10;
	}
	return odd >= 3;
}

uint64_t crtc_period_ns(const struct crtc *crtc)
{
	if (crtc_is_variable(crtc))
		return 0;
	return crtc->mode_period_ns ?: history_median(&crtc->periods);
}

/* A flip's delivery may come before the event of its own vblank. */
uint64_t crtc_vblank_ns(const struct crtc *crtc, uint32_t seq, uint64_t heard_ns)
{
	int32_t ahead = seq_distance(crtc->vblank_seq, seq);
	uint64_t period_ns = crtc_period_ns(crtc);
	uint64_t time_ns = crtc->vblank_ns + ahead * period_ns;

	if (!crtc->vblank_ns || ahead < 0 || ahead > EXTRAPOLATED_VBLANKS || time_ns > heard_ns ||
	    heard_ns - time_ns > period_ns)
		return heard_ns;
	return time_ns;
}

/*
 * The driver's stamp is exact but on CLOCK_MONOTONIC, and a capture does not say
 * how its own clock differs. The least delay from stamp to event is that offset.
 */
static uint64_t to_trace_clock(struct crtc *crtc, uint64_t stamp_ns, uint64_t heard_ns)
{
	int64_t offset_ns = (int64_t)(heard_ns - stamp_ns);
	uint64_t extra_ns = (uint64_t)offset_ns - (uint64_t)crtc->clock_offset_ns;

	if (crtc->vblank_ns && extra_ns > DRIFT_NS && extra_ns < CLOCK_STEP_NS)
		offset_ns = (int64_t)((uint64_t)crtc->clock_offset_ns + DRIFT_NS);
	crtc->clock_offset_ns = offset_ns;
	return stamp_ns + offset_ns;
}

static uint64_t last_active_ns(const struct crtc *crtc)
{
	return MAX(crtc->vblank_ns,
		   crtc->commit_count ? crtc->commits[crtc->commit_count - 1].begin_ns : 0);
}

struct crtc *crtc_of_delivery(struct fence_model *model, const struct fact *fact)
{
	struct crtc *crtc, *found = NULL;

	if (!fence_model_sees(model, SOURCE_EXACT_FLIPS))
		return crtc_get(model, NULL, fact->crtc);
	TABLE_FOR_EACH(model->crtcs, crtc)
		if (crtc->key.index == fact->crtc &&
		    (!found || last_active_ns(crtc) > last_active_ns(found)))
			found = crtc;
	/* Live, its next vblank will name its device. */
	if (found || fence_model_sees(model, SOURCE_SAFE_FLIPS))
		return found;
	return crtc_get(model, NULL, fact->crtc);
}

void vblank_on_screen(struct fence_model *model, const struct fact *fact)
{
	struct crtc *crtc = crtc_get(model, fact->device, fact->crtc);

	TEXT_SET(crtc->screen.connector, fact->reason);
	crtc->screen.width = fence_context(fact->fence);
	crtc->screen.height = fence_seqno(fact->fence);
	crtc->screen.period_ns = fact->period_ns;
}

void vblank_on_device(struct fence_model *model, const struct fact *fact)
{
	model->cpus[fact->cpu].vblank_device = model_name(model, fact->device);
}

void vblank_on_vblank(struct fence_model *model, const struct fact *fact)
{
	uint32_t *device = &model->cpus[fact->cpu].vblank_device;
	struct crtc *crtc = crtc_get(model, model_text(model, *device), fact->crtc);
	uint64_t stamp_ns = fact->value && fact->value != UNKNOWN ? fact->value : fact->time_ns;
	int32_t passed = seq_distance(crtc->vblank_seq, fact->seq);

	*device = 0;
	((struct crtc_counts *)rolling_at(&crtc->counts, fact->time_ns))->vblanks++;
	if (crtc->vblank_ns && passed > 0 && passed <= HISTORY && stamp_ns > crtc->stamp_ns)
		history_add(&crtc->periods, (stamp_ns - crtc->stamp_ns) / passed);
	crtc->vblank_ns = to_trace_clock(crtc, stamp_ns, fact->time_ns);
	crtc->vblank_seq = fact->seq;
	crtc->stamp_ns = stamp_ns;
}

static void remove_request(struct crtc *crtc, unsigned int index)
{
	crtc->request_count--;
	memmove(&crtc->requests[index], &crtc->requests[index + 1],
		(crtc->request_count - index) * sizeof(crtc->requests[0]));
}

void vblank_on_request(struct fence_model *model, const struct fact *fact)
{
	struct crtc *crtc = crtc_of_delivery(model, fact);

	if (!crtc || crtc->hooked)
		return;
	if (crtc->request_count == VBLANK_REQUESTS)
		remove_request(crtc, 0);
	crtc->requests[crtc->request_count++] = (struct vblank_request){ fact->handle, fact->seq };
}

bool crtc_answer_request(struct crtc *crtc, const struct fact *fact)
{
	for (unsigned int i = 0; i < crtc->request_count; i++) {
		if (crtc->requests[i].file == fact->handle &&
		    seq_distance(crtc->requests[i].seq, fact->seq) >= 0) {
			remove_request(crtc, i);
			return true;
		}
	}
	return false;
}
