/* The configuration file, and the uevent parser on the same bytes. */
#include <string.h>
#include <sys/mman.h>

#include "common/file.h"
#include "parts.h"
#include "uevents.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	CLEANUP(config_free) struct config config = { 0 };
	CLEANUP(cleanup_close) int fd = memfd_create("config", MFD_CLOEXEC);
	CLEANUP(cleanup_free) char *header = strndup((const char *)data, size);
	struct machine_change change;
	char path[32];

	if (file_write_all(fd, data, size) < 0 || !header)
		abort();
	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	parts_read_config(&config, path, true);
	uevents_parse(header, &change);
	return 0;
}
