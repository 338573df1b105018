#include "formats/kernel_words.h"

#include <errno.h>
#include <inttypes.h>

#include "common/text.h"

/* kvm_exit's field "isa". */
#define ISA_SVM 2
/* VMX keeps flags above its exit reason. */
#define VMX_REASON_MASK 0xffff

struct word {
	uint32_t number;
	const char *word;
};

/* clang-format off */
static const struct word arm64_exits[] = {
	{ 0, "IRQ" }, { 1, "SERROR" }, { 2, "TRAP" },
	{ 0 },
};

static const struct word arm64_classes[] = {
	{ 0x0, "UNKNOWN" }, { 0x1, "WFx" }, { 0x3, "CP15_32" }, { 0x4, "CP15_64" },
	{ 0x5, "CP14_MR" }, { 0x6, "CP14_LS" }, { 0x7, "FP_ASIMD" }, { 0x8, "CP10_ID" },
	{ 0x9, "PAC" }, { 0xc, "CP14_64" }, { 0x15, "SVC64" }, { 0x16, "HVC64" },
	{ 0x17, "SMC64" }, { 0x18, "SYS64" }, { 0x19, "SVE" }, { 0x1a, "ERET" },
	{ 0x1f, "IMP_DEF" }, { 0x20, "IABT_LOW" }, { 0x21, "IABT_CUR" }, { 0x22, "PC_ALIGN" },
	{ 0x24, "DABT_LOW" }, { 0x25, "DABT_CUR" }, { 0x26, "SP_ALIGN" }, { 0x28, "FP_EXC32" },
	{ 0x2c, "FP_EXC64" }, { 0x2f, "SERROR" }, { 0x30, "BREAKPT_LOW" }, { 0x31, "BREAKPT_CUR" },
	{ 0x32, "SOFTSTP_LOW" }, { 0x33, "SOFTSTP_CUR" }, { 0x34, "WATCHPT_LOW" },
	{ 0x35, "WATCHPT_CUR" }, { 0x38, "BKPT32" }, { 0x3a, "VECTOR32" }, { 0x3c, "BRK64" },
	{ 0 },
};

static const struct word vmx_exits[] = {
	{ 0, "EXCEPTION_NMI" }, { 1, "EXTERNAL_INTERRUPT" }, { 2, "TRIPLE_FAULT" },
	{ 3, "INIT_SIGNAL" }, { 4, "SIPI_SIGNAL" }, { 7, "INTERRUPT_WINDOW" }, { 8, "NMI_WINDOW" },
	{ 9, "TASK_SWITCH" }, { 10, "CPUID" }, { 12, "HLT" }, { 13, "INVD" }, { 14, "INVLPG" },
	{ 15, "RDPMC" }, { 16, "RDTSC" }, { 18, "VMCALL" }, { 19, "VMCLEAR" }, { 20, "VMLAUNCH" },
	{ 21, "VMPTRLD" }, { 22, "VMPTRST" }, { 23, "VMREAD" }, { 24, "VMRESUME" },
	{ 25, "VMWRITE" }, { 26, "VMOFF" }, { 27, "VMON" }, { 28, "CR_ACCESS" },
	{ 29, "DR_ACCESS" }, { 30, "IO_INSTRUCTION" }, { 31, "MSR_READ" }, { 32, "MSR_WRITE" },
	{ 33, "INVALID_STATE" }, { 34, "MSR_LOAD_FAIL" }, { 36, "MWAIT_INSTRUCTION" },
	{ 37, "MONITOR_TRAP_FLAG" }, { 39, "MONITOR_INSTRUCTION" }, { 40, "PAUSE_INSTRUCTION" },
	{ 41, "MCE_DURING_VMENTRY" }, { 43, "TPR_BELOW_THRESHOLD" }, { 44, "APIC_ACCESS" },
	{ 45, "EOI_INDUCED" }, { 46, "GDTR_IDTR" }, { 47, "LDTR_TR" }, { 48, "EPT_VIOLATION" },
	{ 49, "EPT_MISCONFIG" }, { 50, "INVEPT" }, { 51, "RDTSCP" }, { 52, "PREEMPTION_TIMER" },
	{ 53, "INVVPID" }, { 54, "WBINVD" }, { 55, "XSETBV" }, { 56, "APIC_WRITE" },
	{ 57, "RDRAND" }, { 58, "INVPCID" }, { 59, "VMFUNC" }, { 60, "ENCLS" }, { 61, "RDSEED" },
	{ 62, "PML_FULL" }, { 63, "XSAVES" }, { 64, "XRSTORS" }, { 67, "UMWAIT" },
	{ 68, "TPAUSE" }, { 74, "BUS_LOCK" }, { 75, "NOTIFY" }, { 77, "TDCALL" },
	{ 84, "MSR_READ_IMM" }, { 85, "MSR_WRITE_IMM" },
	{ 0 },
};

