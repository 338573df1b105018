/*
 * applications.h: the compositor's clients, and which frames of the screen were theirs.
 *
 * The kernel knows nothing of windows. But a client that hands over a frame writes to the
 * compositor's socket and so wakes it, and the frame is on the screen with the next commit.
 */
#pragma once

#include "fence/display.h"

#define APPLICATION_LIMIT 32
#define APPLICATION_THREADS 4

struct application_counts {
	uint64_t frames;
	uint64_t inferred_frames;
	uint64_t stalls;
	uint64_t seen_stalls;
	uint64_t stalled_ns;
};

/* One that has woken the compositor. */
struct application_thread {
	uint32_t tid;
	char name[THREAD_NAME_BYTES];
	uint64_t frames;
	uint64_t ns[ACTIVITY_COUNT];
	uint64_t woke_compositor_ns;
	/* A burst lasts from one sleep to the next. */
	uint64_t burst_began_ns;
	uint64_t burst_cpu_ns;
	/* The CPU time of those in which it woke the compositor. */
	struct history drawing_ns;
	/* And of those that surely sent it nothing, as it slept on. */
	struct history quiet_ns;
	uint64_t shortest_burst_ns;
};

/* When a thread handed a frame over. */
struct handover {
	uint64_t ns;
	struct application_thread *thread;
	/* The compositor was awake already, so no wake-up shows it. */
	bool inferred;
};

struct application {
	uint32_t pid;
	char name[THREAD_NAME_BYTES];
	/* The compositor wakes it too, as it does not a shell or an input device. */
	bool is_client;
	uint64_t heard_ns;
	struct application_thread threads[APPLICATION_THREADS];
	/* Since the last commit; and that of its last frame. */
	struct handover next;
	struct handover last;
	/* From the handover before that; 0 if it is not known. */
	uint64_t spacing_ns;

	uint64_t first_shown_ns;
	uint64_t shown_ns;
	/* False if what it did since shown_ns is not all known. */
	bool followed;
	struct history intervals_ns;
	struct histogram frame_times;
	struct rolling counts;
	struct application_counts rows[ROLLING_ROWS];
};

struct applications {
	struct table *table;
	/* Up to when the scheduler has been asked. */
	uint64_t read_ns;
	bool sees_wakers;
	/* That of the last frame that was held for one: it has been told of already. */
	uint64_t blamed_fence;
};

void applications_init(struct applications *applications);
void applications_release(struct applications *applications);

/* By its name, which is all that a capture has. */
bool is_kernel_thread(const char *name);
uint32_t process_id_of(struct threads *threads, const struct other_thread *thread);

/* In clients.c. Finds who has handed @compositor a frame for its commit of @commit_ns. */
void applications_listen(struct fence_model *model, struct actor compositor, uint64_t commit_ns);

/*
 * What the application did that drew until @since_ns or later and then only after @due_ns;
 * none if there is no such one, or if it was itself waiting for the compositor.
 */
struct stall applications_find_late(const struct fence_model *model, struct actor compositor,
				    uint64_t since_ns, uint64_t due_ns, uint64_t lost_ns);

/* Counts @frame for those that it shows, and finds their stalls. */
void applications_show(struct fence_model *model, const struct frame *frame);

/* What it has been doing since its last frame, if that is a freeze. */
struct stall application_find_freeze(const struct fence_model *model,
				     const struct application *application);

/* Events were lost, so no interval spans this time. */
void applications_lose_track(struct applications *applications);
