/*
 * burst_thread.h: one burst or recording, on a thread that exists only for it, since
 * all of it blocks. The thread touches no model: it hands each result to the loop
 * and waits until that is done with it.
 */
#pragma once

#include "etm/capture.h"
#include "etm/recording.h"

struct event_base;
struct burst_thread;

/* All run on the loop, and what they are given is borrowed. */
struct burst_thread_listener {
	void (*opened)(void *owner, const struct etm_capture *capture);
	void (*window)(void *owner, const struct etm_window *window);
	/* The last call, which should free the thread. @reader is NULL if nothing was decoded. */
	void (*ended)(void *owner, const struct etm_capture *capture,
		      const struct recording_reader *reader);
	void *owner;
};

/*
 * With a @record_fd it only records into that, for root on @client_fd; it duplicates both.
 * With -1 for both it records into memory and decodes. NULL, with errno, if it cannot start.
 */
struct burst_thread *burst_thread_start(struct event_base *loop,
					const struct etm_settings *settings, int record_fd,
					int client_fd,
					const struct burst_thread_listener *listener);

/* Ends the capture early; what it holds is still decoded. False if it was over. */
bool burst_thread_interrupt(struct burst_thread *thread);

/* While @holding, the thread waits with its next window. The capture is not held up. */
void burst_thread_hold(struct burst_thread *thread, bool holding);

/*
 * Accepts NULL. Call it before ended() only when the process is about to exit: it
 * abandons the work, and after a second also a thread that a hung helper holds up.
 */
void burst_thread_free(struct burst_thread *thread);
