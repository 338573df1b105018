#include "core/log.h"

#include <errno.h>
#include <stdarg.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/uio.h>

#define SD_JOURNAL_SUPPRESS_LOCATION
#include <systemd/sd-journal.h>

#include "common/text.h"

#define LINE_BYTES 1024
#define FIELD_LIMIT 8

static const char *log_name;

void log_set_name(const char *name)
{
	log_name = name;
}

/* The variable is inherited, so it counts only while it names our stderr. */
static bool stderr_is_journal(void)
{
	const char *stream = getenv("JOURNAL_STREAM");
	struct stat status;
	char ours[48];

	if (!stream || fstat(STDERR_FILENO, &status) < 0)
		return false;
	snprintf(ours, sizeof(ours), "%ju:%ju", (uintmax_t)status.st_dev, (uintmax_t)status.st_ino);
	return strcmp(stream, ours) == 0;
}

static int send_to_journal(int priority, const char *const *fields, const char *message)
{
	char lines[FIELD_LIMIT + 2][LINE_BYTES + sizeof("MESSAGE=")];
	struct iovec vector[FIELD_LIMIT + 2];
	int count = 0;

	snprintf(lines[count++], sizeof(lines[0]), "MESSAGE=%s", message);
	snprintf(lines[count++], sizeof(lines[0]), "PRIORITY=%d", priority);
	for (; fields && *fields && count < FIELD_LIMIT + 2; fields++)
		text_clean(lines[count++], sizeof(lines[0]), *fields, strlen(*fields));
	for (int i = 0; i < count; i++)
		vector[i] = (struct iovec){ lines[i], strlen(lines[i]) };
	return sd_journal_sendv(vector, count);
}

void log_fields(int priority, const char *const *fields, const char *format, ...)
{
	char raw[LINE_BYTES];
	char message[LINE_BYTES];
	int saved_errno = errno;
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(raw, sizeof(raw), format, arguments);
	va_end(arguments);
	text_clean(message, sizeof(message), raw, strlen(raw));

	if (!stderr_is_journal() || send_to_journal(priority, fields, message) < 0)
		fprintf(stderr, "%s: %s%s\n", log_name ? log_name : program_invocation_short_name,
			priority == LOG_WARNING ? "warning: " : "", message);
	errno = saved_errno;
}
