/* kvm_shared.h: the maps of kvm.bpf.c, as the daemon sees them too. */
#pragma once

#include "kvm_account.h"

/* An exit's code is its family, shifted, and its number. */
#define CODE_FAMILY_SHIFT 32
enum code_family { FAMILY_ARM_TRAP, FAMILY_VMX, FAMILY_SVM, FAMILY_ARM_OTHER };

/* The one value of the map "control". */
struct kvm_control {
	/* From the daemon. */
	uint64_t long_exit_ns;
	uint64_t long_wait_ns;

	uint64_t untracked_exits;
	uint64_t lost_notices;
	struct slot_table slots;
	/* By the low bits of a thread's id: the watch that it had last, plus 1. */
	uint16_t watch_hints[SLOT_LIMIT];
};

/* A value of the map "slots". */
struct kvm_slot {
	uint64_t began_ns;
	uint32_t tid;
	uint32_t pid;
	uint32_t number; /* KVM's vcpu_id plus 1; 0 until it is known */
	uint32_t exit_cpu;
	uint32_t watch; /* its thread's, in the map "watches" */
	/* KVM's count of polling at the last halt's end, plus 1; 0 before the first. */
	uint64_t polled_ns;
	char thread[16];
	char process[16];
	struct vcpu_account account;
};

enum notice_kind { NOTICE_LONG_EXIT, NOTICE_CAME };

/* A record of the ring "notices". */
struct kvm_notice {
	struct stall stall;
	uint64_t ended_ns;
	uint32_t tid;
	uint16_t cpu;
	uint16_t kind;
};
