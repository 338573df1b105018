/* log.h: messages to the journal under systemd, else to standard error. */
#pragma once

#include <syslog.h>

#include "common/util.h"

/* The prefix of lines on standard error. @name must outlive the process. */
void log_set_name(const char *name);

/*
 * Control characters and bad UTF-8 are escaped, so names from the kernel or
 * from users may be passed as they are. @fields is NULL, or a NULL-ended list
 * of at most 8 journal fields, each "NAME=value".
 */
PRINTF(3, 4) void log_fields(int priority, const char *const *fields, const char *format, ...);

#define log_error(...) log_fields(LOG_ERR, NULL, __VA_ARGS__)
#define log_warning(...) log_fields(LOG_WARNING, NULL, __VA_ARGS__)
#define log_info(...) log_fields(LOG_INFO, NULL, __VA_ARGS__)
