/* The opener hands over no other event, so a shape that is not listed here is never live. */
#include "kernel/opener_tracefs.h"

/* clang-format off */
const struct instance_plan instance_plans[] = {
	[PART_FENCE] = { "fence", {
		{ "dma_fence", "dma_fence_init" },
		{ "dma_fence", "dma_fence_emit" },
		{ "dma_fence", "dma_fence_enable_signal" },
		{ "dma_fence", "dma_fence_signaled" },
		{ "dma_fence", "dma_fence_destroy" },
		{ "dma_fence", "dma_fence_wait_start" },
		{ "dma_fence", "dma_fence_wait_end" },
		{ "dma_fence", "dma_fence_used_as_dependency" },
		{ "dma_fence", "dma_fence_sync_to" },
		{ "gpu_scheduler", "drm_sched_job_queue" },
		{ "gpu_scheduler", "drm_sched_job_run" },
		{ "gpu_scheduler", "drm_sched_job_done" },
		{ "gpu_scheduler", "drm_sched_job_add_dep" },
		{ "gpu_scheduler", "drm_sched_job_unschedulable" },
		{ "gpu_scheduler", "drm_sched_job" },
		{ "gpu_scheduler", "drm_run_job" },
		{ "gpu_scheduler", "drm_sched_process_job" },
		{ "gpu_scheduler", "drm_sched_job_wait_dep" },
		{ "amdgpu", "amdgpu_cs_ioctl" },
		{ "amdgpu", "amdgpu_sched_run_job" },
		{ "amdgpu", "amdgpu_cs_start" },
		{ "amdgpu", "amdgpu_bo_fill" },
		{ "i915", "i915_request_add" },
		{ "i915", "i915_request_in" },
		{ "i915", "i915_request_out" },
		{ "i915", "i915_request_retire" },
		{ "i915", "i915_request_wait_begin" },
		{ "i915", "i915_request_wait_end" },
		{ "drm", "drm_vblank_event" },
		{ "drm", "drm_vblank_event_queued" },
		{ "drm", "drm_vblank_event_delivered" },
		{ "drm", "drm_mode_atomic_commit" },
	} },
	[PART_KVM] = { "kvm", {
		{ "kvm", "kvm_entry" },
		{ "kvm", "kvm_exit" },
		{ "kvm", "kvm_userspace_exit" },
		{ "kvm", "kvm_vcpu_wakeup" },
		{ "kvm", "kvm_mmio" },
		{ "kvm", "kvm_pio" },
		{ "syscalls", "sys_enter_ioctl", "cmd == 0xae80" }, /* KVM_RUN */
	} },
	[PART_SCHED] = { "sched", {
		{ "sched", "sched_switch" },
		{ "sched", "sched_waking" },
		{ "sched", "sched_wakeup" },
		{ "sched", "sched_migrate_task" },
	} },
};
/* clang-format on */
