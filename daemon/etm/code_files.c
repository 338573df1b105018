#include "etm/code_files.h"

#include <elf.h>
#include <fcntl.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "common/file.h"
#include "core/memory.h"
#include "core/table.h"

/* Each file is entered under its build id and under its inode. */
struct code_file {
	uint64_t key;
	/* -1 for a build that its path does not lead to, or an inode that is ambiguous. */
	int fd;
	bool ambiguous;
	dev_t device;
};

struct code_files {
	struct table *by_key;
	int kernel_fd;
	struct etm_kernel kernel;
};

static void close_file(void *owner, void *entry)
{
	cleanup_close(&((struct code_file *)entry)->fd);
}

struct code_files *code_files_new(void)
{
	struct code_files *files = memory_reserve(sizeof(*files));

	files->by_key = table_new(CODE_FILE_LIMIT, sizeof(uint64_t), sizeof(struct code_file));
	table_on_evict(files->by_key, close_file, NULL);
	files->kernel_fd = -1;
	return files;
}

void code_files_free(struct code_files *files)
{
	struct code_file *file;

	if (!files)
		return;
	TABLE_FOR_EACH(files->by_key, file)
		close_file(NULL, file);
	table_free(files->by_key);
	cleanup_close(&files->kernel_fd);
	memory_release(files, sizeof(*files));
}

static struct code_file *get_file(struct code_files *files, const struct build_id *id,
				  uint64_t inode, bool *added)
{
	uint64_t key = image_key("", id, inode);
	struct code_file *file = table_get(files->by_key, &key, added);

	if (*added)
		file->fd = -1;
	return file;
}

static int copy_fd(int fd)
{
	return fd < 0 ? -1 : fcntl(fd, F_DUPFD_CLOEXEC, 0);
}

struct build_id code_files_add(struct code_files *files, int fd, uint64_t inode)
{
	struct build_id id = build_id_from_file(fd);
	struct stat status = { 0 };
	struct code_file *file;
	bool added;

	fstat(fd, &status);
	file = get_file(files, &(struct build_id){ 0 }, inode, &added);
	if (file->fd < 0)
		*file = (struct code_file){ file->key, copy_fd(fd), false, status.st_dev };
	/* Two file systems may use one inode number. */
	file->ambiguous |= file->device != status.st_dev;
	file = id.size ? get_file(files, &id, 0, &added) : file;
	if (file->fd < 0)
		file->fd = copy_fd(fd);
	return id;
}

/* In a container the path may name another file than it does here: the build id decides. */
bool code_files_seek(struct code_files *files, const struct code_mapping *mapping)
{
	CLEANUP(cleanup_close) int fd = -1;
	struct build_id id;
	bool added;
	struct code_file *file = get_file(files, &mapping->build_id, mapping->inode, &added);

	if (!added || !mapping->build_id.size)
		return file->fd >= 0;
	fd = image_open_regular(mapping->path);
	id = build_id_from_file(fd);
	if (build_id_equal(&id, &mapping->build_id))
		file->fd = TAKE_FD(fd);
	return file->fd >= 0;
}

const struct etm_kernel *code_files_add_kernel(struct code_files *files, int fd)
{
	struct etm_kernel *kernel = &files->kernel;

	files->kernel_fd = fd;
	if (pread(fd, kernel, sizeof(*kernel), 0) != sizeof(*kernel) ||
	    kernel->count > ETM_KERNEL_IMAGE_LIMIT)
		kernel->count = 0;
	return kernel->count ? kernel : NULL;
}

void code_files_kernel_path(const struct etm_kernel *kernel, size_t index,
			    char path[IMAGE_PATH_BYTES])
{
	snprintf(path, IMAGE_PATH_BYTES, index ? "[%s]" : KERNEL_IMAGE "%s",
		 kernel->images[index].name);
}

static int open_kernel(const struct code_files *files, const struct image *image, struct code *code)
{
	char path[IMAGE_PATH_BYTES];

	for (size_t i = 0; i < files->kernel.count; i++) {
		const struct etm_kernel_image *copy = &files->kernel.images[i];

		code_files_kernel_path(&files->kernel, i, path);
		if (strcmp(path, image->path) != 0)
			continue;
		*code = (struct code){ .kind = CODE_COPY,
				       .address = copy->address,
				       .text_offset = copy->text_offset,
				       .text_size = copy->text_size,
				       .symbols_offset = copy->symbols_offset,
				       .symbols_size = copy->symbols_size };
		return copy_fd(files->kernel_fd);
	}
	return -1;
}

/* Every 64-bit process has the same one as we do. */
static int open_vdso(void)
{
	const Elf64_Ehdr *vdso = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);
	CLEANUP(cleanup_close) int fd = memfd_create("vdso", MFD_CLOEXEC);

	if (!vdso ||
	    file_write_all(fd, vdso, vdso->e_shoff + vdso->e_shnum * vdso->e_shentsize) < 0)
		return -1;
	return TAKE_FD(fd);
}

static int open_file(const struct code_files *files, const struct image *image)
{
	uint64_t key = image_key("", &image->build_id, image->inode);
	const struct code_file *file = table_find(files->by_key, &key);

	return file && !file->ambiguous ? copy_fd(file->fd) : -1;
}

int code_files_open(void *files, struct image *image, struct code *code)
{
	int fd;

	*code = (struct code){ .kind = CODE_ELF };
	if (image->kernel)
		fd = open_kernel(files, image, code);
	else
		fd = strcmp(image->path, "[vdso]") == 0 ? open_vdso() : open_file(files, image);
	if (fd < 0)
		code->reason = MISS_NOT_FOUND;
	else if (!image->kernel && !image->build_id.size)
		image->build_id = build_id_from_file(fd);
	return fd;
}
