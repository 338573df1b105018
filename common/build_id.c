#include "common/build_id.h"

#include <elf.h>
#include <string.h>

#define SEGMENT_LIMIT 64
#define NOTES_LIMIT_BYTES 4096

struct build_id build_id_from_bytes(const void *bytes, size_t size)
{
	struct build_id id = { .size = MIN(size, BUILD_ID_BYTES) };

	memcpy(id.bytes, bytes, id.size);
	return id;
}

struct build_id build_id_from_notes(const void *notes, size_t size)
{
	const uint8_t *bytes = notes;
	Elf64_Nhdr note;

	for (uint64_t at = 0; at + sizeof(note) <= size;) {
		uint64_t name = at + sizeof(note), value;

		memcpy(&note, bytes + at, sizeof(note));
		value = name + roundup((uint64_t)note.n_namesz, 4);
		if (value + note.n_descsz > size)
			break;
		if (note.n_type == NT_GNU_BUILD_ID && note.n_namesz == 4 &&
		    memcmp(bytes + name, "GNU", 4) == 0)
			return build_id_from_bytes(bytes + value, note.n_descsz);
		at = value + roundup((uint64_t)note.n_descsz, 4);
	}
	return (struct build_id){ 0 };
}

static struct build_id read_notes(int fd, uint64_t offset, uint64_t size)
{
	uint8_t notes[NOTES_LIMIT_BYTES];
	ssize_t got = pread(fd, notes, MIN(size, sizeof(notes)), offset);

	return build_id_from_notes(notes, MAX(got, 0));
}

/* Widens what we use of a 32-bit header. */
static bool read_header(int fd, Elf64_Ehdr *header)
{
	Elf32_Ehdr narrow;

	if (pread(fd, header, sizeof(*header), 0) != sizeof(*header) ||
	    memcmp(header->e_ident, ELFMAG, SELFMAG) != 0)
		return false;
	if (header->e_ident[EI_CLASS] == ELFCLASS32) {
		memcpy(&narrow, header, sizeof(narrow));
		header->e_phoff = narrow.e_phoff;
		header->e_phnum = narrow.e_phnum;
		header->e_phentsize = narrow.e_phentsize;
		header->e_shnum = 0;
	}
	return true;
}

static struct build_id from_segment(int fd, const Elf64_Ehdr *header, size_t index)
{
	union {
		Elf64_Phdr wide;
		Elf32_Phdr narrow;
	} segment = { 0 };

	if (pread(fd, &segment, sizeof(segment), header->e_phoff + index * header->e_phentsize) <
		    0 ||
	    segment.wide.p_type != PT_NOTE)
		return (struct build_id){ 0 };
	if (header->e_ident[EI_CLASS] == ELFCLASS32)
		return read_notes(fd, segment.narrow.p_offset, segment.narrow.p_filesz);
	return read_notes(fd, segment.wide.p_offset, segment.wide.p_filesz);
}

/* A module has no segments. */
static struct build_id from_section(int fd, const Elf64_Ehdr *header, size_t index)
{
	Elf64_Shdr section = { 0 };

	if (pread(fd, &section, sizeof(section), header->e_shoff + index * sizeof(section)) < 0 ||
	    section.sh_type != SHT_NOTE)
		return (struct build_id){ 0 };
	return read_notes(fd, section.sh_offset, section.sh_size);
}

struct build_id build_id_from_file(int fd)
{
	struct build_id id = { 0 };
	Elf64_Ehdr header;

	if (!read_header(fd, &header))
		return id;
	for (size_t i = 0; !id.size && i < MIN(header.e_phnum, SEGMENT_LIMIT); i++)
		id = from_segment(fd, &header, i);
	for (size_t i = 0; !id.size && i < MIN(header.e_shnum, SEGMENT_LIMIT); i++)
		id = from_section(fd, &header, i);
	return id;
}

struct build_id build_id_from_text(const char *text)
{
	struct build_id id = { 0 };
	size_t length = strlen(text);

	if (length % 2 || length / 2 > BUILD_ID_BYTES ||
	    strspn(text, "0123456789abcdefABCDEF") != length)
		return id;
	for (; *text; text += 2)
		id.bytes[id.size++] = strtoul((char[]){ text[0], text[1], 0 }, NULL, 16);
	return id;
}

void build_id_to_text(const struct build_id *id, char text[BUILD_ID_TEXT_BYTES])
{
	text[0] = '\0';
	for (size_t i = 0; i < id->size; i++)
		snprintf(text + 2 * i, 3, "%02x", id->bytes[i]);
}

bool build_id_equal(const struct build_id *a, const struct build_id *b)
{
	return memcmp(a->bytes, b->bytes, BUILD_ID_BYTES) == 0;
}
