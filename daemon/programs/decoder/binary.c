#include "programs/decoder/binary.h"

#include <elfutils/libdwelf.h>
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

	if (!bytes || !header->p_filesz || header->p_offset > size ||
	    header->p_filesz > size - header->p_offset || offset >= OUTSIDE ||
	    header->p_filesz >= OUTSIDE - offset || binary->segment_count == LAYOUT_SEGMENT_LIMIT)
		return;
	if (!binary->segment_count)
		binary->layout = (struct layout){ binary->layout.base, header->p_vaddr,
						  header->p_offset, header->p_filesz };
	binary->layout.segments[binary->segment_count] =
		(struct layout_segment){ header->p_offset, offset, header->p_filesz };
	binary->segments[binary->segment_count++] =
		(struct segment){ anchor == UNKNOWN ? header->p_offset : header->p_vaddr - anchor,
				  header->p_filesz, offset,
				  (const uint8_t *)bytes + header->p_offset };
}

static uint64_t base_of(Elf *elf)
{
	GElf_Phdr header;

	for (int i = 0; gelf_getphdr(elf, i, &header); i++)
		if (header.p_type == PT_LOAD)
			return header.p_vaddr;
	return 0;
}

static void add_segments(struct binary *binary, Elf *elf, uint64_t anchor)
{
	GElf_Phdr header;

	binary->layout.base = base_of(elf);
	for (int i = 0; gelf_getphdr(elf, i, &header); i++)
		if (header.p_type == PT_LOAD && header.p_flags & PF_X)
			add_segment(binary, elf, &header, anchor);
	binary->layout.anchor = anchor == UNKNOWN ? 0 : anchor - binary->layout.base;
}

/* 0 if the file does not hold it. */
static uint64_t section_size(Elf *elf, const char *wanted)
{
	Elf_Scn *section = NULL;
	GElf_Shdr header;
	size_t names;

	while (elf_getshdrstrndx(elf, &names) == 0 && (section = elf_nextscn(elf, section)))
		if (gelf_getshdr(section, &header) && header.sh_type != SHT_NOBITS &&
		    strcmp(elf_strptr(elf, names, header.sh_name) ?: "", wanted) == 0)
			return header.sh_size;
	return 0;
}

static bool has_section(Elf *elf, const char *wanted)
{
	return section_size(elf, wanted);
}

/* Only DWARF 5 keeps the names of files in a section of their own. */
static void note_lines(struct layout *layout, Elf *elf, enum line_tables place)
{
	if (!has_section(elf, ".debug_line") && !has_section(elf, ".zdebug_line"))
		return;
	layout->lines = place;
	layout->dwarf5 =
		has_section(elf, ".debug_line_str") || has_section(elf, ".zdebug_line_str");
}

static void describe(struct binary *binary, Elf *elf)
{
	const char *link = dwelf_elf_gnu_debuglink(elf, &binary->link.crc);
	GElf_Ehdr header;

	TEXT_SET(binary->link.name, link);
	binary->has_symbol_table = has_section(elf, ".symtab");
	binary->layout.machine = gelf_getehdr(elf, &header) ? header.e_machine : EM_NONE;
	binary->layout.empty_dynsym = section_size(elf, ".dynsym") == sizeof(Elf64_Sym);
	binary->layout.lines = LINES_NONE;
	note_lines(&binary->layout, elf, LINES_OWN);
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
	describe(binary, elf);
	symbols_from_module(&binary->symbols, module, binary->layout.base + bias);
	if (binary->layout.machine != EM_AARCH64 && binary->layout.machine != EM_ARM)
		return MISS_NOT_CODE;
	return binary->segment_count ? MISS_NONE : MISS_NOT_CODE;
}

/* Takes @fd. On failure *@reason says why. */
static Dwfl_Module *open_module(Dwfl **dwfl, int fd, enum miss_reason *reason)
{
	Elf *elf = elf_version(EV_CURRENT) ? elf_begin(fd, ELF_C_READ_MMAP, NULL) : NULL;
	Dwfl_Module *module;
	GElf_Ehdr header;
	void **data;
	bool sound = gelf_getehdr(elf, &header);

	elf_cntl(elf, ELF_C_FDDONE);
	close(fd);
	/* The branches of an object file or a module are not yet filled in. */
	if (!sound || header.e_type == ET_REL) {
		elf_end(elf);
		*reason = sound ? MISS_UNRELOCATED : MISS_NOT_CODE;
		return NULL;
	}
	*dwfl = memory_must(dwfl_begin(&callbacks));
	module = memory_must(dwfl_report_module(*dwfl, "code", 0, UINT32_MAX));
	dwfl_report_end(*dwfl, NULL, NULL);
	dwfl_module_info(module, &data, NULL, NULL, NULL, NULL, NULL, NULL);
	*data = elf;
	return module;
}

static enum miss_reason load_elf(struct binary *binary, const struct code *code, int fd)
{
	enum miss_reason reason = MISS_NONE;
	Dwfl_Module *module = open_module(&binary->dwfl, fd, &reason);

	return module ? read_module(binary, module, code) : reason;
}

/* As a module of its own, for the reason that give_elf() has. */
void binary_add_debug_file(struct binary *binary, int fd)
{
	Dwfl_Module *module = open_module(&binary->debug_dwfl, fd, &(enum miss_reason){ 0 });
	GElf_Addr bias;
	Elf *elf = module ? dwfl_module_getelf(module, &bias) : NULL;

	if (!elf)
		return;
	if (binary->layout.lines != LINES_OWN)
		note_lines(&binary->layout, elf, LINES_SEPARATE);
	if (!has_section(elf, ".symtab"))
		return;
	symbols_free(&binary->symbols);
	symbols_from_module(&binary->symbols, module, base_of(elf) + bias);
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
	symbols_free(&binary->symbols);
	dwfl_end(binary->debug_dwfl);
	dwfl_end(binary->dwfl);
	memory_release(binary->copy, binary->copy_size);
	free(binary);
}
