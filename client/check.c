/* check: the health rules' verdict, as Nagios and its kin want it from a plugin. */
#include <math.h>
#include <string.h>

#include "connection.h"
#include "render/format.h"
#include "render/output.h"
#include "reply.h"

enum { CHECK_OK, CHECK_WARNING, CHECK_CRITICAL, CHECK_UNKNOWN };

static const char *const labels[] = { "OK", "WARNING", "CRITICAL", "UNKNOWN" };

/* A bar would begin the performance data. */
static void print_text(const char *text)
{
	char copy[768];

	snprintf(copy, sizeof(copy), "%s", text);
	make_printable(copy);
	for (char *bar = strchr(copy, '|'); bar; bar = strchr(bar, '|'))
		*bar = '/';
	fputs(copy, stdout);
}

/* Plugins may not use an exponent. */
static void print_number(double number)
{
	char text[48];
	int length = snprintf(text, sizeof(text), "%.9f", fmin(number, 1e20));

	while (text[length - 1] == '0')
		length--;
	printf("%.*s", length - (text[length - 1] == '.'), text);
}

/* A plain range alerts outside its ends; one with an @ inside them and at them, as our rules do. */
static void print_level(double level, double scale, bool low_is_bad)
{
	putchar(';');
	if (isnan(level))
		return;
	fputs(low_is_bad ? "@~:" : "@", stdout);
	print_number(level * scale);
	fputs(low_is_bad ? "" : ":", stdout);
}

static void print_performance(const json_t *rule)
{
	const char *field = reply_text(rule, "field", "");
	bool is_time = strlen(field) > 3 && strcmp(field + strlen(field) - 3, "_ns") == 0;
	bool low_is_bad = json_is_true(reply_get(rule, "low_is_bad"));
	double scale = is_time ? 1e-9 : 1;

	printf(" '%s'=", reply_text(rule, "rule", "?"));
	print_number(reply_number(rule, "value") * scale);
	fputs(is_time ? "s" : "", stdout);
	print_level(reply_number(rule, "warning"), scale, low_is_bad);
	print_level(reply_number(rule, "critical"), scale, low_is_bad);
}

static void print_verdict(const json_t *health, int status)
{
	bool any = false;
	json_t *rule;
	size_t i;

	printf("HYPTRACED %s: ", labels[status]);
	print_text(reply_text(health, "summary", ""));
	json_array_foreach(reply_get(health, "rules"), i, rule) {
		if (isnan(reply_number(rule, "value")))
			continue;
		fputs(any ? "" : " |", stdout);
		print_performance(rule);
		any = true;
	}
	putchar('\n');
	json_array_foreach(reply_get(health, "rules"), i, rule) {
		if (reply_number(rule, "status") == CHECK_OK)
			continue;
		printf("%s is %s: ", reply_text(rule, "rule", "?"),
		       reply_text(rule, "verdict", "?"));
		print_text(reply_text(rule, "text", ""));
		putchar('\n');
	}
}

/* A daemon that is not there is critical; one that we may not ask, or a bad file, is unknown. */
static int report_failure(const struct invocation *invocation, const struct connection *connection)
{
	int status = invocation->target.file || connection_error(connection)[0] ? CHECK_UNKNOWN :
										  CHECK_CRITICAL;

	printf("HYPTRACED %s: ", labels[status]);
	print_text(connection_message(connection));
	putchar('\n');
	return status;
}

static int run(const struct invocation *invocation)
{
	CLEANUP(connection_cleanup)
	struct connection *connection = connection_new(&invocation->target);
	json_auto_t *health = NULL;
	json_int_t status;

	connection_set_quiet(connection, true);
	health = connection_call(connection, "Health", NULL);
	status = json_integer_value(reply_get(health, "status")) & 3;
	if (!health)
		status = report_failure(invocation, connection);
	else if (invocation->asked_json)
		print_json(health);
	else
		print_verdict(health, (int)status);
	return status == CHECK_CRITICAL && option_value(invocation, "problem") ? CHECK_WARNING :
										 (int)status;
}

static const struct option_spec options[] = {
	{ "problem", NULL,
	  "Exit with 1 for critical too: node-problem-detector takes 2 for unknown." },
	{ 0 },
};

const struct verb check_verb = {
	.name = "check",
	.usage = "[--problem]",
	.summary = "The health rules' verdict, as a Nagios plugin gives it",
	.description =
		"Prints one line with the verdict and its performance data, then a line for each "
		"rule that is not ok. It keeps this form in a pipe; --json gives every rule.\n"
		"The exit status is 0 for ok, 1 for a warning, 2 for critical or a daemon that is "
		"not running, and 3 for unknown or a wrong call. With --file the rules are judged "
		"as of the capture's end, without their delays.",
	.options = options,
	.usage_status = CHECK_UNKNOWN,
	.failure_status = CHECK_UNKNOWN,
	.run = run,
};
