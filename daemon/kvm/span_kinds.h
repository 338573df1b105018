/* span_kinds.h: the spans of the kvm collector. */
#pragma once

#include "core/span.h"

/* For a table of struct span_kind, in this order. */
/* clang-format off */
#define KVM_SPAN_KINDS \
	{ "long_exit", \
	  "From a guest's exit to its next entry; handling_ns leaves out halts and waits.", \
	  ROLE_EXIT, { "Hypervisor", "vCPU", TRACK_PER_THREAD }, \
	  { "vcpu", [EXIT_HANDLING_NS] = "handling_ns" } }, \
	{ "long_wait", "A vCPU was ready to run and had no CPU.", ROLE_VCPU_WAIT, \
	  { "Hypervisor", "vCPU", TRACK_PER_THREAD, "waiting for a CPU" }, { "vcpu" } }
/* clang-format on */

#define KVM_SPAN_KIND_COUNT 2
