/* traced.h: adds the hypervisor's trace to the lists of VMs and vCPUs. */
#pragma once

#include "kvm/report.h"

/* How many vCPUs the trace knows and @model does not. */
size_t traced_count_unknown(const struct stay_source *stays, const struct kvm_model *model);

/* Lists the @limit of those that ran last, for which @lists has room, and adds all figures. */
void traced_add(struct kvm_lists *lists, const struct environment *environment,
		const struct kvm_model *model, size_t limit);
