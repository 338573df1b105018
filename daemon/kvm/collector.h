/* collector.h: each VM's time as the host sees it, which needs no hypervisor trace. */
#pragma once

#include "core/collector.h"

extern const struct collector_ops kvm_collector;
