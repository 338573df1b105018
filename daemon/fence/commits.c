/* commits.c: the commits that are on their way to each CRTC. */
#include <string.h>

#include "fence/state.h"

/* Training a link, as through a dock, takes seconds. */
#define MODESET_FACTOR 5

void commit_add_fence(struct commit *commit, struct edge edge)
{
	for (unsigned int i = 0; i < commit->fence_count; i++)
		if (commit->fences[i].fence == edge.fence)
			return;
	if (commit->fence_count < IN_FENCE_LIMIT)
		commit->fences[commit->fence_count++] = edge;
}

static struct span *add_stuck_span(struct fence_model *model, const struct crtc *crtc,
				   const struct commit *commit, uint64_t time_ns, const char *label)
{
	struct span *span = model_span(
		model, SPAN_STUCK, (struct interval){ commit->begin_ns, time_ns }, commit->actor);

	span->track = crtc_track(model, &crtc->key);
	span->device = model_name(model, crtc->key.device);
	span->label = model_name(model, label);
	return span;
}

static void announce(struct fence_model *model, const struct crtc *crtc, struct commit *commit,
		     uint64_t time_ns)
{
	commit->stuck = true;
	add_stuck_span(model, crtc, commit, time_ns, "no flip")->flags = SPAN_TROUBLE;
	model_totals(model, time_ns)->stuck_episodes++;
}

static void remove_commit(struct fence_model *model, struct crtc *crtc, unsigned int index,
			  const char *label)
{
	if (crtc->commits[index].stuck)
		add_stuck_span(model, crtc, &crtc->commits[index], model->now_ns, label);
	crtc->commit_count--;
	memmove(&crtc->commits[index], &crtc->commits[index + 1],
		(crtc->commit_count - index) * sizeof(crtc->commits[0]));
}

static struct commit *add_commit(struct fence_model *model, struct crtc *crtc,
				 const struct fact *fact)
{
	struct commit *commit;

	/* The kernel takes no commit before the one ahead of it is in the hardware. */
	while (crtc->commit_count && !crtc->commits[0].stuck &&
	       (crtc->commits[0].doubted || crtc->commits[0].flags & FACT_BLANK))
		remove_commit(model, crtc, 0, "cleared");
	if (crtc->commit_count == COMMITS_IN_FLIGHT)
		remove_commit(model, crtc, 0, "lost track");
	commit = &crtc->commits[crtc->commit_count++];
	*commit = (struct commit){
		.begin_ns = fact->time_ns,
		.actor = actor_of(model, fact),
		.flags = fact->flags,
	};
	((struct crtc_counts *)rolling_at(&crtc->counts, fact->time_ns))->commits++;
	return commit;
}

void commits_on_tried(struct fence_model *model, const struct fact *fact)
{
	if (fence_model_sees(model, SOURCE_EXACT_FLIPS))
		return;
	thread_of(model, fact)->commit_ns = fact->time_ns;
	for (unsigned int index = 0; index < CRTC_LIMIT; index++)
		if (fact->value >> index & 1)
			add_commit(model, crtc_get(model, NULL, index), fact);
}

void commits_add_used_fence(struct fence_model *model, uint32_t tid, uint64_t time_ns,
			    struct edge edge)
{
	struct crtc *crtc;

	TABLE_FOR_EACH(model->crtcs, crtc)
		for (unsigned int i = 0; i < crtc->commit_count; i++)
			if (crtc->commits[i].actor.tid == tid &&
			    crtc->commits[i].begin_ns == time_ns)
				commit_add_fence(&crtc->commits[i], edge);
}

/* A blocking commit has waited for its fences, and let go of them, before it is seen. */
void commits_on_commit(struct fence_model *model, const struct fact *fact)
{
	struct commit *commit = add_commit(model, crtc_get(model, fact->device, fact->crtc), fact);
	const struct wait *wait;

	commit->number = fact->handle;
	commit->begin_ns = MAX(elapsed(fact->value, fact->time_ns), 1);
	for (unsigned int age = 0; (wait = waits_recent(&model->waits, age, commit->begin_ns));
	     age++)
		if (wait->actor.tid == fact->tid && wait->kind == WAIT_CPU)
			commit_add_fence(commit, (struct edge){ .fence = wait->fence });
}

void commits_on_in_fence(struct fence_model *model, const struct fact *fact)
{
	struct crtc *crtc = crtc_get(model, fact->device, fact->crtc);
	struct commit *commit = &crtc->commits[MAX(crtc->commit_count, 1) - 1];

	if (!crtc->commit_count || commit->number != fact->handle)
		return;
	commit_add_fence(commit, (struct edge){ .fence = fact->fence });
	if (!fact->value)
		waits_begin(model, graph_get(model, fact->fence), WAIT_COMMIT, commit->actor,
			    fact->time_ns);
}

void commits_on_failed(struct fence_model *model, const struct fact *fact)
{
	struct crtc *crtc;

	TABLE_FOR_EACH(model->crtcs, crtc)
		for (unsigned int i = crtc->commit_count; i--;)
			if (crtc->commits[i].number == fact->handle)
				remove_commit(model, crtc, i, "given up");
}

