#include "kernel/bpf_maps.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <event2/event.h>
#include <sys/mman.h>

#include "core/memory.h"

/* More than a ring holds: a writer cannot keep us in one drain. */
#define NOTICES_PER_DRAIN 4096

struct notices {
	const struct environment *environment;
	const char *collector;
	void (*take)(void *owner, const void *record);
	void *owner;
	struct ring_buffer *ring;
	struct event *readable;
	unsigned int left;
};

void mapped_array_init(struct mapped_array *array, const struct opener_bpf *bpf, const char *name,
		       size_t value_bytes)
{
	*array = (struct mapped_array){ bpf, name, value_bytes };
}

static void unmap(const struct mapped_array *array)
{
	if (array->values)
		munmap(array->values, array->count * array->value_bytes);
}

void mapped_array_release(struct mapped_array *array)
{
	unmap(array);
	*array = (struct mapped_array){ 0 };
}

void *mapped_array_at(struct mapped_array *array, size_t index)
{
	if (index >= array->count) {
		size_t entries = array->bpf ? opener_bpf_entries(array->bpf, array->name) : 0;
		size_t count = MIN(index + 1 + index / 4, entries);
		void *values = index < entries ? opener_bpf_mmap(array->bpf, array->name,
								 array->value_bytes, count) :
						 NULL;

		if (!values)
			return NULL;
		unmap(array);
		array->values = values;
		array->count = count;
	}
	return (char *)array->values + index * array->value_bytes;
}

static int on_record(void *self, void *record, size_t size)
{
	struct notices *notices = self;

	notices->take(notices->owner, record);
	return --notices->left ? 0 : -EAGAIN;
}

static void on_readable(evutil_socket_t fd, short what, void *self)
{
	const struct notices *notices = self;

	environment_wake(notices->environment, notices->collector, 0);
}

struct notices *notices_new(const struct environment *environment, const char *collector,
			    const struct opener_bpf *bpf, const char *name,
			    void (*take)(void *owner, const void *record), void *owner)
{
	struct notices *notices = memory_new(1, sizeof(*notices));
	int fd = opener_bpf_map(bpf, name);

	*notices = (struct notices){ environment, collector, take, owner };
	notices->ring = ring_buffer__new(fd, on_record, notices, NULL);
	/* The ring is readable whenever it holds anything, so only its edges count. */
	notices->readable = event_new(environment->loop, fd, EV_READ | EV_PERSIST | EV_ET,
				      on_readable, notices);
	if (notices->ring && notices->readable && event_add(notices->readable, NULL) == 0)
		return notices;
	notices_free(notices);
	return NULL;
}

void notices_free(struct notices *notices)
{
	if (!notices)
		return;
	if (notices->readable)
		event_free(notices->readable);
	ring_buffer__free(notices->ring);
	free(notices);
}

void notices_drain(struct notices *notices)
{
	notices->left = NOTICES_PER_DRAIN;
	ring_buffer__consume(notices->ring);
}
