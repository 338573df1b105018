/* losses.h: ranks what one VM lost time to. */
#pragma once

#include "core/vm_loss.h"
#include "kvm/report.h"

/* @vm's vCPUs are @vcpus. Live, it takes the last 10 s if they were bad, else the last minute. */
void losses_rank(struct vm_loss *out, const struct vm_figures *vm, const struct vcpu_figures *vcpus,
		 bool live);
