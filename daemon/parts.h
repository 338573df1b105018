/* parts.h: the table of collectors and views, from which daemon and replay are made. */
#pragma once

#include "config.h"
#include "views/hub.h"

/*
 * Fills @config, which starts zeroed, with every part's defaults, and reads @path
 * over them unless it is NULL. Logs every fault, and then returns -EINVAL.
 */
int parts_read_config(struct config *config, const char *path, bool must_exist);

/* Fills @hub, whose environment is set. @config must outlive the parts. */
void parts_create(struct hub *hub, const struct config *config);
void parts_destroy(struct hub *hub);
