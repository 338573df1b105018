#include "hyp/names.h"

#include <bpf/btf.h>
#include <errno.h>
#include <string.h>

#include "common/text.h"

#define ENUM_NAME "__kvm_host_smccc_func"
#define PREFIX "__KVM_HOST_SMCCC_FUNC_"
#define SMCCC_64_BIT 0x40000000U
#define STANDARD_BASE 0x84000000U

/* clang-format off */
/* By function number, from Arm's PSCI (DEN0022), TRNG (DEN0098) and FF-A (DEN0077). */
static const char *const standard_services[] = {
	[0x00] = "PSCI_VERSION", "PSCI_CPU_SUSPEND", "PSCI_CPU_OFF", "PSCI_CPU_ON",
	"PSCI_AFFINITY_INFO", "PSCI_MIGRATE", "PSCI_MIGRATE_INFO_TYPE", "PSCI_MIGRATE_INFO_UP_CPU",
	"PSCI_SYSTEM_OFF", "PSCI_SYSTEM_RESET", "PSCI_FEATURES", "PSCI_CPU_FREEZE",
	"PSCI_CPU_DEFAULT_SUSPEND", "PSCI_NODE_HW_STATE", "PSCI_SYSTEM_SUSPEND",
	"PSCI_SET_SUSPEND_MODE", "PSCI_STAT_RESIDENCY", "PSCI_STAT_COUNT", "PSCI_SYSTEM_RESET2",
	"PSCI_MEM_PROTECT", "PSCI_MEM_PROTECT_CHECK_RANGE", "PSCI_SYSTEM_OFF2",
	[0x50] = "TRNG_VERSION", "TRNG_FEATURES", "TRNG_GET_UUID", "TRNG_RND",
	[0x60] = "FFA_ERROR", "FFA_SUCCESS", "FFA_INTERRUPT", "FFA_VERSION", "FFA_FEATURES",
	"FFA_RX_RELEASE", "FFA_RXTX_MAP", "FFA_RXTX_UNMAP", "FFA_PARTITION_INFO_GET", "FFA_ID_GET",
	"FFA_MSG_POLL", "FFA_MSG_WAIT", "FFA_YIELD", "FFA_RUN", "FFA_MSG_SEND",
	"FFA_MSG_SEND_DIRECT_REQ", "FFA_MSG_SEND_DIRECT_RESP", "FFA_MEM_DONATE", "FFA_MEM_LEND",
	"FFA_MEM_SHARE", "FFA_MEM_RETRIEVE_REQ", "FFA_MEM_RETRIEVE_RESP", "FFA_MEM_RELINQUISH",
	"FFA_MEM_RECLAIM", "FFA_MEM_OP_PAUSE", "FFA_MEM_OP_RESUME", "FFA_MEM_FRAG_RX",
	"FFA_MEM_FRAG_TX", "FFA_NORMAL_WORLD_RESUME", "FFA_NOTIFICATION_BITMAP_CREATE",
	"FFA_NOTIFICATION_BITMAP_DESTROY", "FFA_NOTIFICATION_BIND", "FFA_NOTIFICATION_UNBIND",
	"FFA_NOTIFICATION_SET", "FFA_NOTIFICATION_GET", "FFA_NOTIFICATION_INFO_GET",
	"FFA_RX_ACQUIRE", "FFA_SPM_ID_GET", "FFA_MSG_SEND2", "FFA_SECONDARY_EP_REGISTER",
	"FFA_MEM_PERM_GET", "FFA_MEM_PERM_SET", "FFA_CONSOLE_LOG", "FFA_PARTITION_INFO_GET_REGS",
	"FFA_EL3_INTR_HANDLE", "FFA_MSG_SEND_DIRECT_REQ2", "FFA_MSG_SEND_DIRECT_RESP2",
};
/* clang-format on */

/* From SMCCC (DEN0028). */
static const struct {
	uint32_t id;
	const char *name;
} architecture_calls[] = {
	{ 0x80000000, "SMCCC_VERSION" },	   { 0x80000001, "SMCCC_ARCH_FEATURES" },
	{ 0x80000002, "SMCCC_ARCH_SOC_ID" },	   { 0x80003fff, "SMCCC_ARCH_WORKAROUND_3" },
	{ 0x80007fff, "SMCCC_ARCH_WORKAROUND_2" }, { 0x80008000, "SMCCC_ARCH_WORKAROUND_1" },
};

const char *smc_name(uint64_t id)
{
	uint32_t function = (uint32_t)id & ~SMCCC_64_BIT;

	if (function - STANDARD_BASE < ARRAY_SIZE(standard_services))
		return standard_services[function - STANDARD_BASE];
	for (size_t i = 0; i < ARRAY_SIZE(architecture_calls); i++)
		if (architecture_calls[i].id == function)
			return architecture_calls[i].name;
	return NULL;
}

/*
 * The enum also marks its ranges, with the number of the hypercall that follows: upstream in
 * capitals, and Android where the numbers of modules begin.
 */
static const char *hypercall_of(const char *enumerator)
{
	const char *name;

	if (!enumerator || strncmp(enumerator, PREFIX, strlen(PREFIX)) != 0)
		return NULL;
	name = enumerator + strlen(PREFIX);
	if (!strpbrk(name, "abcdefghijklmnopqrstuvwxyz") || !strcmp(name, "__dynamic_hcalls"))
		return NULL;
	return name;
}

static int take_enum(struct hypercall_names *names, const struct btf *btf)
{
	int id = btf__find_by_name_kind(btf, ENUM_NAME, BTF_KIND_ENUM);
	const struct btf_type *type = id > 0 ? btf__type_by_id(btf, id) : NULL;
	int result = -ENODATA;

	for (size_t i = 0; type && i < btf_vlen(type); i++) {
		const struct btf_enum *value = &btf_enum(type)[i];
		const char *name = hypercall_of(btf__name_by_offset(btf, value->name_off));

		if (name && (uint32_t)value->val < HYPERCALL_NUMBER_LIMIT) {
			TEXT_SET(names->names[value->val], name);
			result = 0;
		}
	}
	return result;
}

int hypercall_names_read(struct hypercall_names *names, const char *path)
{
	struct btf *btf;
	int result;

	if (access(path, R_OK) < 0)
		return -errno;
	btf = btf__parse(path, NULL);
	if (!btf)
		return -ENOEXEC;
	result = take_enum(names, btf);
	btf__free(btf);
	return result;
}

const char *hypercall_names_fault(int error)
{
	if (error == -ENODATA)
		return "it has no enum " ENUM_NAME ", so it is not of an arm64 kernel with KVM";
	if (error == -ENOEXEC)
		return "it is neither BTF nor an uncompressed vmlinux with BTF";
	return strerror(-error);
}
