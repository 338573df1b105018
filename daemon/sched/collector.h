/* collector.h: the collector that others ask what a thread was doing. It has no figures. */
#pragma once

#include "core/collector.h"

extern const struct collector_ops sched_collector;
