#include "core/hyp_detail.h"

#include <inttypes.h>
#include <string.h>

const unsigned int hyp_enter_messages[2] = { 476, 588 }, hyp_exit_messages[2] = { 477, 584 };

/* clang-format off */
const struct hyp_detail_shape hyp_details[DETAIL_COUNT] = {
	[DETAIL_HCALL] = { "host_hcall", { 478, 582 }, { { "id", 1 }, { "invalid", 2 } } },
	[DETAIL_SMC] = { "host_smc", { 479, 583 },
			 { { "id", 1 }, { "forwarded", 2, .alias = "invalid" } } },
	[DETAIL_ABORT] = { "host_mem_abort", { 480, 587 },
			   { { "esr", 1, ARGUMENT_HEX, true }, { "addr", 2, ARGUMENT_HEX, true } } },
	[DETAIL_FFA] = { "host_ffa_call", { 578, 578 },
			 { { "func_id", 1, ARGUMENT_HEX, .alias = "ffa_func" }, { "handled", 6 },
			   { "err", 7, ARGUMENT_SIGNED } } },
	[DETAIL_IDMAP] = { "iommu_idmap", { 580, 585 },
			   { { "from", 1, ARGUMENT_HEX, true }, { "to", 2, ARGUMENT_HEX, true },
			     { "prot", 3, ARGUMENT_HEX } } },
	[DETAIL_IDMAP_COMPLETE] = { "iommu_idmap_complete", { 589, 589 }, { { "map", 1 } } },
	[DETAIL_ILLEGAL_TRAP] = { "vcpu_illegal_trap", { 590, 590 },
				  { { "esr", 1, ARGUMENT_HEX, true, "esr_el2" } } },
	[DETAIL_MEM_PROTECT] = { "psci_mem_protect", { 581, 586 }, { { "count", 1 }, { "was", 2 } } },
	[DETAIL_PROBED] = { "hypercall", { 478 }, { { "id", 1 }, { "tid" }, { "call_ns" } } },
};
/* clang-format on */

enum hyp_detail hyp_detail_named(const char *event, size_t length)
{
	for (enum hyp_detail detail = DETAIL_HCALL; detail < DETAIL_PROBED; detail++)
		if (!strncmp(hyp_details[detail].event, event, length) &&
		    strlen(hyp_details[detail].event) == length)
			return detail;
	return DETAIL_NONE;
}

void hyp_argument_print(const struct hyp_argument *argument, uint64_t value,
			char text[HYP_ARGUMENT_BYTES])
{
	if (argument->form == ARGUMENT_HEX)
		snprintf(text, HYP_ARGUMENT_BYTES, "0x%" PRIx64, value);
	else if (argument->form == ARGUMENT_SIGNED)
		snprintf(text, HYP_ARGUMENT_BYTES, "%" PRId32, (int32_t)value);
	else
		snprintf(text, HYP_ARGUMENT_BYTES, "%" PRIu64, value);
}
