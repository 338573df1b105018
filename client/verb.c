#include "verb.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "render/format.h"

const char *option_value(const struct invocation *invocation, const char *name)
{
	const struct option_spec *options = invocation->verb->options;

	for (size_t i = 0; options && options[i].name; i++)
		if (strcmp(options[i].name, name) == 0)
			return invocation->values[i];
	return NULL;
}

bool option_duration(const struct invocation *invocation, const char *name, uint64_t *ns)
{
	static const struct {
		const char *name;
		double ns;
	} units[] = { { "ns", 1 },  { "us", 1e3 },   { "µs", 1e3 },  { "ms", 1e6 },
		      { "s", 1e9 }, { "min", 6e10 }, { "h", 3.6e12 } };
	const char *text = option_value(invocation, name);
	double amount;
	char *unit;

	if (!text)
		return true;
	amount = strtod(text, &unit);
	for (size_t i = 0; unit != text && i < ARRAY_SIZE(units); i++) {
		bool named = strcasecmp(unit + strspn(unit, " "), units[i].name) == 0;

		if ((named || (!*unit && amount == 0)) && amount >= 0 &&
		    amount * units[i].ns < 1e18) {
			*ns = (uint64_t)(amount * units[i].ns);
			return true;
		}
	}
	fail_usage(invocation,
		   "--%s takes a duration with its unit, such as 100us, 20ms or 5s, not \"%s\"",
		   name, text);
	return false;
}

bool parse_number(const char *text, int64_t *number)
{
	size_t digits = strspn(text, "0123456789");

	*number = strtoll(text, NULL, 10);
	return digits && digits <= 18 && !text[digits];
}

static PRINTF(1, 0) void complain(const char *format, va_list arguments)
{
	char message[1024];

	vsnprintf(message, sizeof(message), format, arguments);
	make_printable(message);
	fflush(stdout);
	fprintf(stderr, "hyptracectl: %s\n", message);
}

int fail(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	complain(format, arguments);
	va_end(arguments);
	return EXIT_FAILURE;
}

int fail_usage(const struct invocation *invocation, const char *format, ...)
{
	const struct verb *verb = invocation->verb;
	va_list arguments;

	va_start(arguments, format);
	complain(format, arguments);
	va_end(arguments);
	fprintf(stderr, "Try `hyptracectl %s%s--help`.\n", verb ? verb->name : "", verb ? " " : "");
	return usage_status_of(verb);
}
