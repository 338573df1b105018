/* hvc_sites.h: finds KVM's hypercalls in AArch64 code, and what the opener tells of them. */
#pragma once

#include "common/util.h"
#include "hypercalls_shared.h"

#define HVC_SITE_LIMIT 192

enum hvc_obstacle {
	HVC_PROBED,
	HVC_AT_EDGE,
	HVC_JUMPED_TO,
	HVC_NUMBER_HIDDEN,
	HVC_TAKEN,
	HVC_REFUSED,
	HVC_OBSTACLE_COUNT,
};

/* It has no address, and none of the kernel's code. */
struct hvc_site {
	char function[HVC_FUNCTION_BYTES];
	uint32_t offset;
	uint32_t obstacle;
};

/* The opener's item "hypercalls". Its descriptors are the ring of records, then the probes. */
struct hvc_answer {
	uint64_t count;
	struct hvc_site sites[HVC_SITE_LIMIT];
};

/* @index is that of the hvc in the function's code. The cookie lacks its site. */
typedef void hvc_site_visit(void *owner, size_t index, enum hvc_obstacle obstacle,
			    union hvc_cookie cookie);

/* Visits each `hvc #0` of one function, if that function makes a number of KVM's. */
void hvc_sites_find(const uint32_t *code, size_t count, hvc_site_visit *visit, void *owner);

const char *hvc_obstacle_text(enum hvc_obstacle obstacle);
