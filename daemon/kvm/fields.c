/* The tables that describe the structs of figures.h and report.h. */
#include "kvm/report.h"

#define TIME(key, sum, text)                                             \
	FIELD_AS(key "_ns", struct kvm_window, times[sum], NUMBER, text, \
		 .metric = key "_seconds_total")

#define OWN(member, kind, ...) FIELD(struct kvm_window, member, kind, __VA_ARGS__)
#define TRACED(key, member, kind, text) \
	FIELD_AS(key, struct kvm_window, traced.member, kind, "From the hypervisor's trace: " text)

#define HOST_VIEW                                                                                 \
	OWN(wall_ns, NUMBER, "The time accounted for: the next seven, summed."),                  \
		TIME("guest", SUM_GUEST,                                                          \
		     "From entry to exit, with the world switch; traced_guest_ns if wall_ns is "  \
		     "null."),                                                                    \
		TIME("kernel", SUM_KERNEL, "Handling exits in the host's kernel."),               \
		TIME("vmm", SUM_VMM, "Running in the VMM, between calls of KVM_RUN."),            \
		TIME("halted", SUM_HALTED, "Asleep because the guest was idle."),                 \
		TIME("poll", SUM_POLL, "On a CPU while the guest was idle."),                     \
		TIME("wait", SUM_WAIT, "Ready to run, and waiting for a CPU."),                   \
		TIME("blocked", SUM_BLOCKED,                                                      \
		     "Asleep for another cause: a page fault, a lock, a pause."),                 \
		OWN(lost_ns, NUMBER, "wait_ns, and blocked_ns less paused_ns and offline_ns.",    \
		    .metric = "lost_seconds_total"),                                              \
		OWN(throttled_ns, NUMBER, "Of wait_ns: held by its cgroup's CPU limit.",          \
		    .metric = "throttled_seconds_total"),                                         \
		TIME("memory", SUM_MEMORY, "Of blocked_ns: in a page fault, as for swap."),       \
		TIME("frozen", SUM_FROZEN, "Of blocked_ns: stopped by a signal or the freezer."), \
		TIME("vmm_blocked", SUM_IN_VMM, "Of blocked_ns: asleep in the VMM."),             \
		TIME("kernel_blocked", SUM_IN_KERNEL, "Of blocked_ns: in the kernel otherwise."), \
		TIME("paused", SUM_PAUSED, "Of blocked_ns: paused by its VMM."),                  \
		TIME("offline", SUM_OFFLINE, "Of blocked_ns: switched off by its guest."),        \
		OWN(mmio_exits, NUMBER, "Exits for a device's memory.",                           \
		    .metric = "mmio_exits_total"),                                                \
		OWN(port_exits, NUMBER, "Exits for an I/O port.", .metric = "port_exits_total"),  \
		OWN(page_faults, NUMBER, "Exits for memory that was not mapped.",                 \
		    .metric = "page_faults_total"),                                               \
		OWN(guest_exits, NUMBER,                                                          \
		    "Exits from the guest; traced_exits if wall_ns is null."),                    \
		OWN(vmm_exits, NUMBER, "Returns from KVM_RUN.", .metric = "vmm_exits_total"),     \
		OWN(halts, NUMBER, "Halts that ended.", .metric = "halts_total"),                 \
		OWN(unpaired, NUMBER,                                                             \
		    "Events whose partner was not logged, as the exit of a fast path.",           \
		    .metric = "unpaired_total"),                                                  \
		OWN(max_exit_ns, NUMBER, "The longest exit."),                                    \
		OWN(max_wait_ns, NUMBER, "The longest wait for a CPU that has ended."),           \
		OWN(exits_per_second, REAL, "Exits for each second that it was watched."),        \
		OWN(guest_share, REAL,                                                            \
		    "guest_ns over wall_ns; if that is null, as a share of one CPU."),            \
		OWN(overhead_share, REAL, "kernel_ns and vmm_ns over wall_ns."),                  \
		OWN(lost_share, REAL, "lost_ns over wall_ns."),                                   \
		OWN(blocked_share, REAL, "The part of lost_share that is no wait."),              \
		OWN(blocked_cause, STRING, "Most of that, in words."),                            \
		OWN(wait_share, REAL, "wait_ns over wall_ns.")

