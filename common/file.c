#include "common/file.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdarg.h>
#include <string.h>

#include "common/draft.h"

static PRINTF(2, 0) int open_named(int flags, const char *format, va_list arguments)
{
	char path[PATH_MAX];
	int fd;

	if (vsnprintf(path, sizeof(path), format, arguments) >= (int)sizeof(path))
		return -ENAMETOOLONG;
	fd = open(path, flags | O_CLOEXEC);
	return fd < 0 ? -errno : fd;
}

ssize_t file_read(char *out, size_t size, const char *format, ...)
{
	CLEANUP(cleanup_close) int fd = -1;
	va_list arguments;
	size_t used = 0;
	ssize_t got = 0;

	out[0] = '\0';
	va_start(arguments, format);
	fd = open_named(O_RDONLY, format, arguments);
	va_end(arguments);
	if (fd < 0)
		return fd;

	while (used < size - 1 && (got = read(fd, out + used, size - 1 - used)) > 0)
		used += got;
	if (used && out[used - 1] == '\n')
		used--;
	out[used] = '\0';
	return got < 0 ? -errno : (ssize_t)used;
}

int file_write(const char *text, const char *format, ...)
{
	CLEANUP(cleanup_close) int fd = -1;
	va_list arguments;

	va_start(arguments, format);
	fd = open_named(O_WRONLY | O_TRUNC, format, arguments);
	va_end(arguments);
	if (fd < 0)
		return fd;
	return write(fd, text, strlen(text)) < 0 ? -errno : 0;
}

bool file_exists(const char *format, ...)
{
	CLEANUP(cleanup_close) int fd = -1;
	va_list arguments;

	/* access() would ignore CAP_DAC_OVERRIDE, which is how we reach tracefs. */
	va_start(arguments, format);
	fd = open_named(O_PATH, format, arguments);
	va_end(arguments);
	return fd >= 0;
}

int file_write_all(int fd, const void *data, size_t size)
{
	for (size_t done = 0; done < size;) {
		ssize_t written = write(fd, (const char *)data + done, size - done);

		if (written < 0 && errno != EINTR)
			return -errno;
		done += MAX(written, 0);
	}
	return 0;
}

int file_replace(const char *path, const void *data, size_t size)
{
	return draft_save(path, data, size, true);
}

int file_find_program(char *path, size_t size, const char *name)
{
	static const char *const places[] = { ".", "../libexec/" PACKAGE_NAME };
	char self[PATH_MAX] = "";
	const char *folder =
		readlink("/proc/self/exe", self, sizeof(self) - 1) > 0 ? dirname(self) : NULL;

	for (size_t i = 0; folder && i < ARRAY_SIZE(places); i++) {
		snprintf(path, size, "%s/%s/%s", folder, places[i], name);
		if (access(path, X_OK) == 0)
			return 0;
	}
	snprintf(path, size, "%s/%s", PKGLIBEXECDIR, name);
	return access(path, X_OK) < 0 ? -errno : 0;
}
