#include "common/draft.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "common/file.h"

#define SUFFIX ".partial"

int draft_open(struct draft *draft, const char *path, mode_t mode)
{
	int fd = -1;

	errno = ENAMETOOLONG;
	if (snprintf(draft->path, sizeof(draft->path), "%s.XXXXXX" SUFFIX, path) < PATH_MAX)
		fd = mkostemps(draft->path, strlen(SUFFIX), O_CLOEXEC);
	if (fd < 0) {
		draft->path[0] = '\0';
		return -errno;
	}
	fchmod(fd, mode);
	return fd;
}

int draft_publish(struct draft *draft, const char *path)
{
	if (rename(draft->path, path) < 0)
		return -errno;
	draft->path[0] = '\0';
	return 0;
}

void draft_discard(struct draft *draft)
{
	if (draft->path[0])
		unlink(draft->path);
}

int draft_save(const char *path, const void *data, size_t size, bool durable)
{
	CLEANUP(draft_discard) struct draft draft = { 0 };
	CLEANUP(cleanup_close) int fd = draft_open(&draft, path, 0600);
	int result = fd < 0 ? fd : file_write_all(fd, data, size);

	if (!result && durable && fsync(fd) < 0)
		result = -errno;
	return result ?: draft_publish(&draft, path);
}

void draft_sweep(const char *folder)
{
	DIR *entries = opendir(folder);

	if (!entries)
		return;
	for (const struct dirent *entry; (entry = readdir(entries));)
		if (strcmp(strrchr(entry->d_name, '.') ?: "", SUFFIX) == 0)
			unlinkat(dirfd(entries), entry->d_name, 0);
	closedir(entries);
}
