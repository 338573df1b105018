#include "core/memory.h"

#include <sys/mman.h>

#include "core/log.h"

static _Noreturn void out_of_memory(void)
{
	log_error("out of memory; raise the memory limit or lower the sizes in the configuration");
	exit(EXIT_FAILURE);
}

void *memory_must(void *memory)
{
	if (!memory)
		out_of_memory();
	return memory;
}

void *memory_new(size_t count, size_t size)
{
	return memory_must(calloc(MAX(count, 1), MAX(size, 1)));
}

void *memory_reserve(size_t bytes)
{
	void *pages = mmap(NULL, bytes, PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	if (pages == MAP_FAILED)
		out_of_memory();
	/* One touch would otherwise make 2 MiB resident. */
	madvise(pages, bytes, MADV_NOHUGEPAGE);
	return pages;
}

void memory_release(void *pages, size_t bytes)
{
	if (pages)
		munmap(pages, bytes);
}
