/*
 * A copy of the text of the kernel and its modules. Their files will not do: the
 * kernel patches itself and relocates modules. /proc/kcore itself stays with us.
 */
#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>

#include "common/file.h"
#include "common/text.h"
#include "core/buffer.h"
#include "programs/opener/perf_etm.h"

#define TEXT_LIMIT_BYTES (128U << 20)
#define SEGMENT_LIMIT 1024
/* "ffff800080010000 T name\t[module]" */
#define TYPE_COLUMN 17
#define NAME_COLUMN 19

struct copier {
	int core, out;
	uint64_t size;
	struct etm_kernel kernel;
	/* The image whose lines are being read. */
	char module[64];
	struct etm_kernel_image image;
	uint64_t end;
	struct buffer symbols;
};

static off_t core_offset(int core, uint64_t address, uint64_t size)
{
	Elf64_Ehdr header;
	Elf64_Phdr segment;

	if (pread(core, &header, sizeof(header), 0) != sizeof(header))
		return -1;
	for (size_t i = 0; i < MIN(header.e_phnum, SEGMENT_LIMIT); i++)
		if (pread(core, &segment, sizeof(segment), header.e_phoff + i * sizeof(segment)) >
			    0 &&
		    segment.p_type == PT_LOAD && address - segment.p_vaddr < segment.p_filesz &&
		    size <= segment.p_filesz - (address - segment.p_vaddr))
			return segment.p_offset + (address - segment.p_vaddr);
	return -1;
}

static int append(struct copier *copier, const void *bytes, size_t size)
{
	ssize_t written = pwrite(copier->out, bytes, size, copier->size);

	copier->size += size;
	return written == (ssize_t)size ? 0 : -ENOSPC;
}

static int copy_text(struct copier *copier, off_t from, uint64_t size)
{
	static char chunk[1 << 16];
	int result = from < 0 ? -EFAULT : 0;

	for (uint64_t done = 0; !result && done < size; done += sizeof(chunk)) {
		ssize_t part = MIN(size - done, sizeof(chunk));

		result = pread(copier->core, chunk, part, from + done) == part ?
				 append(copier, chunk, part) :
				 -EIO;
	}
	return result;
}

/* An image that cannot be copied is left out, and its code is then counted as missing. */
static void finish_image(struct copier *copier)
{
	struct etm_kernel_image *image = &copier->image;
	bool in_place = !copier->module[0] == !copier->kernel.count;

	image->text_size = copier->end - image->address;
	image->text_offset = copier->size;
	image->symbols_offset = copier->size + image->text_size;
	image->symbols_size = copier->symbols.length;
	if (in_place && image->address && image->text_size < TEXT_LIMIT_BYTES &&
	    copier->kernel.count < ETM_KERNEL_IMAGE_LIMIT &&
	    !copy_text(copier, core_offset(copier->core, image->address, image->text_size),
		       image->text_size) &&
	    !append(copier, copier->symbols.data, copier->symbols.length))
		copier->kernel.images[copier->kernel.count++] = *image;
	*image = (struct etm_kernel_image){ 0 };
	copier->end = 0;
	buffer_reset(&copier->symbols);
}

static void bound_kernel(struct copier *copier, const char *name, uint64_t address)
{
	struct etm_kernel_image *image = &copier->image;

	if (strcmp(name, "_text\n") == 0 || (strcmp(name, "_stext\n") == 0 && !image->address)) {
		image->address = address;
		text_copy(image->name, sizeof(image->name), name, strlen(name) - 1);
	}
	if (strcmp(name, "_etext\n") == 0)
		copier->end = address;
}

/* A module's text begins on a page. It is taken to end with the page of its last symbol. */
static void bound_module(struct copier *copier, uint64_t address)
{
	struct etm_kernel_image *image = &copier->image;
	uint64_t page = address - address % getpagesize();

	TEXT_SET(image->name, copier->module);
	image->address = image->address ? MIN(image->address, page) : page;
	copier->end = MAX(copier->end, page + getpagesize());
}

static void read_symbol(struct copier *copier, const char *line)
{
	const char *bracket = strchr(line, '[');
	uint64_t address = strtoull(line, NULL, 16);
	char module[sizeof(copier->module)] = "";
	bool text = strchr("tTwW", line[TYPE_COLUMN]);

	if (bracket)
		text_copy(module, sizeof(module), bracket + 1, strcspn(bracket + 1, "]"));
	if (strcmp(module, copier->module) != 0) {
		finish_image(copier);
		TEXT_SET(copier->module, module);
	}
	/* BPF programs and trampolines are listed like modules, but lie scattered. */
	if (strcmp(module, "bpf") == 0 || strncmp(module, "__builtin__", 11) == 0)
		return;
	if (!module[0])
		bound_kernel(copier, line + NAME_COLUMN, address);
	else if (text)
		bound_module(copier, address);
	if (text && line[NAME_COLUMN] != '$')
		buffer_add_string(&copier->symbols, line);
}

int etm_copy_kernel(struct op_request *op)
{
	static struct copier copier;
	CLEANUP(cleanup_fclose) FILE *symbols = fopen("/proc/kallsyms", "re");
	CLEANUP(cleanup_close) int core = open("/proc/kcore", O_RDONLY | O_CLOEXEC);
	char line[1024];

	if (!symbols || core < 0)
		return op_fail(op, -EACCES, "/proc/%s: %m", symbols ? "kcore" : "kallsyms");
	copier =
		(struct copier){ core, memfd_create("kernel", MFD_CLOEXEC), sizeof(copier.kernel) };
	if (copier.out < 0 || op_give(op, copier.out) < 0)
		return op_fail(op, -ENOMEM, "no room for a copy of the kernel's text");
	while (fgets(line, sizeof(line), symbols))
		if (strlen(line) > NAME_COLUMN)
			read_symbol(&copier, line);
	finish_image(&copier);
	buffer_free(&copier.symbols);

	if (!copier.kernel.count)
		return op_fail(op, -EACCES, "/proc/kallsyms hides where the kernel's text lies");
	if (pwrite(copier.out, &copier.kernel, sizeof(copier.kernel), 0) < 0)
		return op_fail(op, -ENOMEM, "no room for a copy of the kernel's text");
	return 0;
}
