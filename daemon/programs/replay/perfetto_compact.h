/* perfetto_compact.h: a bundle's CompactSched, which has a column for each field. */
#pragma once

#include "core/protobuf.h"

/*
 * Gives each of its events as an FtraceEvent. None has a pid, and a switch has
 * no prev_comm or prev_pid: those are the CPU's last switch's. False if it is damaged.
 */
bool perfetto_expand_compact(struct bytes compact, void (*take)(void *owner, struct bytes event),
			     void *owner);
