#include "recorder/saving.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "reply.h"

static FILE *open_partial(struct saving *saving)
{
	mode_t mask = umask(0);
	int fd;

	umask(mask);
	snprintf(saving->partial, sizeof(saving->partial), "%s.XXXXXX", saving->path);
	fd = mkostemp(saving->partial, O_CLOEXEC);
	if (fd < 0) {
		saving->partial[0] = '\0';
		return NULL;
	}
	fchmod(fd, 0666 & ~mask);
	return fdopen(fd, "w");
}

bool saving_begin(struct saving *saving, const char *path)
{
	struct stat existing;

	*saving = (struct saving){ .path = path };
	if (!strcmp(path, "-"))
		saving->file = fdopen(fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0), "w");
	else if (!lstat(path, &existing) && !S_ISREG(existing.st_mode))
		saving->file = fopen(path, "we");
	else
		saving->file = open_partial(saving);
	if (!saving->file)
		fail("cannot write %s: %s; name another file with -o", path, strerror(errno));
	return saving->file;
}

void saving_write(struct saving *saving, const void *data, size_t size)
{
	saving->bytes += fwrite(data, 1, size, saving->file);
}

bool saving_finish(struct saving *saving)
{
	bool written = !fflush(saving->file) && !ferror(saving->file);

	if (!written || (saving->partial[0] && rename(saving->partial, saving->path) < 0)) {
		fail("cannot write %s: %s; name another file with -o", saving->path,
		     strerror(errno));
		return false;
	}
	saving->partial[0] = '\0';
	return true;
}

void saving_cleanup(struct saving *saving)
{
	if (saving->file)
		fclose(saving->file);
	if (saving->partial[0])
		unlink(saving->partial);
}

static unsigned int digit_value(char digit)
{
	if (digit >= 'a')
		return digit - 'a' + 26;
	if (digit >= 'A')
		return digit - 'A';
	if (digit >= '0')
		return digit - '0' + 52;
	return digit == '+' ? 62 : 63;
}

char *reply_bytes(const json_t *reply, const char *path, size_t *size)
{
	const char *digits = reply_text(reply, path, "");
	char *bytes = calloc(1, strlen(digits) + 1);
	unsigned int held = 0;
	unsigned int bits = 0;

	if (!bytes)
		exit(fail("out of memory"));
	for (*size = 0; *digits && *digits != '='; digits++) {
		held = held << 6 | digit_value(*digits);
		bits += 6;
		if (bits >= 8)
			bytes[(*size)++] = (char)(held >> (bits -= 8));
	}
	return bytes;
}
