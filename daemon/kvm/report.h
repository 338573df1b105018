/* report.h: the lists of VMs and vCPUs, and the machine's sums, for the hyp section. */
#pragma once

#include "core/collector.h"
#include "kvm/figures.h"
#include "kvm/whole.h"

#define LISTED_DEVICES 4

struct device_figures {
	const char *space;
	uint64_t address;
	uint64_t exits;
};

struct vcpu_figures {
	uint64_t tid;
	uint64_t pid;
	uint64_t number;
	const char *vm;
	const char *thread;
	const char *process;
	const char *cgroup;
	bool ended;
	/* Of one that only the hypervisor's trace knows. */
	const struct thread *who;
	struct vcpu_hold hold;
	struct kvm_window windows[WINDOW_COUNT];
	struct field_list exits;
};

struct vm_figures {
	const char *name;
	const char *vmm;
	uint64_t pid;
	const char *process;
	const char *cgroup;
	const char *uuid;
	char pod[UUID_BYTES];
	uint64_t vcpus;
	bool ended;
	const char *state;
	uint64_t age_ns;
	struct kvm_window windows[WINDOW_COUNT];
	struct field_list exits;
	struct field_list waited_behind;
	struct field_list devices;
	/* NULL, or @whole_windows. */
	const struct whole_window *whole;

	struct whole_window whole_windows[WINDOW_COUNT];
	struct culprit_figures culprit_items[VM_CULPRIT_LIMIT];
	struct device_figures device_items[LISTED_DEVICES];
};

struct kvm_figures {
	struct status status;
	const char *view;
	uint64_t resolution_ns;
	uint64_t running_vcpus;
	uint64_t untracked_exits;
	uint64_t lost_spans;
	uint64_t gaps;
	struct kvm_window windows[WINDOW_COUNT];
	struct field_list exits;
};

extern const struct field_table vcpu_figures_fields, vm_figures_fields, kvm_lists_fields;

/* Borrowed until the next fill or change of the model. @vcpus is NULL without memory. */
struct kvm_lists {
	struct kvm_figures *machine;
	/* Each pair is a struct field_list. A VM's vCPUs are together, in the order of @vms. */
	union {
		struct {
			struct vm_figures *vms;
			size_t vm_count;
		};
		struct field_list vm_list;
	};
	union {
		struct {
			struct vcpu_figures *vcpus;
			size_t vcpu_count;
		};
		struct field_list vcpu_list;
	};
	/* Room for the names of the spare vCPUs. */
	struct thread *spare_threads;
	uint64_t unlisted_vcpus;
	uint64_t forgotten_vcpus;
};

struct kvm_report;

struct kvm_report *kvm_report_new(void);
void kvm_report_free(struct kvm_report *report);

struct kvm_choice {
	const struct report_request *request;
	/* Also the VMs that ended long ago. */
	bool all;
	/* Both lists get room for this many more. */
	size_t spare;
	/* May be NULL. */
	const struct whole *whole;
};

/* The status is left to the caller. */
struct kvm_lists kvm_report_fill(struct kvm_report *report, const struct kvm_model *model,
				 const struct kvm_choice *choice);

/* By its name, cut as names are, or by the number of its process or of @tid. NULL fits all. */
bool kvm_is_called(const char *asked, const char *name, uint64_t pid, uint64_t tid);

/* A VM of no figures, which borrows its names from @thread. */
void kvm_vm_of_thread(struct vm_figures *vm, const struct thread *thread);
