#include "kernel/ring.h"

#include <event2/event.h>

#include "core/memory.h"
#include "kernel/pattern.h"
#include "kernel/source.h"

static void on_readable(evutil_socket_t fd, short what, void *owner)
{
	const struct ring *ring = owner;

	/* A tick any sooner could not yet release the event. */
	environment_wake(ring->environment, instance_plan(ring->instance)->domain,
			 TRACE_SLACK_NS + NS_PER_MS);
}

struct ring *ring_open(const struct environment *environment, const struct instance *instance,
		       unsigned int cpu)
{
	struct ring *ring = memory_new(1, sizeof(*ring) + instance->layout.page_bytes);

	ring->cpu = cpu;
	ring->fd = instance_cpu_fd(instance, cpu, INSTANCE_CPU_RING);
	ring->stats = instance_cpu_fd(instance, cpu, INSTANCE_CPU_STATS);
	ring->instance = instance;
	ring->environment = environment;
	ring->readable = event_new(environment->loop, ring->fd, EV_READ, on_readable, ring);
	ring_watch(ring);
	return ring;
}

void ring_close(struct ring *ring)
{
	if (!ring)
		return;
	if (ring->readable)
		event_free(ring->readable);
	free(ring);
}

bool ring_advance(struct ring *ring)
{
	const struct page_layout *layout = &ring->instance->layout;

	while (!(ring->pending = page_next(&ring->cursor))) {
		ssize_t size = read(ring->fd, ring->page, layout->page_bytes);

		if (size <= 0)
			return false;
		page_open(&ring->cursor, layout, ring->page, size);
	}
	ring->records++;
	return true;
}

void ring_watch(struct ring *ring)
{
	if (ring->readable)
		event_add(ring->readable, NULL);
}

bool ring_was_robbed(struct ring *ring)
{
	struct page_cursor rest = ring->cursor;
	uint64_t held = 0;
	uint64_t given;
	char text[512];
	const char *at;

	held_read(ring->stats, text, sizeof(text));
	at = strstr(text, "read events: ");
	if (!at || !scan_word(&at, "read events: ") || !scan_decimal(&at, &given))
		return false;
	while (page_next(&rest))
		held++;
	if (given == ring->records + held)
		return false;
	ring->records = given - held;
	return true;
}
