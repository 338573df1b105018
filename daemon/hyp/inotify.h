/*
 * inotify.h: notices other programs in the hypervisor's folder. The kernel lets a
 * second reader steal events, and anyone empty the ring, with no loss marker.
 * The opener sets the watches.
 */
#pragma once

#include "common/util.h"

enum hyp_intrusion {
	HYP_INTRUSION_SWITCHED = 1 << 0, /* tracing_on or an event's switch was written */
	HYP_INTRUSION_EMPTIED = 1 << 1,
	HYP_INTRUSION_READER_CAME = 1 << 2,
	HYP_INTRUSION_READER_LEFT = 1 << 3,
};

/* What has happened since the last call; of readers, only the last thing. */
unsigned int hyp_inotify_read(int inotify);