static const struct word svm_exits[] = {
	{ 0x0, "read_cr0" }, { 0x2, "read_cr2" }, { 0x3, "read_cr3" }, { 0x4, "read_cr4" },
	{ 0x8, "read_cr8" }, { 0x10, "write_cr0" }, { 0x12, "write_cr2" }, { 0x13, "write_cr3" },
	{ 0x14, "write_cr4" }, { 0x18, "write_cr8" }, { 0x20, "read_dr0" }, { 0x21, "read_dr1" },
	{ 0x22, "read_dr2" }, { 0x23, "read_dr3" }, { 0x24, "read_dr4" }, { 0x25, "read_dr5" },
	{ 0x26, "read_dr6" }, { 0x27, "read_dr7" }, { 0x30, "write_dr0" }, { 0x31, "write_dr1" },
	{ 0x32, "write_dr2" }, { 0x33, "write_dr3" }, { 0x34, "write_dr4" }, { 0x35, "write_dr5" },
	{ 0x36, "write_dr6" }, { 0x37, "write_dr7" }, { 0x40, "DE excp" }, { 0x41, "DB excp" },
	{ 0x43, "BP excp" }, { 0x44, "OF excp" }, { 0x45, "BR excp" }, { 0x46, "UD excp" },
	{ 0x47, "NM excp" }, { 0x48, "DF excp" }, { 0x4a, "TS excp" }, { 0x4b, "NP excp" },
	{ 0x4c, "SS excp" }, { 0x4d, "GP excp" }, { 0x4e, "PF excp" }, { 0x50, "MF excp" },
	{ 0x51, "AC excp" }, { 0x52, "MC excp" }, { 0x53, "XF excp" }, { 0x60, "interrupt" },
	{ 0x61, "nmi" }, { 0x62, "smi" }, { 0x63, "init" }, { 0x64, "vintr" },
	{ 0x65, "cr0_sel_write" }, { 0x66, "read_idtr" }, { 0x67, "read_gdtr" },
	{ 0x68, "read_ldtr" }, { 0x69, "read_rt" }, { 0x6a, "write_idtr" }, { 0x6b, "write_gdtr" },
	{ 0x6c, "write_ldtr" }, { 0x6d, "write_rt" }, { 0x6e, "rdtsc" }, { 0x6f, "rdpmc" },
	{ 0x70, "pushf" }, { 0x71, "popf" }, { 0x72, "cpuid" }, { 0x73, "rsm" }, { 0x74, "iret" },
	{ 0x75, "swint" }, { 0x76, "invd" }, { 0x77, "pause" }, { 0x78, "hlt" },
	{ 0x79, "invlpg" }, { 0x7a, "invlpga" }, { 0x7b, "io" }, { 0x7c, "msr" },
	{ 0x7d, "task_switch" }, { 0x7e, "ferr_freeze" }, { 0x7f, "shutdown" }, { 0x80, "vmrun" },
	{ 0x81, "hypercall" }, { 0x82, "vmload" }, { 0x83, "vmsave" }, { 0x84, "stgi" },
	{ 0x85, "clgi" }, { 0x86, "skinit" }, { 0x87, "rdtscp" }, { 0x88, "icebp" },
	{ 0x89, "wbinvd" }, { 0x8a, "monitor" }, { 0x8b, "mwait" }, { 0x8d, "xsetbv" },
	{ 0x8f, "write_efer_trap" }, { 0x90, "write_cr0_trap" }, { 0x94, "write_cr4_trap" },
	{ 0x98, "write_cr8_trap" }, { 0xa2, "invpcid" }, { 0xa5, "buslock" },
	{ 0xa6, "idle-halt" }, { 0x400, "npf" }, { 0x401, "avic_incomplete_ipi" },
	{ 0x402, "avic_unaccelerated_access" }, { 0x403, "vmgexit" },
	{ 0 },
};

