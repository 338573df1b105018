#include "gpu_buffer.h"

#include <drm.h>
#include <err.h>
#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

#include "workload.h"

/* libdrm has no copy of vgem's header. */
struct vgem_attach {
	uint32_t handle, flags, fence, padding;
};

struct vgem_signal {
	uint32_t fence, flags;
};

#define VGEM_WRITE 1
#define VGEM_FENCE_ATTACH DRM_IOWR(DRM_COMMAND_BASE + 1, struct vgem_attach)
#define VGEM_FENCE_SIGNAL DRM_IOW(DRM_COMMAND_BASE + 2, struct vgem_signal)

/* The compositor can import only the screen's own buffers, and vgem anyone's. */
struct gpu_buffer gpu_buffer_new(uint32_t side)
{
	int screen = open_drm("virtio_gpu", "card"), device = open_drm("vgem", "card");
	struct drm_mode_create_dumb dumb = { .width = side, .height = side, .bpp = 32 };
	struct drm_prime_handle prime = { .flags = O_RDWR };
	void *pixels;

	MUST_IOCTL(screen, DRM_IOCTL_MODE_CREATE_DUMB, &dumb);
	prime.handle = dumb.handle;
	MUST_IOCTL(screen, DRM_IOCTL_PRIME_HANDLE_TO_FD, &prime);
	MUST_IOCTL(device, DRM_IOCTL_PRIME_FD_TO_HANDLE, &prime);
	pixels = mmap(NULL, dumb.size, PROT_WRITE, MAP_SHARED, prime.fd, 0);
	if (pixels == MAP_FAILED)
		err(1, "mmap");
	return (struct gpu_buffer){ device, prime.fd, prime.handle, dumb.pitch, pixels, 0 };
}

void gpu_buffer_begin_job(struct gpu_buffer *buffer)
{
	struct vgem_attach attach = { buffer->handle, VGEM_WRITE, 0, 0 };

	MUST_IOCTL(buffer->device, VGEM_FENCE_ATTACH, &attach);
	buffer->fence = attach.fence;
}

void gpu_buffer_end_job(const struct gpu_buffer *buffer)
{
	struct vgem_signal signal = { buffer->fence, 0 };

	MUST_IOCTL(buffer->device, VGEM_FENCE_SIGNAL, &signal);
}