static const struct field machine_window_rows[] = { HOST_VIEW };
static const struct field_table machine_window_fields =
	FIELD_TABLE("KvmFigures", struct kvm_window, machine_window_rows);

static const struct field guest_window_rows[] = {
	HOST_VIEW,
	OWN(wait_cause, STRING, "Most of wait_ns, in words."),
	TRACED("traced_exits", sums.guest_exits, NUMBER, "exits, also those handled at EL2."),
	TRACED("traced_guest_ns", sums.guest_ns, NUMBER, "time in the guest alone."),
	TRACED("stays", sums.stays, NUMBER, "stays at EL2 for it."),
	TRACED("stays_per_second", stays_per_second, REAL,
	       "stays for each second that was covered."),
	TRACED("hyp_ns", sums.hyp_ns, NUMBER,
	       "time at EL2, which the host's view counts as guest."),
	TRACED("hyp_share", hyp_share, REAL, "hyp_ns as a share of one CPU."),
	TRACED("max_stay_ns", sums.max_stay_ns, NUMBER, "the longest stay."),
	TRACED("p50_ns", lengths.p50_ns, NUMBER, "the median stay, since start only."),
	TRACED("p99_ns", lengths.p99_ns, NUMBER, "the 99th percentile, since start only."),
	TRACED("p999_ns", lengths.p999_ns, NUMBER, "the 99.9th percentile, since start only."),
};
static const struct field_table guest_window_fields =
	FIELD_TABLE("HypGuestFigures", struct kvm_window, guest_window_rows);

#define EXIT_SUMS                                                                          \
	FIELD(struct exit_window, count, NUMBER, "Exits.", .metric = "exits_total"),       \
		FIELD(struct exit_window, per_second, REAL, "Exits in a second."),         \
		FIELD(struct exit_window, time_ns, NUMBER,                                 \
		      "From each exit to the next entry, less halts and waits for a CPU.", \
		      .metric = "exit_seconds_total"),                                     \
		FIELD_AS("max_ns", struct exit_window, quantiles.max_ns, NUMBER, "The longest.")

static const struct field exit_sum_rows[] = { EXIT_SUMS };
static const struct field_table exit_sum_fields =
	FIELD_TABLE("ExitSums", struct exit_window, exit_sum_rows);

static const struct field exit_time_rows[] = {
	EXIT_SUMS,
	FIELD_AS("p50_ns", struct exit_window, quantiles.p50_ns, NUMBER,
		 "The median, within 6.25%."),
	FIELD_AS("p99_ns", struct exit_window, quantiles.p99_ns, NUMBER, "The 99th percentile."),
	FIELD_AS("p999_ns", struct exit_window, quantiles.p999_ns, NUMBER,
		 "The 99.9th percentile."),
};
static const struct field_table exit_time_fields =
	FIELD_TABLE("ExitTimes", struct exit_window, exit_time_rows);

#define REASON                                                                  \
	FIELD(struct exit_figures, reason, STRING, "The kernel's name for it.", \
	      .flags = FIELD_LABEL)
#define WINDOW(key, window, text, fields) \
	FIELD_AS(key, struct exit_figures, windows[window], OBJECT, text, .table = &fields)

static const struct field vcpu_exit_rows[] = {
	REASON,
	WINDOW("total", WINDOW_TOTAL, "Since start.", exit_time_fields),
	WINDOW("last_1s", WINDOW_1S, "The last whole second.", exit_sum_fields),
	WINDOW("last_10s", WINDOW_10S, "The last 10 whole seconds.", exit_sum_fields),
	WINDOW("last_60s", WINDOW_60S, "The last 60 whole seconds.", exit_sum_fields),
};
static const struct field_table vcpu_exit_fields =
	FIELD_TABLE("VcpuExit", struct exit_figures, vcpu_exit_rows);

static const struct field machine_exit_rows[] = {
	REASON,
	FIELD_WINDOWS(struct exit_figures, windows, &exit_time_fields),
};
static const struct field_table machine_exit_fields =
	FIELD_TABLE("MachineExit", struct exit_figures, machine_exit_rows);

#define EXITS(parent, fields, ...) \
	FIELD(parent, exits, LIST, "Exits by reason.", .table = &fields, __VA_ARGS__)

