/* Any bytes as an ELF file, and as its notes. */
#include <sys/mman.h>

#include "common/build_id.h"
#include "common/file.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	CLEANUP(cleanup_close) int fd = memfd_create("input", 0);

	file_write_all(fd, data, size);
	if (build_id_from_file(fd).size > BUILD_ID_BYTES ||
	    build_id_from_notes(data, size).size > BUILD_ID_BYTES)
		abort();
	return 0;
}
