#include "profile/image.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>

#include "common/hash.h"
#include "common/text.h"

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

static int open_same_build(const char *root, const char *name, struct image *image,
			   struct code *code)
{
	CLEANUP(cleanup_close) int fd = -1;
	char path[PATH_MAX];
	struct build_id id;

	snprintf(path, sizeof(path), "%s/%s", root, name);
	fd = image_open_regular(path);
	if (fd < 0)
		return -1;
	id = build_id_from_file(fd);
	if (image->build_id.size && !build_id_equal(&id, &image->build_id)) {
		code->reason = MISS_OTHER_BUILD;
		return -1;
	}
	image->build_id = id;
	code->reason = MISS_NONE;
	return TAKE_FD(fd);
}

int image_open_under(void *root, struct image *image, struct code *code)
{
	const char *name = image->path;
	int fd;

	*code = (struct code){ .reason = MISS_NOT_FOUND, .kind = CODE_ELF };
	if (strncmp(name, KERNEL_IMAGE, strlen(KERNEL_IMAGE)) == 0) {
		code->kind = CODE_VMLINUX;
		TEXT_SET(code->anchor, name + strlen(KERNEL_IMAGE));
		return open_same_build(root, "vmlinux", image, code);
	}
	if (image->kernel) {
		code->reason = MISS_UNRELOCATED;
		return -1;
	}
	fd = open_same_build(root, name, image, code);
	/* A file that was copied without its folders counts only if its build id proves it. */
	if (fd < 0 && image->build_id.size)
		fd = open_same_build(root, basename(name), image, code);
	return fd;
}
