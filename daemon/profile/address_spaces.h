/*
 * address_spaces.h: which code lay where in each process, and when. Records come in
 * time order. The newest 262,144 mappings and 65,536 threads are kept.
 */
#pragma once

#include "core/window.h"
#include "formats/perf_record.h"
#include "profile/image.h"

struct spaces;

struct thread {
	uint32_t tid;
	uint32_t pid;
	/* Of the newest mapping; only a process's main thread has one. */
	uint64_t newest;
	char name[16];
};

struct spaces *spaces_new(void);
void spaces_free(struct spaces *spaces);

void spaces_add_thread(struct spaces *spaces, uint32_t pid, uint32_t tid);
void spaces_name(struct spaces *spaces, uint32_t pid, uint32_t tid, const char *name);
void spaces_fork(struct spaces *spaces, uint32_t pid, uint32_t tid, uint32_t parent_pid);
void spaces_exec(struct spaces *spaces, uint32_t pid, uint64_t time_ns);

/* A pid of PERF_NONE is the kernel. */
void spaces_map(struct spaces *spaces, const struct perf_mapping *mapping, uint64_t time_ns);

/* NULL if unknown. */
const struct thread *spaces_thread(const struct spaces *spaces, uint32_t tid);
struct image *spaces_image(const struct spaces *spaces, uint32_t number);

/* What lay at an address throughout @when; MISS_CHANGED if that was not one thing. */
struct location spaces_locate(const struct spaces *spaces, const struct locate *locate,
			      struct interval when);
