#include "verb.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/quantity.h"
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
	const char *text = option_value(invocation, name);
	double amount;

	if (!text)
		return true;
	if (quantity_parse(text, duration_units, &amount) && amount < 1e18) {
		*ns = llround(amount);
		return true;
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
