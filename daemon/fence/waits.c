/* waits.c: pairs the start of each wait with its end. */
#include "fence/state.h"

#define OPEN_WAIT_LIMIT 2048

/* The wait's end will go unseen, so its fence would seem waited for until it signals. */
static void evict(void *owner, void *entry)
{
	const struct wait *wait = entry;
	struct fence *fence = graph_find(owner, wait->fence);

	if (!fence)
		return;
	fence->wait_slots &= ~(1U << wait->slot);
	if (!fence_is_awaited(fence))
		stuck_evict(owner, fence);
}

void waits_init(struct fence_model *model)
{
	model->waits.open =
		table_new(OPEN_WAIT_LIMIT, offsetof(struct wait, begin_ns), sizeof(struct wait));
	table_on_evict(model->waits.open, evict, model);
}

void waits_release(struct waits *waits)
{
	table_free(waits->open);
}

const char *wait_kind_name(enum wait_kind kind)
{
	static const char *const names[] = {
		[WAIT_CPU] = "wait",	    [WAIT_DRIVER] = "wait",   [WAIT_POLL] = "poll",
		[WAIT_SYNCOBJ] = "syncobj", [WAIT_COMMIT] = "commit",
	};

	return names[kind];
}

struct wait *waits_at(const struct fence_model *model, const struct fence *fence, unsigned int slot)
{
	uint64_t key[] = { fence->id, slot };

	return fence->wait_slots >> slot & 1 ? table_find(model->waits.open, key) : NULL;
}

struct wait *waits_recent(struct waits *waits, unsigned int age, uint64_t since_ns)
{
	struct wait *wait = &waits->recent[(waits->ended - 1 - age) % RECENT_WAITS];

	return age < MIN(waits->ended, RECENT_WAITS) && wait->end_ns >= since_ns ? wait : NULL;
}

static void take_out(struct fence_model *model, struct fence *fence, struct wait *wait)
{
	fence->wait_slots &= ~(1U << wait->slot);
	table_remove(model->waits.open, wait);
}

static bool is_callback(enum wait_kind kind)
{
	return kind >= WAIT_POLL;
}

/* A callback may be removed by another thread of the process that added it. */
static struct wait *find_own(const struct fence_model *model, const struct fence *fence,
			     enum wait_kind kind, struct actor actor)
{
	for (unsigned int slot = 0; fence->wait_slots >> slot; slot++) {
		struct wait *wait = waits_at(model, fence, slot);

		if (!wait || is_callback(wait->kind) != is_callback(kind))
			continue;
		if (!is_callback(kind) && wait->actor.tid == actor.tid)
			return wait;
		if (is_callback(kind) && wait->kind == kind && wait->actor.tgid == actor.tgid)
			return wait;
	}
	return NULL;
}

static struct wait *add_wait(struct fence_model *model, struct fence *fence)
{
	for (unsigned int slot = 0; slot < WAIT_SLOTS; slot++) {
		uint64_t key[] = { fence->id, slot };
		struct wait *wait;

		if (waits_at(model, fence, slot))
			continue;
		wait = table_get(model->waits.open, key, NULL);
		fence->wait_slots |= 1U << slot;
		return wait;
	}
	return NULL;
}

static bool is_same_process(struct actor one, struct actor other)
{
	return one.tid == other.tid || (one.tgid && one.tgid == other.tgid);
}

static struct wait *open_wait(struct fence_model *model, struct fence *fence, enum wait_kind kind,
			      struct actor actor, uint64_t time_ns)
{
	struct wait *wait = find_own(model, fence, kind, actor);

	if (is_callback(kind) && !fence_is_pending(fence))
		return NULL;
	/* GLib and Mutter poll one fence through several files, and wait once. */
	if (is_callback(kind) && wait && is_same_process(wait->actor, actor)) {
		wait->repeats += wait->repeats < UINT16_MAX;
		return wait;
	}
	if (wait && wait->kind != kind)
		return NULL;
	if (!wait || is_callback(kind))
		wait = add_wait(model, fence);
	if (!wait)
		return NULL;
	wait->kind = kind;
	wait->actor = actor;
	wait->begin_ns = time_ns;
	wait->doubted = false;
	fence->flags |= FENCE_LISTENED;
	return wait;
}