static const struct field vcpu_rows[] = {
	FIELD(struct vcpu_figures, tid, NUMBER, "Its thread.", .flags = FIELD_LABEL),
	FIELD(struct vcpu_figures, vm, STRING, "Its VM's name."),
	FIELD(struct vcpu_figures, pid, NUMBER, "Its VM's process."),
	FIELD_AS("vcpu", struct vcpu_figures, number, NUMBER, "KVM's number for it."),
	FIELD(struct vcpu_figures, thread, STRING, "Its thread's name."),
	FIELD(struct vcpu_figures, process, STRING, "The process's name."),
	FIELD(struct vcpu_figures, cgroup, STRING, "Its cgroup."),
	FIELD(struct vcpu_figures, ended, BOOL, "Its thread was seen to end."),
	FIELD_WINDOWS(struct vcpu_figures, windows, &guest_window_fields),
	EXITS(struct vcpu_figures, vcpu_exit_fields),
};
const struct field_table vcpu_figures_fields =
	FIELD_TABLE("HypVcpu", struct vcpu_figures, vcpu_rows);

static const struct field wait_rows[] = {
	{ "wait_ns", "Its vCPUs were ready to run, and were kept from a CPU by this.",
	  "seconds_total", .size = sizeof(uint64_t), .type = FIELD_NUMBER },
};
static const struct field_table wait_fields = FIELD_TABLE("VmWait", uint64_t, wait_rows);

static const struct field culprit_rows[] = {
	FIELD(struct culprit_figures, name, STRING,
	      "A VM, which may be this one; a process; or the cgroup that has the limit.",
	      .flags = FIELD_LABEL, .label = "culprit"),
	FIELD(struct culprit_figures, kind, STRING,
	      "vm, process, limit, wakeup (an idle CPU was slow to wake) or other.",
	      .flags = FIELD_LABEL),
	FIELD(struct culprit_figures, pid, NUMBER, "The last process of that name."),
	FIELD(struct culprit_figures, cgroup, STRING, "Its cgroup."),
	FIELD_WINDOWS(struct culprit_figures, wait_ns, &wait_fields),
};
static const struct field_table culprit_fields =
	FIELD_TABLE("VmCulprit", struct culprit_figures, culprit_rows);

static const struct field device_rows[] = {
	FIELD(struct device_figures, space, STRING, "mmio or port."),
	FIELD(struct device_figures, address, ADDRESS,
	      "The guest's physical address, or the port."),
	FIELD(struct device_figures, exits, NUMBER, "It made at least this many exits."),
};
static const struct field_table device_fields =
	FIELD_TABLE("VmDevice", struct device_figures, device_rows);

static const struct field whole_window_rows[] = {
	FIELD(struct whole_window, threads_cpu_ns, NUMBER,
	      "CPU time of the VMM's other threads, with vhost's from Linux 6.4 on.",
	      .metric = "threads_cpu_seconds_total"),
	FIELD(struct whole_window, threads_wait_ns, NUMBER,
	      "Their waits for a CPU, less those of threads that have ended.",
	      .metric = "threads_wait_seconds_total"),
	FIELD(struct whole_window, io_pressure_ns, NUMBER,
	      "Some thread waited for I/O. Null unless the cgroup is the VM's own.",
	      .metric = "io_pressure_seconds_total"),
	FIELD(struct whole_window, memory_pressure_ns, NUMBER, "Some thread waited for memory.",
	      .metric = "memory_pressure_seconds_total"),
	FIELD(struct whole_window, io_pressure_share, REAL, "io_pressure_ns over the time read."),
	FIELD(struct whole_window, memory_pressure_share, REAL, "The same for memory."),
	FIELD(struct whole_window, disk_wait_ns, NUMBER,
	      "Of its vCPUs' halted_ns: while the VMM waited for I/O, as inferred from that."),
	FIELD(struct whole_window, disk_wait_share, REAL, "disk_wait_ns over their wall_ns."),
};
static const struct field_table whole_window_fields =
	FIELD_TABLE("WholeVmFigures", struct whole_window, whole_window_rows);

struct whole_windows {
	struct whole_window windows[WINDOW_COUNT];
};

static const struct field whole_rows[] = {
	FIELD_WINDOWS(struct whole_windows, windows, &whole_window_fields),
};
static const struct field_table whole_fields =
	FIELD_TABLE("WholeVm", struct whole_windows, whole_rows);

