#include "hyp/reason.h"

#include <inttypes.h>

#include "common/text.h"
#include "hyp/names.h"
#include "hyp/text.h"

/* The keys that were released spell out PSCI's functions up to MEM_PROTECT, and no others. */
static void name_smc(uint32_t id, char name[HYP_NAME_BYTES])
{
	if ((id & ~0x40000000U) - 0x84000000U <= 0x13)
		snprintf(name, HYP_NAME_BYTES, "host_smc:%s", smc_name(id));
	else
		snprintf(name, HYP_NAME_BYTES, "host_smc:0x%08" PRIx32, id);
}

void hyp_reason_of(const struct hyp_event *event, char name[HYP_NAME_BYTES])
{
	if (event->value == UNKNOWN && (event->type == HYP_HCALL || event->type == HYP_SMC))
		text_set(name, HYP_NAME_BYTES, hyp_details[event->detail].event);
	else if (event->type == HYP_HCALL)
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
