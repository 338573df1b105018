// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A stand-in for a GPU under the kernel's real scheduler. Each open file of /dev/long_jobs is a
 * ring with one job, which runs until the file is written to or closed. An ioctl gives the job's
 * sync_file. When the timeout fires, the job is let go on.
 */
#include <drm/gpu_scheduler.h>
#include <linux/file.h>
#include <linux/miscdevice.h>
#include <linux/module.h>
#include <linux/slab.h>
#include <linux/sync_file.h>

static unsigned int timeout_ms = 3600 * 1000;
module_param(timeout_ms, uint, 0644);

struct ring {
	struct drm_gpu_scheduler scheduler;
	struct drm_sched_entity entity;
	struct drm_sched_job job;
	struct dma_fence *hardware;
	struct dma_fence *finished;
	struct completion freed;
	char name[16];
};

static DEFINE_SPINLOCK(fence_lock);
static struct miscdevice device;

static const char *name_of(struct dma_fence *fence)
{
	return "long_jobs";
}

static const struct dma_fence_ops fence_ops = { .get_driver_name = name_of,
						.get_timeline_name = name_of };

static struct dma_fence *run_job(struct drm_sched_job *job)
{
	return dma_fence_get(container_of(job, struct ring, job)->hardware);
}

static enum drm_gpu_sched_stat timed_out(struct drm_sched_job *job)
{
	return DRM_GPU_SCHED_STAT_NO_HANG;
}

static void free_job(struct drm_sched_job *job)
{
	drm_sched_job_cleanup(job);
	complete(&container_of(job, struct ring, job)->freed);
}

static const struct drm_sched_backend_ops backend = { .run_job = run_job,
						      .timedout_job = timed_out,
						      .free_job = free_job };

static int open_ring(struct inode *inode, struct file *file)
{
	static atomic_t count;
	struct ring *ring = kzalloc(sizeof(*ring), GFP_KERNEL | __GFP_NOFAIL);
	const struct drm_sched_init_args args = { .ops = &backend,
						  .num_rqs = DRM_SCHED_PRIORITY_COUNT,
						  .credit_limit = 1,
						  .timeout = msecs_to_jiffies(timeout_ms),
						  .name = ring->name,
						  .dev = device.this_device };
	struct drm_gpu_scheduler *scheduler = &ring->scheduler;

	snprintf(ring->name, sizeof(ring->name), "compute%d", atomic_inc_return(&count));
	if (drm_sched_init(scheduler, &args) ||
	    drm_sched_entity_init(&ring->entity, DRM_SCHED_PRIORITY_NORMAL, &scheduler, 1, NULL) ||
	    drm_sched_job_init(&ring->job, &ring->entity, 1, NULL, 1))
		return -ENOMEM;
	init_completion(&ring->freed);
	ring->hardware = kzalloc(sizeof(*ring->hardware), GFP_KERNEL | __GFP_NOFAIL);
	dma_fence_init(ring->hardware, &fence_ops, &fence_lock, dma_fence_context_alloc(1), 1);
	drm_sched_job_arm(&ring->job);
	ring->finished = dma_fence_get(&ring->job.s_fence->finished);
	drm_sched_entity_push_job(&ring->job);
	file->private_data = ring;
	return 0;
}

static long give_fence(struct file *file, unsigned int command, unsigned long argument)
{
	struct ring *ring = file->private_data;
	struct sync_file *sync = sync_file_create(ring->finished);
	int fd = sync ? get_unused_fd_flags(0) : -ENOMEM;

	if (fd >= 0)
		fd_install(fd, sync->file);
	return fd;
}

static ssize_t end_job(struct file *file, const char __user *data, size_t size, loff_t *offset)
{
	dma_fence_signal(((struct ring *)file->private_data)->hardware);
	return size;
}

static int close_ring(struct inode *inode, struct file *file)
{
	struct ring *ring = file->private_data;

	dma_fence_signal(ring->hardware);
	wait_for_completion(&ring->freed);
	drm_sched_entity_destroy(&ring->entity);
	drm_sched_fini(&ring->scheduler);
	dma_fence_put(ring->finished);
	dma_fence_put(ring->hardware);
	kfree(ring);
	return 0;
}

static const struct file_operations operations = { .owner = THIS_MODULE,
						   .open = open_ring,
						   .unlocked_ioctl = give_fence,
						   .write = end_job,
						   .release = close_ring };
static struct miscdevice device = { .minor = MISC_DYNAMIC_MINOR,
				    .name = "long_jobs",
				    .fops = &operations };
module_misc_device(device);
MODULE_DESCRIPTION("Jobs that run until they are told to end");
MODULE_LICENSE("GPL");
