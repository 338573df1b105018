/* collector.h: the hyp domain's table of operations. */
#pragma once

#include "core/collector.h"

extern const struct collector_ops hyp_collector;

struct hyp_event;

/*
 * For a replay's readers; @self is hub_collector(hub, "hyp"). Returns the event's
 * time with clock jumps undone, which is the one to give to replay_advance().
 */
uint64_t hyp_feed_event(void *self, const struct hyp_event *event);
void hyp_feed_odd_line(void *self);

/* Before a replay: names its hypercalls from a BTF or vmlinux. It logs why it fails. */
int hyp_take_names(void *self, const char *path);

/* False if @event, from a line with no end, may be the stump of another event. */
bool hyp_event_looks_whole(void *self, const struct hyp_event *event);
