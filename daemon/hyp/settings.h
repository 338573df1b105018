/* settings.h: the section [hyp] of the configuration. */
#pragma once

#include "hyp/source.h"

struct hyp_settings {
	bool enabled;
	struct hyp_source_settings source;
	bool el2_counter;
};

extern const struct setting_table hyp_settings_table;
