/* A trace.dat's container and pages. Its formats are libtraceevent's to parse. */
#include <sys/mman.h>

#include "common/file.h"
#include "common/hash.h"
#include "formats/dat.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void touch_format(void *sum, const char *system, const char *text, size_t length)
{
	*(volatile uint64_t *)sum = hash_bytes(text, length) + strlen(system);
}

static void touch_task(void *sum, uint32_t pid, const char *comm, size_t length)
{
	*(volatile uint64_t *)sum = hash_bytes(comm, length);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	CLEANUP(cleanup_close) int fd = memfd_create("dat", 0);
	CLEANUP(dat_close) struct dat dat = {};
	uint64_t sum;

	if (file_write_all(fd, data, size) ||
	    dat_open(&dat, fd, &(struct dat_listener){ &sum, touch_format, touch_task }))
		return 0;
	for (struct dat_stream *stream = dat.streams; stream < dat.streams + dat.stream_count;
	     stream++)
		while (dat_next(&dat, stream))
			touch_task(&sum, 0, (const char *)stream->cursor.record,
				   stream->cursor.record_bytes);
	return 0;
}