static const struct field vm_rows[] = {
	FIELD(struct vm_figures, name, STRING,
	      "As its operator named it, else its unit or process.", .flags = FIELD_LABEL,
	      .label = "vm"),
	FIELD(struct vm_figures, uuid, STRING, "From -uuid, which libvirt sets.",
	      .flags = FIELD_LABEL),
	FIELD(struct vm_figures, pod, TEXT, "The UID of its Kubernetes pod.", .flags = FIELD_LABEL),
	FIELD(struct vm_figures, state, STRING,
	      "running, paused, frozen or ended; or dormant, if no vCPU has run since the daemon "
	      "started."),
	FIELD(struct vm_figures, vmm, STRING, "qemu, firecracker, cloud-hypervisor or crosvm."),
	FIELD(struct vm_figures, pid, NUMBER, "Its process."),
	FIELD(struct vm_figures, process, STRING, "The process's name."),
	FIELD(struct vm_figures, cgroup, STRING, "Its cgroup."),
	FIELD(struct vm_figures, vcpus, NUMBER, "Its vCPUs, whose figures are summed here.",
	      .metric = "vcpus"),
	FIELD(struct vm_figures, ended, BOOL, "All of them were seen to end."),
	FIELD_WINDOWS(struct vm_figures, windows, &guest_window_fields),
	EXITS(struct vm_figures, vcpu_exit_fields),
	FIELD(struct vm_figures, waited_behind, LIST,
	      "wait_ns by what kept it from a CPU, the longest first: 16 rows at most.",
	      .table = &culprit_fields, .metric = "waited_behind"),
	FIELD(struct vm_figures, whole, POINTER,
	      "Beyond its vCPUs, read every few seconds; live only.", .table = &whole_fields,
	      .metric = ""),
	FIELD(struct vm_figures, devices, LIST, "The 4 addresses with most MMIO and port exits.",
	      .table = &device_fields, .flags = FIELD_ROOT_ONLY),
};
const struct field_table vm_figures_fields = FIELD_TABLE("HypVm", struct vm_figures, vm_rows);

static const struct field machine_rows[] = {
	FIELD_STATUS(struct kvm_figures, status),
	FIELD(struct kvm_figures, view, STRING,
	      "\"host\": as KVM's tracepoints see it, which is not time at EL2."),
	FIELD(struct kvm_figures, resolution_ns, NUMBER, "The step of the source's times."),
	FIELD(struct kvm_figures, running_vcpus, NUMBER, "vCPUs that have not ended.",
	      .metric = "vcpus"),
	FIELD(struct kvm_figures, untracked_exits, NUMBER,
	      "Exits of vCPUs past vcpu_limit, which are in no other figure.",
	      .metric = "untracked_exits_total"),
	FIELD(struct kvm_figures, lost_spans, NUMBER,
	      "Long exits and waits that are in the sums but gave no span.",
	      .metric = "lost_spans_total"),
	FIELD(struct kvm_figures, gaps, NUMBER, "How often events were lost or collection stopped.",
	      .metric = "gaps_total"),
	FIELD_WINDOWS(struct kvm_figures, windows, &machine_window_fields),
	EXITS(struct kvm_figures, machine_exit_fields, .metric = ""),
};
static const struct field_table kvm_figures_fields =
	FIELD_TABLE("Kvm", struct kvm_figures, machine_rows);

static const struct field list_rows[] = {
	FIELD_AS("kvm", struct kvm_lists, machine, POINTER,
		 "All VMs together, as the host sees them.", .table = &kvm_figures_fields,
		 .metric = "kvm"),
	FIELD_AS("vms", struct kvm_lists, vm_list, LIST,
		 "VMs that run, and the last few that ended; with detail, all that are kept.",
		 .table = &vm_figures_fields, .metric = "vm", .flags = FIELD_PAGED),
	FIELD_AS("vcpus", struct kvm_lists, vcpu_list, LIST, "Their vCPUs.",
		 .table = &vcpu_figures_fields, .flags = FIELD_PAGED),
	FIELD_AS("vcpus_unlisted", struct kvm_lists, unlisted_vcpus, NUMBER,
		 "vCPUs that only detail lists."),
	FIELD_AS("vcpus_evicted", struct kvm_lists, forgotten_vcpus, NUMBER,
		 "vCPUs forgotten to make room for newer ones."),
};
const struct field_table kvm_lists_fields = FIELD_TABLE("Vms", struct kvm_lists, list_rows);