/* No frame was shown, but what was ahead of it is over too. */
void commits_on_done(struct fence_model *model, const struct fact *fact)
{
	struct crtc *crtc;

	TABLE_FOR_EACH(model->crtcs, crtc) {
		unsigned int count = crtc->commit_count;

		while (count && crtc->commits[count - 1].number != fact->handle)
			count--;
		if (count)
			crtc->shown_ns = 0;
		while (count--)
			remove_commit(model, crtc, 0, "cleared");
	}
}

/* NEVER for one that may have failed or is known to be over, and for a screen going off. */
static uint64_t due_ns(const struct fence_model *model, const struct commit *commit)
{
	if (!commit->number || commit->delivered || commit->flags & FACT_BLANK)
		return NEVER;
	return commit->begin_ns +
	       model->limits->stuck_ns * (commit->flags & FACT_MODESET ? MODESET_FACTOR : 1);
}

/* A commit with no number may have failed, so the flip is taken to be the last one's. */
bool commits_take(struct fence_model *model, struct crtc *crtc, const struct fact *flip,
		  struct commit *commit)
{
	unsigned int count = crtc->commit_count;
	struct commit *found;

	while (count && flip->kind == FACT_FLIP && crtc->commits[count - 1].number != flip->handle)
		count--;
	if (!count)
		return false;
	found = &crtc->commits[count - 1];
	found->delivered = false;
	if (!found->stuck && flip->time_ns >= due_ns(model, found))
		announce(model, crtc, found, due_ns(model, found));
	*commit = *found;
	while (count--)
		remove_commit(model, crtc, 0, "cleared");
	return true;
}

void commits_drop_before(struct fence_model *model, uint64_t time_ns)
{
	struct crtc *crtc;

	TABLE_FOR_EACH(model->crtcs, crtc)
		while (crtc->commit_count && crtc->commits[0].begin_ns < time_ns)
			remove_commit(model, crtc, 0, "lost track");
}

/*
 * Until a device has shown a flip, the hook may be silent there; a pending fence is proof,
 * and so is the search at a start.
 */
static bool would_see_flip(const struct fence_model *model, const struct crtc *crtc,
			   const struct commit *commit)
{
	const struct crtc *other;

	if (commit->flags & FACT_FOUND)
		return true;
	TABLE_FOR_EACH(model->crtcs, other)
		if ((other->hooked || other->hook_silent) &&
		    strcmp(other->key.device, crtc->key.device) == 0)
			return true;
	for (unsigned int i = 0; i < commit->fence_count; i++) {
		const struct fence *fence = graph_find(model, commit->fences[i].fence);

		if (fence && fence->watched_ns)
			return true;
	}
	return false;
}

/* The one that is stuck comes first, for the reports. */
static uint64_t judge_crtc(struct fence_model *model, struct crtc *crtc, uint64_t time_ns)
{
	for (unsigned int i = 0; i < crtc->commit_count; i++) {
		struct commit *commit = &crtc->commits[i];

		if (commit->doubted || due_ns(model, commit) == NEVER)
			continue;
		if (due_ns(model, commit) > time_ns)
			return due_ns(model, commit);
		if (commit->stuck)
			break;
		if (!would_see_flip(model, crtc, commit)) {
			commit->doubted = true;
			break;
		}
		announce(model, crtc, commit, time_ns);
		while (i--)
			remove_commit(model, crtc, 0, "lost track");
		break;
	}
	return NEVER;
}

uint64_t commits_judge(struct fence_model *model, uint64_t time_ns)
{
	uint64_t next_ns = NEVER;
	struct crtc *crtc;

	TABLE_FOR_EACH(model->crtcs, crtc) {
		uint64_t crtc_ns = judge_crtc(model, crtc, time_ns);

		next_ns = MIN(next_ns, crtc_ns);
	}
	return next_ns;
}

void commits_doubt_all(struct fence_model *model, uint64_t whole_ns)
{
	struct crtc *crtc;

	commits_judge(model, whole_ns);
	TABLE_FOR_EACH(model->crtcs, crtc) {
		for (unsigned int i = crtc->commit_count; i--;) {
			crtc->commits[i].doubted = true;
			if (due_ns(model, &crtc->commits[i]) == NEVER)
				remove_commit(model, crtc, i, "lost track");
		}
	}
}

void commits_give_up(struct fence_model *model, uint64_t time_ns)
{
	struct crtc *crtc;

	TABLE_FOR_EACH(model->crtcs, crtc)
		while (crtc->commit_count && crtc->commits[0].doubted && !crtc->commits[0].stuck &&
		       crtc->commits[0].begin_ns < time_ns)
			remove_commit(model, crtc, 0, "lost track");
}

struct stuck_counts commits_count_stuck(const struct fence_model *model)
{
	struct stuck_counts counts = { 0 };
	const struct crtc *crtc;

	TABLE_FOR_EACH(model->crtcs, crtc) {
		const struct commit *commit = &crtc->commits[0];

		if (!crtc->commit_count)
			continue;
		counts.hung += commit->stuck && !commit->doubted;
		counts.were_stuck += commit->stuck && commit->doubted;
		counts.in_doubt += commit->doubted && due_ns(model, commit) <= model->now_ns;
		counts.in_doubt += commit->flags & FACT_FOUND && !commit->stuck &&
				   !commit->doubted && due_ns(model, commit) != NEVER;
	}
	return counts;
}
