#include "profile/image.h"

#include <fcntl.h>
#include <glob.h>
#include <limits.h>
#include <stdarg.h>
#include <sys/stat.h>
#include <zlib.h>

#include "common/hash.h"
#include "common/text.h"

#define DEBUG_ROOT "usr/lib/debug"

struct search {
	const char *root;
	const struct build_id *id;
	/* Proves a debug file where there is no build id. */
	const struct debug_link *link;

	int fd;
	char *found;
	bool met_other_build;
};

uint64_t image_key(const char *path, const struct build_id *build_id, uint64_t inode)
{
	return hash_mix(hash_bytes(path, strlen(path)),
			build_id->size ? hash_bytes(build_id->bytes, BUILD_ID_BYTES) : inode);
}

int image_open_regular(const char *path)
{
	CLEANUP(cleanup_close) int place = open(path, O_PATH | O_CLOEXEC);
	struct stat status;
	char again[32];

	if (place < 0 || fstat(place, &status) < 0 || !S_ISREG(status.st_mode))
		return -1;
	snprintf(again, sizeof(again), "/proc/self/fd/%d", place);
	return open(again, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
}

static uint32_t crc_of(int fd)
{
	unsigned char block[1 << 16];
	uint32_t crc = 0;
	ssize_t got;

	for (off_t at = 0; (got = pread(fd, block, sizeof(block), at)) > 0; at += got)
		crc = crc32(crc, block, got);
	return crc;
}

static bool is_wanted(const struct search *search, int fd)
{
	struct build_id id = build_id_from_file(fd);

	if (search->id->size)
		return build_id_equal(&id, search->id);
	return !search->link || crc_of(fd) == search->link->crc;
}

static void try_path(struct search *search, const char *path)
{
	CLEANUP(cleanup_close) int fd = search->fd < 0 ? image_open_regular(path) : -1;

	if (fd < 0)
		return;
	if (!is_wanted(search, fd)) {
		search->met_other_build = true;
		return;
	}
	search->fd = TAKE_FD(fd);
	text_set(search->found, IMAGE_FILE_BYTES, strlen(path) < IMAGE_FILE_BYTES ? path : "");
}

static PRINTF(2, 3) void try_name(struct search *search, const char *format, ...)
{
	char name[PATH_MAX], path[PATH_MAX];
	size_t length = strlen(search->root);
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(name, sizeof(name), format, arguments);
	va_end(arguments);
	length -= length && search->root[length - 1] == '/';
	snprintf(path, sizeof(path), "%.*s/%s", (int)length, search->root, name + (name[0] == '/'));
	try_path(search, path);
}

/* @in_cache is the name in perf's own tree, which has a folder for each build. */
static void try_build_id(struct search *search, const char *suffix, const char *in_cache)
{
	char id[BUILD_ID_TEXT_BYTES];

	if (search->id->size < 2)
		return;
	build_id_to_text(search->id, id);
	try_name(search, ".build-id/%.2s/%s%s", id, id + 2, suffix);
	try_name(search, ".build-id/%.2s/%s/%s", id, id + 2, in_cache);
	try_name(search, DEBUG_ROOT "/.build-id/%.2s/%s%s", id, id + 2, suffix);
}

static void try_kernels(struct search *search)
{
	CLEANUP(globfree) glob_t found = { 0 };
	char pattern[PATH_MAX];

	try_name(search, "vmlinux");
	try_build_id(search, "", "elf");
	try_build_id(search, ".debug", "debug");
	snprintf(pattern, sizeof(pattern),
		 "%s/{vmlinux-*,{," DEBUG_ROOT "/}{boot/vmlinux-*,lib/modules/*/{,build/}vmlinux}}",
		 search->root);
	if (search->id->size && search->fd < 0)
		glob(pattern, GLOB_BRACE, NULL, &found);
	for (size_t i = 0; i < found.gl_pathc; i++)
		try_path(search, found.gl_pathv[i]);
}

int image_open_under(void *root, struct image *image, struct code *code)
{
	struct search search = { root, &image->build_id, .fd = -1, .found = image->file };

	*code = (struct code){ .kind = CODE_ELF };
	if (image_anchor(image)) {
		code->kind = CODE_VMLINUX;
		TEXT_SET(code->anchor, image_anchor(image));
		try_kernels(&search);
	} else if (image->kernel) {
		code->reason = MISS_UNRELOCATED;
		return -1;
	} else {
		try_name(&search, "%s", image->path);
		/* A file that was copied without its folders counts only if its build id proves it.
		 */
		if (image->build_id.size)
			try_name(&search, "%s", basename(image->path));
		try_build_id(&search, "", "elf");
	}
	if (search.fd < 0)
		code->reason = search.met_other_build ? MISS_OTHER_BUILD : MISS_NOT_FOUND;
	else
		image->build_id = build_id_from_file(search.fd);
	return search.fd;
}

/* The places, and their order, of libdw's standard search. */
static void try_link(struct search *search, const struct image *image, const char *name)
{
	int length = (int)(basename(image->path) - image->path);

	try_name(search, "%.*s%s", length, image->path, name);
	try_name(search, "%.*s.debug/%s", length, image->path, name);
	for (const char *at = image->path; at && at < image->path + length;
	     at = strchr(at + 1, '/'))
		try_name(search, DEBUG_ROOT "%.*s%s", (int)(image->path + length - at), at, name);
	try_name(search, "%s", name);
}

int image_open_debug(const char *root, struct image *image, const struct debug_link *link)
{
	struct search search = { root, &image->build_id, link, -1, image->debug_file };
	char name[IMAGE_PATH_BYTES];

	try_build_id(&search, ".debug", "debug");
	text_copy(name, sizeof(name), link->name, strnlen(link->name, sizeof(link->name)));
	if (!name[0] && image->build_id.size)
		snprintf(name, sizeof(name), "%s.debug", basename(image->path));
	/* A link to the binary's own name means the file of that name under DEBUG_ROOT. */
	if (strcmp(name, basename(image->path)) == 0)
		try_name(&search, DEBUG_ROOT "%s", image->path);
	else if (name[0] && !strchr(name, '/'))
		try_link(&search, image, name);
	return search.fd;
}
