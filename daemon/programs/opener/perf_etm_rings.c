/*
 * The AUX rings stay with us, and the daemon is given copies of their trace. At the first
 * mapping of a ring, the drivers of shared sinks read the event's creator, and oops if it has
 * ended. Mapping first would not do: our end frees the ring, and the daemon's mapping would
 * then be a first one again.
 */
#include <errno.h>
#include <linux/perf_event.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "common/file.h"
#include "core/memory.h"
#include "etm/machine.h"
#include "programs/opener/perf_etm.h"

/* It has a folder for each VM. */
#define KVM_DEBUGFS "/sys/kernel/debug/kvm"

static struct ring {
	struct perf_event_mmap_page *page;
	uint8_t *aux;
	size_t aux_bytes;
	/* Nothing keeps a guest out of it. KVM_DEBUGFS was last changed at @vms_changed. */
	bool shuns_guests;
	struct timespec vms_changed;
} rings[CPU_LIMIT];

static size_t head_bytes(void)
{
	return getpagesize() + ETM_DATA_BYTES;
}

static void *map(int fd, size_t size, off_t offset)
{
	void *pages = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, offset);

	return pages == MAP_FAILED ? NULL : pages;
}

static void release(struct ring *ring)
{
	memory_release(ring->aux, ring->aux_bytes);
	memory_release(ring->page, head_bytes());
	*ring = (struct ring){ 0 };
}

void etm_release_rings(void)
{
	for (struct ring *ring = rings; ring < rings + CPU_LIMIT; ring++)
		if (ring->page)
			release(ring);
}

/* A VM that came and went has changed the folder's time. */
static int check_no_guest(struct op_request *op, struct ring *ring, bool first)
{
	struct stat vms;

	if (!ring->shuns_guests || !file_exists("/sys/class/misc/kvm"))
		return 0;
	if (stat(KVM_DEBUGFS, &vms) < 0)
		return op_fail(op, -EUSERS,
			       "this machine cannot keep guests out of the trace, and without "
			       "debugfs nothing tells whether any run");
	if (first)
		ring->vms_changed = vms.st_mtim;
	if (vms.st_nlink > 2 || vms.st_mtim.tv_sec != ring->vms_changed.tv_sec ||
	    vms.st_mtim.tv_nsec != ring->vms_changed.tv_nsec)
		return op_fail(op, -EUSERS,
			       "a VM is running, and this machine cannot keep guests out of the "
			       "trace");
	return 0;
}

int etm_prepare_ring(struct op_request *op, const struct etm_request *request)
{
	struct ring *ring = &rings[request->cpu];

	release(ring);
	ring->shuns_guests = !request->beside_guests && !machine_filters_guests(request->cpu);
	return check_no_guest(op, ring, true);
}

int etm_map_ring(struct op_request *op, const struct etm_request *request)
{
	struct ring *ring = &rings[request->cpu];
	int error;

	ring->aux_bytes = machine_ring_bytes(request->size, getpagesize());
	ring->page = map(op->fds[EVENT_TRACE], head_bytes(), 0);
	if (ring->page) {
		ring->page->aux_offset = head_bytes();
		ring->page->aux_size = ring->aux_bytes;
		ring->aux = map(op->fds[EVENT_TRACE], ring->aux_bytes, head_bytes());
	}
	if (ring->aux) {
		/* An idle machine has no trace to ask for. The unit's own time limit remains. */
		setsockopt(STDIN_FILENO, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){ 0 },
			   sizeof(struct timeval));
		return 0;
	}
	error = ring->page && errno == ENOMEM ? ENOSR : errno;
	release(ring);
	return op_fail(op, -error, "CPU %u's rings cannot be mapped: %s", request->cpu,
		       strerror(error));
}

static int copy_out(int fd, const struct ring *ring, uint64_t offset, uint64_t size)
{
	size_t at = offset % ring->aux_bytes, first = MIN(size, ring->aux_bytes - at);

	return file_write_all(fd, ring->aux + at, first) ?:
		       file_write_all(fd, ring->aux, size - first);
}

int etm_read_ring(struct op_request *op, const struct etm_request *request)
{
	struct ring *ring = &rings[request->cpu];
	int result, fd;

	if (!ring->aux)
		return op_fail(op, -ESTALE, "CPU %u has no ring here", request->cpu);
	result = check_no_guest(op, ring, false);
	if (result)
		return result;
	fd = memfd_create("trace", MFD_CLOEXEC);
	result = fd < 0 ? -errno : op_give(op, fd);
	if (!result)
		result = copy_out(fd, ring, request->offset, MIN(request->size, ring->aux_bytes));
	return result ? op_fail(op, result, "trace cannot be copied: %s", strerror(-result)) : 0;
}
