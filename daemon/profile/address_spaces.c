#include "profile/address_spaces.h"

#include <string.h>

#include "common/text.h"
#include "core/memory.h"
#include "core/table.h"

#define MAPPING_LIMIT (1U << 18)
#define THREAD_LIMIT (1U << 16)
#define KERNEL_START (1ULL << 63)

/*
 * A process is a list of these, newest first, that never changes: a child starts
 * from its parent's. They are numbered from 1. One that ends at 0 marks an exec.
 */
struct mapping {
	uint64_t older;
	uint64_t time_ns;
	uint64_t start, end, offset;
	uint32_t image;
};

struct image_number {
	uint64_t key;
	uint32_t number;
};

struct address_spaces {
	struct table *threads;
	struct table *numbers;
	uint64_t kernel;
	uint64_t last_mapping;
	uint32_t image_count;
	struct mapping mappings[MAPPING_LIMIT];
	struct image images[IMAGE_LIMIT];
};

struct address_spaces *address_spaces_new(void)
{
	struct address_spaces *spaces = memory_reserve(sizeof(*spaces));

	spaces->threads = table_new(THREAD_LIMIT, sizeof(uint32_t), sizeof(struct traced_thread));
	spaces->numbers = table_new(IMAGE_LIMIT, sizeof(uint64_t), sizeof(struct image_number));
	return spaces;
}

void address_spaces_free(struct address_spaces *spaces)
{
	if (!spaces)
		return;
	table_free(spaces->threads);
	table_free(spaces->numbers);
	memory_release(spaces, sizeof(*spaces));
}

static struct traced_thread *get_thread(struct address_spaces *spaces, uint32_t pid, uint32_t tid)
{
	struct traced_thread *thread = table_get(spaces->threads, &tid, NULL);

	thread->pid = pid;
	return thread;
}

void address_spaces_add_thread(struct address_spaces *spaces, uint32_t pid, uint32_t tid)
{
	if (pid != NO_PID && tid != NO_PID)
		get_thread(spaces, pid, tid);
}

void address_spaces_name(struct address_spaces *spaces, uint32_t pid, uint32_t tid,
			 const char *name)
{
	struct traced_thread *thread = get_thread(spaces, pid, tid);

	TEXT_SET(thread->name, name);
}

void address_spaces_fork(struct address_spaces *spaces, uint32_t pid, uint32_t tid,
			 uint32_t parent_pid)
{
	struct traced_thread parent = *get_thread(spaces, parent_pid, parent_pid);
	struct traced_thread *child = get_thread(spaces, pid, tid);

	memcpy(child->name, parent.name, sizeof(child->name));
	if (pid != parent_pid)
		child->newest = parent.newest;
}

static void push(struct address_spaces *spaces, uint32_t pid, struct mapping mapping)
{
	uint64_t *newest = pid == NO_PID ? &spaces->kernel : &get_thread(spaces, pid, pid)->newest;

	mapping.older = *newest;
	*newest = ++spaces->last_mapping;
	spaces->mappings[*newest % MAPPING_LIMIT] = mapping;
}

void address_spaces_exec(struct address_spaces *spaces, uint32_t pid, uint64_t time_ns)
{
	push(spaces, pid, (struct mapping){ .time_ns = time_ns });
}

uint32_t address_spaces_add_image(struct address_spaces *spaces, const struct code_mapping *mapping)
{
	uint64_t key = image_key(mapping->path, &mapping->build_id, mapping->inode);
	struct image_number *entry = table_find(spaces->numbers, &key);
	struct image *image = &spaces->images[spaces->image_count];

	if (entry || spaces->image_count == IMAGE_LIMIT)
		return entry ? entry->number : NO_IMAGE;
	*image = (struct image){ key, mapping->inode, mapping->build_id, mapping->pid == NO_PID };
	TEXT_SET(image->path, mapping->path);
	entry = table_get(spaces->numbers, &key, NULL);
	entry->number = spaces->image_count++;
	return entry->number;
}

