// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A stand-in for a kernel with the proposed tracepoints. Real atomic commits and
 * their in-fences fire the display events, through probes. Writing N to the
 * parameter "submit" makes N submissions to an imagined pair of GPUs.
 */
#include <linux/delay.h>
#include <linux/dma-fence.h>
#include <linux/kprobes.h>
#include <linux/module.h>
#include <linux/slab.h>
#include <uapi/drm/drm.h>

/* clang-format off */
#define CREATE_TRACE_POINTS
#include "fence_events.h"
#include "drm_events.h"
#include "amdgpu_events.h"
#include "scheduler_events.h"
/* clang-format on */

#define FILL_BYTES 65536

struct job {
	struct dma_fence fence;
	const char *ring;
	u64 id;
};

static DEFINE_SPINLOCK(fence_lock);
static u64 first_context;

static const char *driver_name(struct dma_fence *fence)
{
	return "drm_sched";
}

static const char *ring_name(struct dma_fence *fence)
{
	return container_of(fence, struct job, fence)->ring;
}

static const struct dma_fence_ops job_ops = {
	.get_driver_name = driver_name,
	.get_timeline_name = ring_name,
};

static struct job *queue_job(const char *ring, u64 context)
{
	struct job *job = kzalloc(sizeof(*job), GFP_KERNEL | __GFP_NOFAIL);
	static u64 last_id;

	job->ring = ring;
	job->id = ++last_id;
	dma_fence_init(&job->fence, &job_ops, &fence_lock, context, job->id);
	trace_drm_sched_job(job->id, &job->fence, ring);
	return job;
}

static void run_job(struct job *job, const char *device, unsigned int milliseconds)
{
	trace_drm_run_job(job->id, &job->fence, job->ring);
	trace_amdgpu_sched_run_job(job->id, &job->fence, job->ring, device);
	msleep(milliseconds);
	trace_drm_sched_process_job(&job->fence);
	dma_fence_signal(&job->fence);
	dma_fence_put(&job->fence);
}

/* A drawing job that needs a new buffer, which the kernel clears on the SDMA ring. */
static void submit_one(unsigned int gpu)
{
	const char *device = gpu ? "0000:0a:00.0" : "0000:03:00.0";
	struct job *fill, *draw;

	trace_amdgpu_cs_start(1);
	trace_amdgpu_bo_fill(&fence_lock, FILL_BYTES, 0);
	fill = queue_job("sdma0", first_context + 4 * gpu + 1);
	trace_dma_fence_used_as_dependency(&fill->fence, "drm_sched", fill->ring,
					   "drm_sched_job_add_dependency");
	draw = queue_job("gfx_0.0.0", first_context + 4 * gpu + 3);
	run_job(fill, device, 200);
	run_job(draw, device, 1);
}

static int submit(const char *text, const struct kernel_param *parameter)
{
	unsigned int count;
	int result = kstrtouint(text, 10, &count);

	for (unsigned int i = 0; !result && i < count; i++)
		submit_one(i % 2);
	return result;
}

module_param_call(submit, submit, NULL, NULL, 0200);

/* The guest's display has one CRTC. */
static int on_atomic_ioctl(struct kprobe *probe, struct pt_regs *registers)
{
	const struct drm_mode_atomic *atomic = (void *)regs_get_kernel_argument(registers, 1);
	static const u32 crtcs[] = { 0 };

	trace_drm_mode_atomic_commit((void *)regs_get_kernel_argument(registers, 2), crtcs, 1,
				     atomic->flags);
	return 0;
}

/* DRM takes a plane's fence while it reads the commit's properties. */
static int on_in_fence(struct kretprobe_instance *instance, struct pt_regs *registers)
{
	struct dma_fence *fence = (void *)regs_return_value(registers);

	rcu_read_lock();
	if (fence)
		trace_dma_fence_used_as_dependency(fence, dma_fence_driver_name(fence),
						   dma_fence_timeline_name(fence),
						   "drm_atomic_plane_set_property");
	rcu_read_unlock();
	return 0;
}

static struct kprobe commits = { .symbol_name = "drm_mode_atomic_ioctl",
				 .pre_handler = on_atomic_ioctl };
static struct kretprobe in_fences = { .kp.symbol_name = "sync_file_get_fence",
				      .handler = on_in_fence };

static int __init start(void)
{
	int result = register_kprobe(&commits);

	first_context = dma_fence_context_alloc(8);
	if (!result && (result = register_kretprobe(&in_fences)))
		unregister_kprobe(&commits);
	return result;
}

static void __exit stop(void)
{
	unregister_kretprobe(&in_fences);
	unregister_kprobe(&commits);
	rcu_barrier();
}

module_init(start);
module_exit(stop);
MODULE_DESCRIPTION("Tracepoints in the shapes proposed for dma-fence, DRM and amdgpu");
MODULE_LICENSE("GPL");
