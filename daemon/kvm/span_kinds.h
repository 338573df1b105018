/* span_kinds.h: the spans of the kvm collector. */
#pragma once

#include "core/span.h"

/* For a table of struct span_kind, in this order. */
#define KVM_SPAN_KINDS                                                                      \
	{ "long_exit",                                                                      \
	  "From a guest's exit to its next entry; handling_ns leaves out halts and waits.", \
	  { "vcpu", "handling_ns" } },                                                      \
	{                                                                                   \
		"long_wait", "A vCPU was ready to run and had no CPU.",                     \
		{                                                                           \
			"vcpu"                                                              \
		}                                                                           \
	}

#define KVM_SPAN_KIND_COUNT 2