void address_spaces_map(struct address_spaces *spaces, const struct code_mapping *mapping,
			uint64_t time_ns)
{
	struct mapping kept = { .time_ns = time_ns,
				.start = mapping->start,
				.end = mapping->start + MIN(mapping->length, ~mapping->start),
				.offset = mapping->offset,
				.image = address_spaces_add_image(spaces, mapping) };

	/* The kernel's "offset" is the address of the symbol that its name ends in. */
	if (mapping->pid == NO_PID)
		kept.offset = mapping->offset ? mapping->start - mapping->offset : 0;
	push(spaces, mapping->pid, kept);
}

const struct traced_thread *address_spaces_thread(const struct address_spaces *spaces, uint32_t tid)
{
	return table_find(spaces->threads, &tid);
}

struct image *address_spaces_image(const struct address_spaces *spaces, uint32_t number)
{
	return number < spaces->image_count ? (struct image *)&spaces->images[number] : NULL;
}

static const struct mapping *get_mapping(const struct address_spaces *spaces, uint64_t number)
{
	if (!number || spaces->last_mapping - number >= MAPPING_LIMIT)
		return NULL;
	return &spaces->mappings[number % MAPPING_LIMIT];
}

/* Narrows @location to where @mapping makes no difference. True if it covers @address. */
static bool narrow(struct location *location, const struct mapping *mapping, uint64_t address)
{
	bool covers = address >= mapping->start && address < mapping->end;

	if (address >= mapping->start)
		location->start = MAX(location->start, covers ? mapping->start : mapping->end);
	if (address < mapping->end)
		location->end = MIN(location->end, covers ? mapping->end : mapping->start);
	return covers;
}

static bool same_code(const struct mapping *a, const struct mapping *b)
{
	return a->image == b->image && a->start - a->offset == b->start - b->offset;
}

static enum miss_reason reason_of(const struct address_spaces *spaces,
				  const struct mapping *mapping)
{
	const struct image *image = address_spaces_image(spaces, mapping->image);

	if (!image)
		return MISS_NOT_FOUND;
	return strncmp(image->path, "//anon", 6) == 0 || strncmp(image->path, "[anon", 5) == 0 ?
		       MISS_ANONYMOUS :
		       MISS_NONE;
}

static void search(const struct address_spaces *spaces, uint64_t newest, uint64_t address,
		   struct interval when, struct location *location)
{
	const struct mapping *mapping, *found = NULL;
	bool changed = false;

	for (; (mapping = get_mapping(spaces, newest)); newest = mapping->older) {
		bool covers;

		if (mapping->time_ns > when.to_ns)
			continue;
		covers = narrow(location, mapping, address);
		if (covers) {
			found = found ?: mapping;
			changed |= !same_code(found, mapping);
		}
		if ((covers || !mapping->end) && mapping->time_ns <= when.from_ns)
			break;
	}
	if (!found)
		return;
	location->image = found->image;
	location->offset = found->offset + (location->start - found->start);
	location->reason = changed ? MISS_CHANGED : reason_of(spaces, found);
}

struct location address_spaces_locate(const struct address_spaces *spaces,
				      const struct locate *locate, struct interval when)
{
	struct location location = { 0, KERNEL_START, 0, NO_IMAGE, MISS_UNMAPPED };
	const struct traced_thread *thread = address_spaces_thread(spaces, locate->tid);
	const struct traced_thread *process =
		thread ? address_spaces_thread(spaces, thread->pid) : NULL;

	if (locate->address >= KERNEL_START) {
		location.start = KERNEL_START;
		location.end = UINT64_MAX;
		search(spaces, spaces->kernel, locate->address, when, &location);
	} else if (process && process->newest) {
		search(spaces, process->newest, locate->address, when, &location);
	} else {
		location.reason = MISS_NO_PROCESS;
	}
	return location;
}
