#include "kernel/merge.h"

#include "common/file.h"
#include "core/memory.h"

#define RINGS_PER_CHECK 8

void merge_init(struct merge *merge, const struct environment *environment,
		const struct trace_source_config *config, const struct instance *instance,
		struct binding *const *bindings)
{
	*merge = (struct merge){
		.environment = environment,
		.config = config,
		.instance = instance,
		.bindings = bindings,
		.tasks = tasks_new(environment->threads),
		.rings = memory_reserve(CPU_LIMIT * sizeof(struct ring *)),
		.pending.items = memory_reserve(CPU_LIMIT * sizeof(struct heap_item)),
		.places = memory_reserve(RECORD_ID_LIMIT),
	};
	queue_init(&merge->injected);
}

void merge_free(struct merge *merge)
{
	merge_close_rings(merge);
	tasks_free(merge->tasks);
	queue_free(&merge->injected);
	memory_release(merge->rings, CPU_LIMIT * sizeof(struct ring *));
	memory_release(merge->pending.items, CPU_LIMIT * sizeof(struct heap_item));
	memory_release(merge->places, RECORD_ID_LIMIT);
}

static void give_event(struct merge *merge, const struct trace_event *event)
{
	if (merge->environment->tap)
		trace_tap_event(merge->environment, event);
	if (merge->config->feed)
		merge->config->feed(merge->config->owner, event);
}

static void give_gap(struct merge *merge, unsigned int cpu, uint64_t count, uint64_t time_ns)
{
	trace_tap_gap(merge->environment, merge->config->domain, cpu, count, time_ns);
	if (merge->config->gap)
		merge->config->gap(merge->config->owner, cpu, count, time_ns);
}

void merge_give_gaps(struct merge *merge, uint64_t time_ns)
{
	for (unsigned int cpu = 0; cpu < merge->cpu_count; cpu++)
		if (merge->rings[cpu])
			give_gap(merge, cpu, UNKNOWN, time_ns);
}

static void give_record(struct merge *merge, struct ring *ring)
{
	struct page_cursor *cursor = &ring->cursor;
	struct trace_event event;
	unsigned int place;

	if (cursor->lost)
		give_gap(merge, ring->cpu, cursor->lost, cursor->time_ns);
	cursor->lost = 0;
	place = cursor->record_bytes < RECORD_COMMON_BYTES ?
			0 :
			merge->places[record_id(cursor->record)];
	if (!place || !binding_read(merge->bindings[place - 1], cursor->record,
				    cursor->record_bytes, &event, &merge->strings))
		return;
	event.time_ns = cursor->time_ns;
	event.resolution_ns = 1;
	event.cpu = ring->cpu;
	tasks_describe(merge->tasks, merge->instance->files.fds[INSTANCE_SAVED_CMDLINES], &event);
	give_event(merge, &event);
}

static void give_first_record(struct merge *merge)
{
	struct ring *ring = merge->pending.items[0].value;

	give_record(merge, ring);
	if (ring_advance(ring)) {
		merge->pending.items[0].time_ns = ring->cursor.time_ns;
		if (merge->pending.count > 1)
			heap_settle(&merge->pending);
	} else {
		heap_pop(&merge->pending);
	}
}

static void give_first_injected(struct merge *merge)
{
	struct queued_event *copy = queue_take(&merge->injected);

	copy->event.resolution_ns = MAX(copy->event.resolution_ns, 1);
	give_event(merge, &copy->event);
	queue_give_back(&merge->injected, copy);
}

static uint64_t first_record_ns(const struct merge *merge)
{
	return merge->pending.count ? merge->pending.items[0].time_ns : NEVER;
}

static uint64_t first_ns(const struct merge *merge)
{
	return MIN(first_record_ns(merge), queue_first_ns(&merge->injected));
}

size_t merge_release(struct merge *merge, uint64_t until_ns, size_t limit)
{
	size_t count = 0;

	merge->releasing = true;
	for (unsigned int cpu = 0; cpu < merge->cpu_count; cpu++) {
		struct ring *ring = merge->rings[cpu];

		if (ring && !ring->pending && ring_advance(ring))
			heap_push(&merge->pending,
				  (struct heap_item){ ring->cursor.time_ns, cpu, ring });
	}
	for (; count < limit && first_ns(merge) <= until_ns; count++) {
		if (first_record_ns(merge) <= queue_first_ns(&merge->injected))
			give_first_record(merge);
		else
			give_first_injected(merge);
	}
	merge->released_ns = MAX(merge->released_ns, MIN(until_ns, first_ns(merge)));
	merge->releasing = false;
	return count;
}

/* A CPU that was never online has no ring, and poll() would report an error for ever. */
void merge_open_rings(struct merge *merge)
{
	merge->cpu_count = instance_cpu_count(merge->instance);
	for (unsigned int cpu = 0; cpu < merge->cpu_count; cpu++) {
		char online[4];

		if (merge->rings[cpu] || !file_exists("/sys/devices/system/cpu/cpu%u", cpu))
			continue;
		file_read(online, sizeof(online), "/sys/devices/system/cpu/cpu%u/online", cpu);
		if (online[0] != '0')
			merge->rings[cpu] = ring_open(merge->environment, merge->instance, cpu);
	}
}

void merge_place_events(struct merge *merge, bool placed)
{
	for (size_t i = 0; i < INSTANCE_EVENT_LIMIT; i++)
		if (merge->bindings[i])
			merge->places[binding_id(merge->bindings[i])] = placed ? i + 1 : 0;
}

void merge_inject(struct merge *merge, const struct trace_event *event)
{
	uint64_t oldest_ns = queue_first_ns(&merge->injected);

	if (queue_is_full(&merge->injected) && !merge->releasing)
		merge_release(merge, oldest_ns + (MAX(event->time_ns, oldest_ns) - oldest_ns) / 2,
			      SIZE_MAX);
	if (queue_is_full(&merge->injected))
		give_gap(merge, event->cpu, 1, event->time_ns);
	else
		queue_add(&merge->injected, event);
}

bool merge_is_empty(const struct merge *merge)
{
	return first_ns(merge) == NEVER;
}

void merge_close_rings(struct merge *merge)
{
	for (unsigned int cpu = 0; cpu < merge->cpu_count; cpu++)
		ring_close(TAKE_PTR(merge->rings[cpu]));
	merge->pending.count = merge->cpu_count = 0;
}

void merge_watch_rings(struct merge *merge)
{
	for (unsigned int cpu = 0; cpu < merge->cpu_count; cpu++)
		if (merge->rings[cpu])
			ring_watch(merge->rings[cpu]);
}

void merge_check_rings(struct merge *merge, uint64_t now_ns)
{
	for (unsigned int i = 0; i < MIN(RINGS_PER_CHECK, merge->cpu_count); i++) {
		struct ring *ring = merge->rings[merge->next_checked_cpu++ % merge->cpu_count];

		if (ring && ring_was_robbed(ring))
			give_gap(merge, ring->cpu, UNKNOWN, now_ns);
	}
}
