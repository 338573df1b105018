/* settings.h: the section [hyp] of the configuration. */
#pragma once

#include "hyp/source.h"

enum { HYPERCALLS_ON_REQUEST, HYPERCALLS_ALWAYS, HYPERCALLS_NEVER };

struct hyp_settings {
	bool enabled;
	int hypercalls;
	struct hyp_source_settings source;
	bool el2_counter;
};

extern const struct setting_table hyp_settings_table;
