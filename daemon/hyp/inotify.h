/*
 * inotify.h: notices other programs in the hypervisor's folder. The kernel lets a
 * second reader steal events, and anyone empty the ring, with no loss marker.
 */
#pragma once

#include "hyp/remote.h"

enum hyp_intrusion {
	HYP_INTRUSION_SWITCHED = 1 << 0, /* tracing_on or an event's switch was written */
	HYP_INTRUSION_EMPTIED = 1 << 1,
	HYP_INTRUSION_READER_CAME = 1 << 2,
	HYP_INTRUSION_READER_LEFT = 1 << 3,
};

/* Returns a descriptor that is readable once something happened, or -errno. */
int hyp_inotify_open(const struct hyp_remote *remote);

/* Call it after opening that CPU's pipe, or our own opening would be reported. */
void hyp_inotify_watch_cpu(int inotify, const struct hyp_remote *remote, uint32_t cpu);

/* What has happened since the last call; of readers, only the last thing. */
unsigned int hyp_inotify_read(int inotify);
