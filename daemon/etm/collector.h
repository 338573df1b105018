/* collector.h: the etm domain's table of operations. */
#pragma once

#include "base/collector.h"

extern const struct collector_ops etm_collector;
