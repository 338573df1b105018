#include "kernel/ring.h"

#include <event2/event.h>
#include <fcntl.h>

#include "common/file.h"
#include "core/memory.h"

static void on_readable(evutil_socket_t fd, short what, void *owner)
{
	const struct environment *environment = ((struct ring *)owner)->environment;

	/* A tick any sooner could not yet release the event. */
	environment->wake(environment->owner, TRACE_SLACK_NS + NS_PER_MS);
}

struct ring *ring_open(const struct environment *environment, const struct instance *instance,
		       unsigned int cpu)
{
	char path[sizeof(instance->path) + 64];
	struct ring *ring;
	int fd;

	snprintf(path, sizeof(path), "%s/per_cpu/cpu%u/trace_pipe_raw", instance->path, cpu);
	fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	if (fd < 0)
		return NULL;
	ring = memory_new(1, sizeof(*ring) + instance->layout.page_bytes);
	ring->cpu = cpu;
	ring->fd = fd;
	ring->instance = instance;
	ring->environment = environment;
	ring->readable = event_new(environment->loop, fd, EV_READ, on_readable, ring);
	ring_watch(ring);
	return ring;
}

void ring_close(struct ring *ring)
{
	if (!ring)
		return;
	if (ring->readable)
		event_free(ring->readable);
	close(ring->fd);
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

	file_read(text, sizeof(text), "%s/per_cpu/cpu%u/stats", ring->instance->path, ring->cpu);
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
