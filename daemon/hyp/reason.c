#include "hyp/reason.h"

#include <inttypes.h>

#include "common/text.h"
#include "hyp/text.h"

#define SMCCC_64_BIT 0x40000000U
#define PSCI_BASE 0x84000000U

/* By function number, from Arm's PSCI specification (DEN0022). */
static const char *const psci_names[] = {
	"VERSION",
	"CPU_SUSPEND",
	"CPU_OFF",
	"CPU_ON",
	"AFFINITY_INFO",
	"MIGRATE",
	"MIGRATE_INFO_TYPE",
	"MIGRATE_INFO_UP_CPU",
	"SYSTEM_OFF",
	"SYSTEM_RESET",
	"FEATURES",
	"CPU_FREEZE",
	"CPU_DEFAULT_SUSPEND",
	"NODE_HW_STATE",
	"SYSTEM_SUSPEND",
	"SET_SUSPEND_MODE",
	"STAT_RESIDENCY",
	"STAT_COUNT",
	"SYSTEM_RESET2",
	"MEM_PROTECT",
};

static void name_smc(uint32_t id, char name[HYP_NAME_BYTES])
{
	uint32_t function = (id & ~SMCCC_64_BIT) - PSCI_BASE;

	if (function < ARRAY_SIZE(psci_names))
		snprintf(name, HYP_NAME_BYTES, "host_smc:PSCI_%s", psci_names[function]);
	else
		snprintf(name, HYP_NAME_BYTES, "host_smc:0x%08" PRIx32, id);
}

void hyp_reason_of(const struct hyp_event *event, char name[HYP_NAME_BYTES])
{
	/* A hypercall's number is an index that differs between kernels, so it stays a number. */
	if (event->type == HYP_HCALL)
		snprintf(name, HYP_NAME_BYTES, "host_hcall:%" PRIu64, event->value);
	else if (event->type == HYP_SMC)
		name_smc((uint32_t)event->value, name);
	else if (event->type == HYP_MEM_ABORT)
		text_set(name, HYP_NAME_BYTES, "host_mem_abort");
	else if (event->type == HYP_OTHER || event->reason == HYP_REASON_NAMED)
		text_copy(name, HYP_NAME_BYTES, event->name, event->name_length);
	else
		text_set(name, HYP_NAME_BYTES,
			 hyp_reason_name(event->reason) ?: HYP_REASON_UNKNOWN);
}
