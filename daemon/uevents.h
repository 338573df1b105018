/* uevents.h: CPUs and modules that come and go, so that nobody has to poll for them. */
#pragma once

#include "core/collector.h"

struct uevents;

/* NULL, with a warning, if the kernel's uevents cannot be had. */
struct uevents *uevents_new(struct event_base *loop,
			    void (*changed)(void *owner, const struct machine_change *change),
			    void *owner);
void uevents_free(struct uevents *uevents);

/* @header is a uevent's first string, such as "online@/devices/system/cpu/cpu3". */
bool uevents_parse(const char *header, struct machine_change *change);
