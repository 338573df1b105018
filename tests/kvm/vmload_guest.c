/* The workload's guest, for arm64 and x86-64. */
#include <linux/kvm.h>
#include <stddef.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

#include "vmload.h"

#define MEMORY_BYTES 0x10000
#define CODE_ADDRESS 0x1000
#define MMIO_ADDRESS 0x20000
#define CALL(fd, request, argument) must(ioctl(fd, request, argument), #request)

/* Labels of the assembly below. They cannot be reached through the GOT. */
#define LABEL extern __attribute__((visibility("hidden"))) const char
LABEL guest_begin[], guest_end[];

static char *add_memory(int vm)
{
	char *memory = mmap(NULL, MEMORY_BYTES, PROT_READ | PROT_WRITE,
			    MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
	struct kvm_userspace_memory_region region = { .memory_size = MEMORY_BYTES,
						      .userspace_addr = (uintptr_t)memory };

	must(memory == MAP_FAILED ? -1 : 0, "mmap");
	memcpy(memory + CODE_ADDRESS, guest_begin, (uintptr_t)guest_end - (uintptr_t)guest_begin);
	CALL(vm, KVM_SET_USER_MEMORY_REGION, &region);
	return memory;
}

#ifdef __aarch64__

#define VM_TYPE_PROTECTED (1UL << 31)
#define TIMER_INTERRUPT 27
#define PAGES_ADDRESS 0x1000000

/* x0 is the MMIO address, x1 the spins, x2 the halt in timer ticks. Interrupts stay masked.
 * First it writes to x4 pages from x5 on. */
__asm__(".pushsection .rodata\n .balign 4\n"
	"guest_begin: cbz x4, 6f\n"
	"5:	str w4, [x5]\n add x5, x5, #4096\n subs x4, x4, #1\n b.ne 5b\n"
	"6:	cbz x2, 1f\n"
	"	mov x3, #0xff\n msr icc_pmr_el1, x3\n"
	"	mov x3, #1\n msr icc_igrpen1_el1, x3\n"
	"1:	mov x3, x1\n"
	"2:	subs x3, x3, #1\n b.hs 2b\n"
	"	cbz x2, 4f\n"
	"	msr cntv_tval_el0, x2\n mov x3, #1\n msr cntv_ctl_el0, x3\n isb\n"
	"3:	wfi\n mrs x3, cntv_ctl_el0\n tbz x3, #2, 3b\n"
	"	msr cntv_ctl_el0, xzr\n isb\n"
	"4:	str w3, [x0]\n b 1b\n"
	"guest_end: .popsection");

static void set_register(int vcpu, size_t offset, uint64_t value)
{
	struct kvm_one_reg one = { KVM_REG_ARM64 | KVM_REG_SIZE_U64 | KVM_REG_ARM_CORE | offset / 4,
				   (uintptr_t)&value };

	CALL(vcpu, KVM_SET_ONE_REG, &one);
}

static void set_attribute(int device, uint32_t group, uint64_t attribute, uint64_t value)
{
	struct kvm_device_attr setting = { 0, group, attribute, (uintptr_t)&value };

	CALL(device, KVM_SET_DEVICE_ATTR, &setting);
}

/* Set up from here, since the guest's own writes would be exits. */
static void add_interrupt_controller(int vm)
{
	struct kvm_create_device gic = { .type = KVM_DEV_TYPE_ARM_VGIC_V3 };

	CALL(vm, KVM_CREATE_DEVICE, &gic);
	set_attribute(gic.fd, KVM_DEV_ARM_VGIC_GRP_ADDR, KVM_VGIC_V3_ADDR_TYPE_DIST, 0x100000);
	set_attribute(gic.fd, KVM_DEV_ARM_VGIC_GRP_ADDR, KVM_VGIC_V3_ADDR_TYPE_REDIST, 0x200000);
	set_attribute(gic.fd, KVM_DEV_ARM_VGIC_GRP_CTRL, KVM_DEV_ARM_VGIC_CTRL_INIT, 0);
	/* GICD_CTLR, GICR_IGROUPR0 and GICR_ISENABLER0. */
	set_attribute(gic.fd, KVM_DEV_ARM_VGIC_GRP_DIST_REGS, 0, 0x12);
	set_attribute(gic.fd, KVM_DEV_ARM_VGIC_GRP_REDIST_REGS, 0x10080, UINT32_MAX);
	set_attribute(gic.fd, KVM_DEV_ARM_VGIC_GRP_REDIST_REGS, 0x10100, 1U << TIMER_INTERRUPT);
}

/* Huge pages would be mapped with one fault. */
static void add_pages(int vm, int vcpu, uint64_t pages)
{
	char *memory = mmap(NULL, pages * 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS,
			    -1, 0);
	struct kvm_userspace_memory_region region = { 1, 0, PAGES_ADDRESS, pages * 4096,
						      (uintptr_t)memory };

	must(memory == MAP_FAILED ? -1 : 0, "mmap");
	madvise(memory, pages * 4096, MADV_NOHUGEPAGE);
	CALL(vm, KVM_SET_USER_MEMORY_REGION, &region);
	set_register(vcpu, offsetof(struct kvm_regs, regs.regs[4]), pages);
	set_register(vcpu, offsetof(struct kvm_regs, regs.regs[5]), PAGES_ADDRESS);
}

int guest_create(int kvm, const struct guest_plan *plan)
{
	int vm = CALL(kvm, KVM_CREATE_VM, plan->protected ? VM_TYPE_PROTECTED : 0);
	struct kvm_vcpu_init init;
	uint64_t ticks_per_s;
	int vcpu;

	add_memory(vm);
	vcpu = CALL(vm, KVM_CREATE_VCPU, 0);
	CALL(vm, KVM_ARM_PREFERRED_TARGET, &init);
	CALL(vcpu, KVM_ARM_VCPU_INIT, &init);
	if (plan->halt_us)
		add_interrupt_controller(vm);
	if (plan->pages)
		add_pages(vm, vcpu, plan->pages);

	__asm__("mrs %0, cntfrq_el0" : "=r"(ticks_per_s));
	set_register(vcpu, offsetof(struct kvm_regs, regs.pc), CODE_ADDRESS);
	set_register(vcpu, offsetof(struct kvm_regs, regs.regs[0]), MMIO_ADDRESS);
	set_register(vcpu, offsetof(struct kvm_regs, regs.regs[1]), plan->spins);
	set_register(vcpu, offsetof(struct kvm_regs, regs.regs[2]),
		     plan->halt_us * ticks_per_s / 1000000);
	return vcpu;
}

#else

#define TIMER_VECTOR 0x20

LABEL guest_timer[];

/* Real mode. %es:0 is the MMIO address, %esi the spins, %edi the halt in ns of x2APIC timer. */
__asm__(".pushsection .rodata\n .code16\n"
	".macro set_msr number, value\n"
	"	mov $\\number, %ecx\n mov \\value, %eax\n xor %edx, %edx\n wrmsr\n"
	".endm\n"
	"guest_begin: test %edi, %edi\n jz 1f\n"
	"	set_msr 0x1b, $0xfee00d00\n set_msr 0x80f, $0x1ff\n"
	"	set_msr 0x832, $0x20\n set_msr 0x83e, $0xb\n"
	"1:	mov %esi, %ecx\n"
	"2:	sub $1, %ecx\n jnc 2b\n"
	"	test %edi, %edi\n jz 3f\n"
	"	set_msr 0x838, %edi\n sti\n hlt\n cli\n"
	"3:	mov %al, %es:0\n jmp 1b\n"
	"guest_timer: set_msr 0x80b, $0\n iret\n"
	"guest_end: .code64\n .popsection");

static void allow_x2apic(int vcpu)
{
	union {
		struct kvm_cpuid2 list;
		char room[sizeof(struct kvm_cpuid2) + sizeof(struct kvm_cpuid_entry2)];
	} cpuid = { .room = { 0 } };

	cpuid.list.nent = 1;
	cpuid.list.entries[0] = (struct kvm_cpuid_entry2){ .function = 1, .ecx = 1U << 21 };
	CALL(vcpu, KVM_SET_CPUID2, &cpuid);
}

int guest_create(int kvm, const struct guest_plan *plan)
{
	/* No VM type is protected here, so the kernel refuses this one. */
	int vm = CALL(kvm, KVM_CREATE_VM, plan->protected ? 1UL << 31 : 0);
	struct kvm_regs registers = { .rip = CODE_ADDRESS,
				      .rflags = 2,
				      .rsp = 2 * CODE_ADDRESS,
				      .rsi = plan->spins,
				      .rdi = plan->halt_us * 1000 };
	uint32_t handler = CODE_ADDRESS + (uintptr_t)guest_timer - (uintptr_t)guest_begin;
	struct kvm_sregs segments;
	int vcpu;

	CALL(vm, KVM_SET_TSS_ADDR, 0xfffbd000UL);
	CALL(vm, KVM_CREATE_IRQCHIP, 0);
	memcpy(add_memory(vm) + TIMER_VECTOR * sizeof(handler), &handler, sizeof(handler));
	vcpu = CALL(vm, KVM_CREATE_VCPU, 0);
	allow_x2apic(vcpu);

	CALL(vcpu, KVM_GET_SREGS, &segments);
	segments.cs.base = segments.cs.selector = 0;
	segments.es.base = MMIO_ADDRESS;
	segments.es.selector = MMIO_ADDRESS >> 4;
	CALL(vcpu, KVM_SET_SREGS, &segments);
	CALL(vcpu, KVM_SET_REGS, &registers);
	return vcpu;
}

#endif
