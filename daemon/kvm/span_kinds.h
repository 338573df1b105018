/* span_kinds.h: the spans of the kvm collector. */
#pragma once

#include "core/span.h"

enum { KVM_SPAN_LONG_EXIT, KVM_SPAN_LONG_WAIT };

static const struct span_kind kvm_span_kinds[] = {
	{ "long_exit",
	  "From a guest's exit to its next entry; handling_ns leaves out halts and waits.",
	  ROLE_EXIT,
	  { "Hypervisor", "vCPU", TRACK_PER_THREAD },
	  { "vcpu", [EXIT_HANDLING_NS] = "handling_ns" } },
	{ "long_wait",
	  "A vCPU was ready to run and had no CPU.",
	  ROLE_VCPU_WAIT,
	  { "Hypervisor", "vCPU", TRACK_PER_THREAD, "waiting for a CPU" },
	  { "vcpu" } },
};
