/*
 * What --without-systemd links in place of libsystemd: the answers that it gives on a machine
 * where systemd does not run. Any other of its functions then fails to link.
 */
#include <errno.h>
#include <stdio.h>

#define SD_JOURNAL_SUPPRESS_LOCATION
#include <systemd/sd-daemon.h>
#include <systemd/sd-id128.h>
#include <systemd/sd-journal.h>

/* NOLINTBEGIN(readability-*): the declarations are systemd's. */
int sd_notify(int unset_environment, const char *state)
{
	return 0;
}

int sd_notifyf(int unset_environment, const char *format, ...)
{
	return 0;
}

int sd_watchdog_enabled(int unset_environment, uint64_t *usec)
{
	return 0;
}

int sd_listen_fds(int unset_environment)
{
	return 0;
}

int sd_is_socket_unix(int fd, int type, int listening, const char *path, size_t length)
{
	return 0;
}

int sd_journal_sendv(const struct iovec *iov, int n)
{
	return -ENOENT;
}

int sd_id128_get_boot(sd_id128_t *ret)
{
	FILE *file = fopen("/proc/sys/kernel/random/boot_id", "re");
	size_t count = 0;

	if (!file)
		return -errno;
	*ret = SD_ID128_NULL;
	for (int digit; count < 2 * sizeof(ret->bytes) && (digit = getc(file)) != EOF;) {
		if (digit == '-')
			continue;
		ret->bytes[count / 2] =
			ret->bytes[count / 2] << 4 | (digit % 16 + (digit > '9') * 9);
		count++;
	}
	fclose(file);
	return count == 2 * sizeof(ret->bytes) ? 0 : -EIO;
}

char *sd_id128_to_string(sd_id128_t id, char s[static SD_ID128_STRING_MAX])
{
	snprintf(s, SD_ID128_STRING_MAX, SD_ID128_FORMAT_STR, SD_ID128_FORMAT_VAL(id));
	return s;
}
/* NOLINTEND(readability-*) */
