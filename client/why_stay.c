#include "why_stay.h"

#include <math.h>

#include "moment.h"
#include "render/hint.h"
#include "reply.h"

#define EXPORT_MARGIN_NS 5e6

bool why_is_of_stay(const struct invocation *invocation)
{
	return option_value(invocation, "stay") || option_value(invocation, "at") ||
	       option_value(invocation, "cpu");
}

static bool has_other_subject(const struct invocation *invocation)
{
	return invocation->operand_count || option_value(invocation, "vm") ||
	       option_value(invocation, "crtc") || option_value(invocation, "device") ||
	       option_value(invocation, "process");
}

int why_stay_read_parameters(const struct invocation *invocation, struct connection *connection,
			     json_t *parameters)
{
	const char *cpu = option_value(invocation, "cpu");
	struct moment at;
	int64_t number;
	int status;

	if (has_other_subject(invocation))
		return fail_usage(invocation, "a stay is chosen by --at and --cpu alone");
	if (cpu && (!parse_number(cpu, &number) || number >= CPU_LIMIT))
		return fail_usage(invocation, "--cpu takes a CPU's number, such as 0");
	if (cpu)
		json_object_set_new(parameters, "cpu", json_integer(number));
	if (!option_value(invocation, "at"))
		return EXIT_SUCCESS;
	status = option_moment(invocation, connection, "at", &at);
	if (status)
		return status;
	/* What was shown may have been rounded or cut. */
	json_object_set_new(parameters, "from_ns",
			    json_integer((json_int_t)(at.ns - MIN(at.ns, at.step_ns / 2))));
	json_object_set_new(parameters, "to_ns",
			    json_integer((json_int_t)(at.ns + at.step_ns - 1)));
	return EXIT_SUCCESS;
}

void why_stay_print_next(const json_t *why, const struct target *target)
{
	char from[32], to[32];

	snprintf(from, sizeof(from), "%.3f",
		 fmax(reply_number(why, "start_ns") - EXPORT_MARGIN_NS, 0) / 1e9);
	snprintf(to, sizeof(to), "%.3f", (reply_number(why, "end_ns") + EXPORT_MARGIN_NS) / 1e9);
	PRINT_HINT(target, "export", "--from", from, "--to", to, "-o", "stay.pftrace");
}
