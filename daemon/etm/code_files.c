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
struct book {
	uint64_t key;
	/* -1 for a build that its path does not lead to, or an inode that is ambiguous. */
	int fd;
	bool ambiguous;
	dev_t device;
};

struct library {
	struct table *books;
	int kernel_fd;
	struct etm_kernel kernel;
};

static void close_book(void *owner, void *entry)
{
	cleanup_close(&((struct book *)entry)->fd);
}

struct library *library_new(void)
{
	struct library *library = memory_reserve(sizeof(*library));

	library->books = table_new(LIBRARY_LIMIT, sizeof(uint64_t), sizeof(struct book));
	table_on_evict(library->books, close_book, NULL);
	library->kernel_fd = -1;
	return library;
}

void library_free(struct library *library)
{
	struct book *book;

	if (!library)
		return;
	TABLE_FOR_EACH(library->books, book)
		close_book(NULL, book);
	table_free(library->books);
	cleanup_close(&library->kernel_fd);
	memory_release(library, sizeof(*library));
}

static struct book *get_book(struct library *library, const struct build_id *id, uint64_t inode,
			     bool *added)
{
	uint64_t key = image_key("", id, inode);
	struct book *book = table_get(library->books, &key, added);

	if (*added)
		book->fd = -1;
	return book;
}

static int copy_fd(int fd)
{
	return fd < 0 ? -1 : fcntl(fd, F_DUPFD_CLOEXEC, 0);
}

struct build_id library_add(struct library *library, int fd, uint64_t inode)
{
	struct build_id id = build_id_from_file(fd);
	struct stat status = { 0 };
	struct book *book;
	bool added;

	fstat(fd, &status);
	book = get_book(library, &(struct build_id){ 0 }, inode, &added);
	if (book->fd < 0)
		*book = (struct book){ book->key, copy_fd(fd), false, status.st_dev };
	/* Two file systems may use one inode number. */
	book->ambiguous |= book->device != status.st_dev;
	book = id.size ? get_book(library, &id, 0, &added) : book;
	if (book->fd < 0)
		book->fd = copy_fd(fd);
	return id;
}

/* In a container the path may name another file than it does here: the build id decides. */
bool library_seek(struct library *library, const struct perf_mapping *mapping)
{
	CLEANUP(cleanup_close) int fd = -1;
	struct build_id id;
	bool added;
	struct book *book = get_book(library, &mapping->build_id, mapping->inode, &added);

	if (!added || !mapping->build_id.size)
		return book->fd >= 0;
	fd = image_open_regular(mapping->path);
	id = build_id_from_file(fd);
	if (build_id_equal(&id, &mapping->build_id))
		book->fd = TAKE_FD(fd);
	return book->fd >= 0;
}

const struct etm_kernel *library_add_kernel(struct library *library, int fd)
{
	struct etm_kernel *kernel = &library->kernel;

	library->kernel_fd = fd;
	if (pread(fd, kernel, sizeof(*kernel), 0) != sizeof(*kernel) ||
	    kernel->count > ETM_KERNEL_IMAGE_LIMIT)
		kernel->count = 0;
	return kernel->count ? kernel : NULL;
}

void library_kernel_path(const struct etm_kernel *kernel, size_t index, char path[IMAGE_PATH_BYTES])
{
	snprintf(path, IMAGE_PATH_BYTES, index ? "[%s]" : KERNEL_IMAGE "%s",
		 kernel->images[index].name);
}

static int open_kernel(const struct library *library, const struct image *image, struct code *code)
{
	char path[IMAGE_PATH_BYTES];

	for (size_t i = 0; i < library->kernel.count; i++) {
		const struct etm_kernel_image *copy = &library->kernel.images[i];

		library_kernel_path(&library->kernel, i, path);
		if (strcmp(path, image->path) != 0)
			continue;
		*code = (struct code){ .kind = CODE_COPY,
				       .address = copy->address,
				       .text_offset = copy->text_offset,
				       .text_size = copy->text_size,
				       .symbols_offset = copy->symbols_offset,
				       .symbols_size = copy->symbols_size };
		return copy_fd(library->kernel_fd);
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

static int open_book(const struct library *library, const struct image *image)
{
	uint64_t key = image_key("", &image->build_id, image->inode);
	const struct book *book = table_find(library->books, &key);

	return book && !book->ambiguous ? copy_fd(book->fd) : -1;
}

int library_open(void *library, struct image *image, struct code *code)
{
	int fd;

	*code = (struct code){ .kind = CODE_ELF };
	if (image->kernel)
		fd = open_kernel(library, image, code);
	else
		fd = strcmp(image->path, "[vdso]") == 0 ? open_vdso() : open_book(library, image);
	if (fd < 0)
		code->reason = MISS_NOT_FOUND;
	else if (!image->kernel && !image->build_id.size)
		image->build_id = build_id_from_file(fd);
	return fd;
}