void waits_begin(struct fence_model *model, struct fence *fence, enum wait_kind kind,
		 struct actor actor, uint64_t time_ns)
{
	if (open_wait(model, fence, kind, actor, time_ns) && fence->id)
		stuck_watch(model, fence, time_ns);
}

void waits_adopt(struct fence_model *model, struct fence *fence, enum wait_kind kind,
		 struct actor actor, uint64_t begin_ns)
{
	struct wait *wait = open_wait(model, fence, kind, actor, begin_ns);

	if (wait)
		wait->doubted = true;
}

static void count_wait(struct fence_model *model, const struct fence *fence,
		       const struct wait *wait)
{
	uint64_t length_ns = elapsed(wait->begin_ns, wait->end_ns);
	struct totals *totals = model_totals(model, wait->end_ns);
	struct process *process = process_of(model, wait->actor);
	struct span *span = model_span(
		model, SPAN_WAIT, (struct interval){ wait->begin_ns, wait->end_ns }, wait->actor);

	span->cause = fence->id;
	span->track = fence->timeline_name;
	span->device = fence->device;
	span->label = model_name(model, wait_kind_name(wait->kind));
	totals->cpu_waits++;
	totals->cpu_wait_ns += length_ns;
	totals->max_cpu_wait_ns = MAX(totals->max_cpu_wait_ns, length_ns);
	if (process) {
		process->waits++;
		process->wait_ns += length_ns;
	}
}

static void end_wait(struct fence_model *model, struct fence *fence, struct wait *wait,
		     uint64_t time_ns)
{
	wait->end_ns = time_ns;
	if (wait->kind != WAIT_COMMIT && !wait->doubted) {
		count_wait(model, fence, wait);
		model->waits.recent[model->waits.ended++ % RECENT_WAITS] = *wait;
	}
	take_out(model, fence, wait);
}

void waits_end_callbacks(struct fence_model *model, struct fence *fence, uint64_t time_ns)
{
	for (unsigned int slot = 0; fence->wait_slots >> slot; slot++) {
		struct wait *wait = waits_at(model, fence, slot);

		if (wait && is_callback(wait->kind))
			end_wait(model, fence, wait, time_ns);
	}
}

void waits_forget(struct fence_model *model, struct fence *fence)
{
	for (unsigned int slot = 0; fence->wait_slots >> slot; slot++) {
		struct wait *wait = waits_at(model, fence, slot);

		if (wait)
			take_out(model, fence, wait);
	}
	fence->wait_slots = 0;
}

void waits_doubt_all(struct fence_model *model)
{
	for (size_t left = table_count(model->waits.open); left; left--) {
		struct wait *wait = table_oldest(model->waits.open);
		struct fence *fence = graph_find(model, wait->fence);

		wait->doubted = true;
		if (fence && fence->watched_ns)
			table_touch(model->waits.open, wait);
		else if (fence)
			take_out(model, fence, wait);
		else
			table_remove(model->waits.open, wait);
	}
}

void waits_on_begin(struct fence_model *model, const struct fact *fact)
{
	if (fact->value >= WAIT_COMMIT)
		return;
	model->source_events[SOURCE_POLLS] += is_callback(fact->value);
	model->sees_waits = true;
	waits_begin(model, graph_named(model, fact), fact->value, actor_of(model, fact),
		    fact->time_ns);
}

/*
 * A wait may end by a timeout. It also fires for a fence that signalled before
 * we came, so only one that we saw made, or were told of, is surely still pending.
 */
void waits_on_end(struct fence_model *model, const struct fact *fact)
{
	struct fence *fence = graph_get(model, fact->fence);
	struct wait *wait = find_own(model, fence, fact->value, actor_of(model, fact));

	if (!wait)
		model_totals(model, fact->time_ns)->unpaired += !is_callback(fact->value);
	if (!wait || wait->kind != fact->value)
		return;
	if (wait->repeats) {
		wait->repeats--;
		return;
	}
	end_wait(model, fence, wait, fact->time_ns);
	if (fence_is_awaited(fence))
		return;
	fence->last_waiter_left_ns = fact->time_ns;
	if (MAX(fence->born_ns, fence->checked_ns) < MAX(model->gap_ns, 1) &&
	    (fence->flags & (FENCE_STUCK | FENCE_DOUBTED)) != (FENCE_STUCK | FENCE_DOUBTED))
		stuck_clear(model, fence, fact->time_ns);
}
