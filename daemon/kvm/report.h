/* report.h: the lists of VMs and vCPUs, and the machine's sums, for the hyp section. */
#pragma once

#include "core/collector.h"
#include "kvm/figures.h"

struct vcpu_figures {
	uint64_t tid;
	uint64_t pid;
	uint64_t number;
	const char *vm;
	const char *thread;
	const char *process;
	const char *cgroup;
	bool ended;
	struct kvm_window windows[WINDOW_COUNT];
	struct field_list exits;
};

struct vm_figures {
	const char *name;
	const char *vmm;
	uint64_t pid;
	const char *process;
	const char *cgroup;
	uint64_t vcpus;
	bool ended;
	struct kvm_window windows[WINDOW_COUNT];
	struct field_list exits;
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

/*
 * Unless @all is set, only the VMs that run and the last few that ended. Both lists
 * have room for @spare_vcpus more. The status is left to the caller.
 */
struct kvm_lists kvm_report_fill(struct kvm_report *report, const struct kvm_model *model,
				 uint64_t now_ns, bool all, size_t spare_vcpus);
