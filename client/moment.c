#include "moment.h"

#include <ctype.h>
#include <string.h>
#include <time.h>

#include "reply.h"

/* What is left of a number from its point on. Digits past the ninth are refused. */
static bool add_fraction(const char *text, struct moment *moment)
{
	moment->step_ns = NS_PER_S;
	if (*text == '.')
		for (text++; isdigit((unsigned char)*text) && moment->step_ns > 1; text++) {
			moment->step_ns /= 10;
			moment->ns += (uint64_t)(*text - '0') * moment->step_ns;
		}
	return !*text || !strcmp(text, "s");
}

static bool read_seconds(const char *text, struct moment *moment)
{
	size_t digits = strspn(text, "0123456789");

	moment->ns = strtoull(text, NULL, 10) * NS_PER_S;
	return digits && digits <= 9 && add_fraction(text + digits, moment);
}

/* As Unix time. */
static bool read_time_of_day(const char *text, struct moment *moment)
{
	time_t now = time(NULL), then;
	struct tm local, day;
	const char *rest = localtime_r(&now, &local) ? strptime(text, "%H:%M:%S", &local) : NULL;

	if (!rest)
		return false;
	local.tm_isdst = -1;
	day = local;
	then = mktime(&day);
	/* The end of a range may be a little ahead. */
	if (then > now + 3600) {
		local.tm_mday--;
		then = mktime(&local);
	}
	moment->ns = (uint64_t)then * NS_PER_S;
	return add_fraction(rest, moment);
}

int option_moment(const struct invocation *invocation, struct connection *connection,
		  const char *name, struct moment *moment)
{
	const char *text = option_value(invocation, name);
	json_auto_t *status = NULL;
	const json_t *offset;

	if (read_seconds(text, moment))
		return EXIT_SUCCESS;
	if (!read_time_of_day(text, moment))
		return fail_usage(invocation,
				  "--%s takes a time as it is shown, such as 884.283046 or "
				  "14:02:11.204, not \"%s\"",
				  name, text);
	if (!invocation->target.file && !(status = connection_call(connection, "Status", NULL)))
		return EXIT_FAILURE;
	offset = reply_get(status, "daemon.wall_offset_ns");
	if (!json_is_integer(offset))
		return fail_usage(invocation, "a capture has no time of day; give --%s in seconds",
				  name);
	moment->ns -= MIN(moment->ns, (uint64_t)json_integer_value(offset));
	return EXIT_SUCCESS;
}
