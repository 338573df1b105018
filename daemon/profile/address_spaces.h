/*
 * address_spaces.h: which code lay where in each process, and when. Records come in
 * time order. The newest 262,144 mappings and 65,536 threads are kept.
 */
#pragma once

#include "common/mapping.h"
#include "core/window.h"
#include "profile/image.h"

struct address_spaces;

struct locate {
	uint64_t address;
	uint32_t tid;
	uint32_t unused;
};

/* Holds for all of [start, end) at the time that was asked for. @start lies at @offset of the code.
 */
struct location {
	uint64_t start;
	uint64_t end;
	uint64_t offset;
	uint32_t image;
	uint32_t reason;
};

struct traced_thread {
	uint32_t tid;
	uint32_t pid;
	/* Of the newest mapping; only a process's main thread has one. */
	uint64_t newest;
	char name[16];
};

struct address_spaces *address_spaces_new(void);
void address_spaces_free(struct address_spaces *spaces);

void address_spaces_add_thread(struct address_spaces *spaces, uint32_t pid, uint32_t tid);
void address_spaces_name(struct address_spaces *spaces, uint32_t pid, uint32_t tid,
			 const char *name);
void address_spaces_fork(struct address_spaces *spaces, uint32_t pid, uint32_t tid,
			 uint32_t parent_pid);
void address_spaces_exec(struct address_spaces *spaces, uint32_t pid, uint64_t time_ns);

void address_spaces_map(struct address_spaces *spaces, const struct code_mapping *mapping,
			uint64_t time_ns);

/* Numbers the file of @mapping, and maps nothing. NO_IMAGE past IMAGE_LIMIT. */
uint32_t address_spaces_add_image(struct address_spaces *spaces,
				  const struct code_mapping *mapping);

/* NULL if unknown. */
const struct traced_thread *address_spaces_thread(const struct address_spaces *spaces,
						  uint32_t tid);
struct image *address_spaces_image(const struct address_spaces *spaces, uint32_t number);

/* What lay at an address throughout @when; MISS_CHANGED if that was not one thing. */
struct location address_spaces_locate(const struct address_spaces *spaces,
				      const struct locate *locate, struct interval when);
