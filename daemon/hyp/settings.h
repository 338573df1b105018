/* settings.h: the section [hyp] of the configuration. */
#pragma once

#include "hyp/source.h"
#include "kvm/kvm.h"

struct hyp_settings {
	bool enabled;
	struct hyp_source_settings source;
	struct kvm_settings kvm;
	bool el2_counter;
};

extern const struct setting_table hyp_settings_table;
