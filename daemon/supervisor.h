/* supervisor.h: starts, ticks, retries, reconfigures and stops the live collectors. */
#pragma once

#include "config.h"
#include "views/hub.h"

struct supervisor;

/* Sets the environment's wake(). @ticked runs after every tick. */
struct supervisor *supervisor_new(struct hub *hub, void (*ticked)(void *owner), void *owner);
void supervisor_free(struct supervisor *supervisor);

void supervisor_start(struct supervisor *supervisor);
void supervisor_stop(struct supervisor *supervisor);

/* Brings the models up to now. What that adds for streams goes out from the loop. */
void supervisor_refresh(struct supervisor *supervisor);

/* Copies @wanted into @current, and restarts the collectors whose settings differ. */
void supervisor_configure(struct supervisor *supervisor, struct config *current,
			  const struct config *wanted);

/* "hyp running, fence off, ...". */
void supervisor_describe(const struct supervisor *supervisor, char *out, size_t size);