static const struct word userspace_exits[] = {
	{ 0, "KVM_EXIT_UNKNOWN" }, { 1, "KVM_EXIT_EXCEPTION" }, { 2, "KVM_EXIT_IO" },
	{ 3, "KVM_EXIT_HYPERCALL" }, { 4, "KVM_EXIT_DEBUG" }, { 5, "KVM_EXIT_HLT" },
	{ 6, "KVM_EXIT_MMIO" }, { 7, "KVM_EXIT_IRQ_WINDOW_OPEN" }, { 8, "KVM_EXIT_SHUTDOWN" },
	{ 9, "KVM_EXIT_FAIL_ENTRY" }, { 10, "KVM_EXIT_INTR" }, { 11, "KVM_EXIT_SET_TPR" },
	{ 12, "KVM_EXIT_TPR_ACCESS" }, { 16, "KVM_EXIT_NMI" }, { 17, "KVM_EXIT_INTERNAL_ERROR" },
	{ 24, "KVM_EXIT_SYSTEM_EVENT" }, { 26, "KVM_EXIT_IOAPIC_EOI" }, { 27, "KVM_EXIT_HYPERV" },
	{ 28, "KVM_EXIT_ARM_NISV" }, { 29, "KVM_EXIT_X86_RDMSR" }, { 30, "KVM_EXIT_X86_WRMSR" },
	{ 0 },
};

static const struct word mmio_types[] = {
	{ 0, "unsatisfied-read" }, { 1, "read" }, { 2, "write" },
	{ 0 },
};
/* clang-format on */

/* Linux 4.14 moved the higher bits, so this goes by what holds before and since. */
static const char *task_state(uint64_t state)
{
	static const char *const letters[] = { "S", "D", "T", "t", "X", "Z", "P", "I" };
	const uint64_t old_idle = 0x402;

	if (!(state & 0xff))
		return state ? "R+" : "R";
	return (state & old_idle) == old_idle ? "I" : letters[__builtin_ctzll(state)];
}

static uint64_t number_of(const struct named_event *named, const char *field)
{
	const struct named_value *value = named_event_find(named, field);

	return value ? value->number : 0;
}

static const struct word *table_of(const struct named_event *named, const char *field)
{
	if (!strcmp(field, "ret") || !strcmp(field, "idx"))
		return arm64_exits;
	if (named_event_find(named, "vcpu_pc"))
		return arm64_classes;
	if (!strcmp(field, "exit_reason"))
		return number_of(named, "isa") == ISA_SVM ? svm_exits : vmx_exits;
	if (!strcmp(named->name, "kvm_userspace_exit"))
		return userspace_exits;
	return strcmp(named->name, "kvm_mmio") == 0 ? mmio_types : NULL;
}

void kernel_word(const struct named_event *named, const char *field, uint64_t number,
		 char word[EVENT_TEXT_BYTES])
{
	const struct word *table;
	int32_t error;

	if (!strcmp(field, "prev_state")) {
		text_set(word, EVENT_TEXT_BYTES, task_state(number));
		return;
	}
	table = table_of(named, field);
	error = table == userspace_exits ? (int32_t)number_of(named, "errno") : 0;
	if (error < 0) {
		text_set(word, EVENT_TEXT_BYTES, error == -EINTR ? "restart" : "error");
		return;
	}
	number &= table == vmx_exits ? VMX_REASON_MASK : UINT32_MAX;
	while (table && table->word && table->number != number)
		table++;
	if (table && table->word)
		text_set(word, EVENT_TEXT_BYTES, table->word);
	else
		snprintf(word, EVENT_TEXT_BYTES, "0x%" PRIx64, number);
}
