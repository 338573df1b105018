/*
 * worker.h: one burst or recording, on a thread that exists only for it, since
 * all of it blocks. The thread touches no model: it hands each result to the loop
 * and waits until that is done with it.
 */
#pragma once

#include "etm/capture.h"
#include "etm/recording.h"

struct event_base;
struct worker;

/* All run on the loop, and what they are given is borrowed. */
struct worker_listener {
	void (*opened)(void *owner, const struct etm_capture *capture);
	void (*window)(void *owner, const struct etm_window *window);
	/* The last call, which should free the worker. @reader is NULL if nothing was decoded. */
	void (*ended)(void *owner, const struct etm_capture *capture,
		      const struct recording_reader *reader);
	void *owner;
};

/*
 * With a @record_fd, which it duplicates, it only records into that. With -1 it
 * records into memory and decodes. NULL, with errno, if it cannot start.
 */
struct worker *worker_start(struct event_base *loop, const struct etm_settings *settings,
			    int record_fd, const struct worker_listener *listener);

/* Ends the capture early; what it holds is still decoded. False if it was over. */
bool worker_interrupt(struct worker *worker);

/*
 * Accepts NULL. Call it before ended() only when the process is about to exit: it
 * abandons the work, and after a second also a thread that a hung helper holds up.
 */
void worker_free(struct worker *worker);
