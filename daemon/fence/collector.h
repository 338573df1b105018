/* collector.h: the fence domain's table of operations. */
#pragma once

#include "core/collector.h"

extern const struct collector_ops fence_collector;
