/* hypercalls_shared.h: what the programs round the kernel's hvc instructions are told, and tell. */
#pragma once

#include <stdint.h>

#define HVC_FUNCTION_BYTES 56
#define HVC_TEXT_CHUNK_BYTES 65536
/* KVM_HOST_SMCCC_ID(0): a fast 64-bit call to the vendor's hypervisor. */
#define HVC_KVM_BASE 0xc6000000U

/*
 * A probe's cookie. The first probe fires before the instruction that precedes the hvc, which
 * may be the one that sets x0. At the hvc, w0 is the kept halves of a register, or'ed with @value.
 */
union hvc_cookie {
	uint64_t whole;
	struct {
		uint32_t value;
		uint16_t site;
		uint8_t source;
		uint8_t kept_halves;
	};
};

enum { HVC_KEEP_LOW = 1, HVC_KEEP_HIGH = 2 };

static inline uint32_t hvc_function_id(union hvc_cookie cookie, uint64_t source)
{
	uint32_t mask = (cookie.kept_halves & HVC_KEEP_LOW ? 0xffffU : 0) |
			(cookie.kept_halves & HVC_KEEP_HIGH ? 0xffff0000U : 0);

	return ((uint32_t)source & mask) | cookie.value;
}

struct hvc_record {
	uint64_t start_ns;
	uint64_t end_ns;
	/* Calls that made no record, since the probes were set. */
	uint64_t lost;
	uint32_t tid;
	uint32_t pid;
	uint16_t cpu;
	uint16_t site;
	uint32_t number;
	char process[16];
};

struct hvc_symbol {
	uint64_t address;
	char name[HVC_FUNCTION_BYTES];
};
