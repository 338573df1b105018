/* The same bytes as the command line and the cgroups of each kind of VMM. */
#include <string.h>

#include "core/memory.h"
#include "kernel/vm_name.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const char *const processes[] = { "qemu", "firecracker", "cloud-hypervisor",
						 "crosvm", "" };
	CLEANUP(cleanup_free) char *text = memory_new(size + 1, 1);

	memcpy(text, data, size);
	for (size_t i = 0; i < ARRAY_SIZE(processes); i++) {
		struct vm_name found =
			vm_name_from(&(struct vm_clues){ text, size, text, processes[i], "", 1 });

		if (!found.name[0] || !memchr(found.name, '\0', sizeof(found.name)))
			abort();
	}
	return 0;
}
