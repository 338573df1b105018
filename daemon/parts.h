/* parts.h: the table of collectors and views, from which daemon and replay are made. */
#pragma once

#include "config.h"
#include "views/hub.h"

/* Adds every part's section at its defaults. */
void parts_add_settings(struct config *config);

/* Fills @hub, whose environment is set. @config must outlive the parts. */
void parts_create(struct hub *hub, const struct config *config);
void parts_destroy(struct hub *hub);

/* Undoes what a killed daemon left in the kernel. */
void parts_restore(const struct environment *environment);
