#include "programs/decoder/binary.h"

#include <sys/mman.h>
#include <sys/stat.h>

#include "common/text.h"
#include "core/memory.h"

/* We can open nothing, but libdw still finds the symbols of .gnu_debugdata. */
static int find_nothing(Dwfl_Module *module, void **data, const char *name, Dwarf_Addr base,
			const char *file, const char *link, GElf_Word crc, char **found)
{
	return -1;
}

/* libdw would map the file writable, and a large one would then pass our limit on data. */
static int give_elf(Dwfl_Module *module, void **data, const char *name, Dwarf_Addr base,
		    char **path, Elf **elf)
{
	*elf = TAKE_PTR(*data);
	return -1;
}

static const Dwfl_Callbacks callbacks = { .find_elf = give_elf, .find_debuginfo = find_nothing };

/* @anchor is the address from which locations count, or UNKNOWN for file offsets. */
static void add_segment(struct binary *binary, Elf *elf, const GElf_Phdr *header, uint64_t anchor)
{
	uint64_t offset = header->p_vaddr - binary->layout.base;
	size_t size;
	const char *bytes = elf_rawfile(elf, &size);

	if (!bytes || header->p_offset > size || header->p_filesz > size - header->p_offset ||
	    offset >= OUTSIDE || header->p_filesz >= OUTSIDE - offset ||
	    binary->segment_count == BINARY_SEGMENT_LIMIT)
		return;
	if (!binary->segment_count)
		binary->layout = (struct layout){ binary->layout.base, header->p_vaddr,
						  header->p_offset, header->p_filesz };
	binary->segments[binary->segment_count++] =
		(struct segment){ anchor == UNKNOWN ? header->p_offset : header->p_vaddr - anchor,
				  header->p_filesz, offset,
				  (const uint8_t *)bytes + header->p_offset };
}

static void add_segments(struct binary *binary, Elf *elf, uint64_t anchor)
{
	bool first = true;
	GElf_Phdr header;

	for (int i = 0; gelf_getphdr(elf, i, &header); i++) {
		if (header.p_type != PT_LOAD)
			continue;
		if (first)
			binary->layout.base = header.p_vaddr;
		first = false;
		if (header.p_flags & PF_X)
			add_segment(binary, elf, &header, anchor);
	}
}

static enum miss_reason read_module(struct binary *binary, Dwfl_Module *module,
				    const struct code *code)
{
	char name[sizeof(code->anchor)];
	uint64_t anchor = UNKNOWN;
	GElf_Addr bias;
	Elf *elf = dwfl_module_getelf(module, &bias);

	if (!elf)
		return MISS_NOT_CODE;
	if (code->kind == CODE_VMLINUX) {
		TEXT_SET(name, code->anchor);
		anchor = symbols_address(module, name[0] ? name : "_text");
		if (anchor == UNKNOWN)
			return MISS_UNRELOCATED;
		anchor -= bias;
	}
	add_segments(binary, elf, anchor);
	symbols_from_module(&binary->symbols, module, binary->layout.base + bias);
	return binary->segment_count ? MISS_NONE : MISS_NOT_CODE;
}

static enum miss_reason load_elf(struct binary *binary, const struct code *code, int fd)
{
	Elf *elf = elf_version(EV_CURRENT) ? elf_begin(fd, ELF_C_READ_MMAP, NULL) : NULL;
	Dwfl_Module *module;
	GElf_Ehdr header;
	void **data;
	bool sound = gelf_getehdr(elf, &header) &&
		     (header.e_machine == EM_AARCH64 || header.e_machine == EM_ARM);

	elf_cntl(elf, ELF_C_FDDONE);
	close(fd);
	/* The branches of an object file or a module are not yet filled in. */
	if (!sound || header.e_type == ET_REL) {
		elf_end(elf);
		return sound ? MISS_UNRELOCATED : MISS_NOT_CODE;
	}
	binary->dwfl = memory_must(dwfl_begin(&callbacks));
	module = memory_must(dwfl_report_module(binary->dwfl, "code", 0, UINT32_MAX));
	dwfl_report_end(binary->dwfl, NULL, NULL);
	dwfl_module_info(module, &data, NULL, NULL, NULL, NULL, NULL, NULL);
	*data = elf;
	return read_module(binary, module, code);
}

static enum miss_reason load_copy(struct binary *binary, const struct code *code, int fd)
{
	struct stat status = { 0 };
	uint64_t size = fstat(fd, &status) < 0 ? 0 : status.st_size;
	char *bytes = mmap(NULL, size, PROT_READ, MAP_SHARED, fd, 0);

	close(fd);
	if (bytes == MAP_FAILED)
		return MISS_NOT_CODE;
	binary->copy = bytes;
	binary->copy_size = size;
	if (code->text_offset + code->text_size > size ||
	    code->symbols_offset + code->symbols_size > size)
		return MISS_NOT_CODE;
	binary->segments[binary->segment_count++] =
		(struct segment){ 0, code->text_size, 0, (uint8_t *)bytes + code->text_offset };
	symbols_from_kallsyms(&binary->symbols, bytes + code->symbols_offset, code->symbols_size,
			      code->address, code->text_size);
	return MISS_NONE;
}

struct binary *binary_new(const struct code *code, int fd)
{
	struct binary *binary = memory_new(1, sizeof(*binary));

	if (fd < 0)
		binary->reason = code->reason ?: MISS_NOT_FOUND;
	else if (code->kind == CODE_COPY)
		binary->reason = load_copy(binary, code, fd);
	else
		binary->reason = load_elf(binary, code, fd);
	return binary;
}

void binary_free(struct binary *binary)
{
	if (!binary)
		return;
	buffer_free(&binary->symbols.sorted);
	dwfl_end(binary->dwfl);
	memory_release(binary->copy, binary->copy_size);
	free(binary);
}
