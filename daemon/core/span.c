#include "core/span.h"

#include "common/text.h"
#include "core/memory.h"
#include "core/table.h"

#define NAME_LIMIT 4096

struct name {
	char text[SPAN_NAME_BYTES];
	uint32_t handle;
};

struct handle {
	uint32_t handle;
	const struct name *name;
};

static void forget_handle(void *owner, void *entry)
{
	struct span_ring *ring = owner;
	const struct name *name = entry;
	struct handle *handle = table_find(ring->by_handle, &name->handle);

	if (handle)
		table_remove(ring->by_handle, handle);
}

struct span_ring *span_ring_new(size_t capacity, const struct span_kind *kinds, size_t kind_count)
{
	struct span_ring *ring = memory_new(1, sizeof(*ring));

	ring->spans = memory_reserve(capacity * sizeof(*ring->spans));
	ring->mask = capacity - 1;
	ring->kinds = kinds;
	ring->kind_count = kind_count;
	for (size_t i = 0; i < kind_count; i++) {
		ring->roles |= 1U << kinds[i].role;
		ring->kind_flags |= kinds[i].flags;
	}
	ring->by_text = table_new(NAME_LIMIT, SPAN_NAME_BYTES, sizeof(struct name));
	ring->by_handle = table_new(NAME_LIMIT, sizeof(uint32_t), sizeof(struct handle));
	table_on_evict(ring->by_text, forget_handle, ring);
	return ring;
}

void span_ring_free(struct span_ring *ring)
{
	if (!ring)
		return;
	memory_release(ring->spans, (ring->mask + 1) * sizeof(*ring->spans));
	table_free(ring->by_text);
	table_free(ring->by_handle);
	free(ring);
}

uint32_t span_ring_name(struct span_ring *ring, const char *text)
{
	char key[SPAN_NAME_BYTES] = { 0 };
	struct handle *handle;
	struct name *name;

	if (!text || !text[0])
		return 0;
	TEXT_SET(key, text);
	name = table_get(ring->by_text, key, NULL);
	if (!name->handle) {
		ring->last_handle = ring->last_handle % UINT32_MAX + 1;
		name->handle = ring->last_handle;
		handle = table_get(ring->by_handle, &name->handle, NULL);
		handle->name = name;
	}
	return name->handle;
}

const char *span_ring_text(const struct span_ring *ring, uint32_t handle)
{
	const struct handle *found = handle ? table_find(ring->by_handle, &handle) : NULL;

	return found ? found->name->text : NULL;
}
