/* settings.h: the [fence] section of the configuration. */
#pragma once

#include "fence/model.h"

struct fence_settings {
	bool enabled;
	bool bpf;
	bool threads;
	uint64_t ring_bytes;
	struct fence_limits limits;
};
