/* The executable mappings of some processes, and their files if those are ELF. */
#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "common/file.h"
#include "common/text.h"
#include "programs/opener/perf_etm.h"

#define MAPPING_LIMIT 16384
#define DELETED " (deleted)"

struct listing {
	struct op_request *op;
	bool skips_vmms;
	size_t count;
	/* By the index of the descriptor. */
	struct {
		dev_t device;
		ino_t inode;
	} files[ETM_CODE_FD_LIMIT];
};

static bool is_elf(int fd)
{
	char magic[SELFMAG];

	return pread(fd, magic, sizeof(magic), 0) == sizeof(magic) &&
	       memcmp(magic, ELFMAG, SELFMAG) == 0;
}

/* map_files leads to the very file, even if it is deleted or in a container. */
static uint32_t give_file(struct listing *listing, const struct etm_mapping *mapping)
{
	CLEANUP(cleanup_close) int place = -1, fd = -1;
	size_t index = listing->op->fd_count;
	struct stat status;
	char path[96];

	snprintf(path, sizeof(path), "/proc/%u/map_files/%" PRIx64 "-%" PRIx64, mapping->pid,
		 mapping->start, mapping->end);
	place = open(path, O_PATH | O_CLOEXEC);
	if (place < 0 || fstat(place, &status) < 0 || !S_ISREG(status.st_mode))
		return 0;
	for (size_t i = 1; i < index; i++)
		if (listing->files[i].device == status.st_dev &&
		    listing->files[i].inode == status.st_ino)
			return i;

	snprintf(path, sizeof(path), "/proc/self/fd/%d", place);
	fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	if (index == ETM_CODE_FD_LIMIT || !is_elf(fd) || op_give(listing->op, TAKE_FD(fd)) < 0)
		return 0;
	listing->files[index].device = status.st_dev;
	listing->files[index].inode = status.st_ino;
	return index;
}

/* "aaaac0de0000-aaaac0df0000 r-xp 00010000 fe:00 1234   /usr/bin/true" */
static bool parse_line(char *line, struct etm_mapping *mapping)
{
	char *at;
	size_t length;

	mapping->start = strtoull(line, &at, 16);
	mapping->end = strtoull(at + (*at == '-'), &at, 16);
	if (strlen(at) < strlen(" r-xp 0") || at[3] != 'x')
		return false;
	mapping->offset = strtoull(at + strlen(" r-xp "), &at, 16);
	at = *at ? strchrnul(at + 1, ' ') : at;
	mapping->inode = strtoull(at, &at, 10);
	at += strspn(at, " ");
	length = strcspn(at, "\n");
	if (length > strlen(DELETED) &&
	    strncmp(at + length - strlen(DELETED), DELETED, strlen(DELETED)) == 0)
		length -= strlen(DELETED);
	text_copy(mapping->path, sizeof(mapping->path), at, length);
	if (!length)
		TEXT_SET(mapping->path, "//anon");
	return true;
}

/* A guest's user code is traced under its vCPU's thread, and must not pass for the VMM's. */
static bool is_vmm(FILE *maps, char **line, size_t *room)
{
	while (getline(line, room, maps) > 0)
		if (strstr(*line, " anon_inode:kvm-vcpu"))
			return true;
	rewind(maps);
	return false;
}

/* A process that has ended is no error. */
static int list_process(struct listing *listing, uint32_t pid)
{
	CLEANUP(cleanup_fclose) FILE *maps = NULL;
	CLEANUP(cleanup_free) char *line = NULL;
	size_t room = 0;
	char path[32];
	int result = 0;

	snprintf(path, sizeof(path), "/proc/%u/maps", pid);
	maps = fopen(path, "re");
	if (!maps || (listing->skips_vmms && is_vmm(maps, &line, &room)))
		return 0;
	while (!result && listing->count < MAPPING_LIMIT && getline(&line, &room, maps) > 0) {
		struct etm_mapping mapping = { .pid = pid };

		if (!parse_line(line, &mapping))
			continue;
		mapping.file = mapping.inode ? give_file(listing, &mapping) : 0;
		result = file_write_all(listing->op->fds[0], &mapping, sizeof(mapping));
		listing->count++;
	}
	return result;
}

int etm_list_code(struct op_request *op, const struct etm_request *request)
{
	struct listing listing = { op, request->beside_guests };
	int fd = memfd_create("mappings", MFD_CLOEXEC);
	int result = fd < 0 ? -errno : op_give(op, fd);

	for (size_t i = 0; !result && i < request->pid_count; i++)
		result = list_process(&listing, request->pids[i]);
	return result ? op_fail(op, result, "mappings cannot be listed: %s", strerror(-result)) : 0;
}
