/* guests.h: one list of VMs and one of vCPUs, from the host's view and the hypervisor's trace. */
#pragma once

#include "hyp/report.h"
#include "kvm/kvm.h"

/* Fills in the guests of @report, which hyp_report() has just given for @model. */
void hyp_report_guests(struct hyp_report *report, const struct hyp_reporter *reporter,
		       const struct hyp_model *model, struct kvm *kvm,
		       const struct report_request *request);
