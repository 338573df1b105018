/* why.c: the verb that explains a late frame, a fence or a stalled VM. */
#include <math.h>
#include <string.h>

#include "connection.h"
#include "render/format.h"
#include "render/hint.h"
#include "render/output.h"
#include "render/why.h"
#include "reply.h"
#include "why_stay.h"

static void print_next(const json_t *why, const struct invocation *invocation)
{
	struct word frame = format_id(reply_number(why, "vblank_seq"));
	struct word crtc = format_id(reply_number(why, "crtc"));
	const char *device = option_value(invocation, "device");

	/* Without a device, the words end at its option. */
	if (!isnan(reply_number(why, "vblank_seq")))
		PRINT_HINT(&invocation->target, "export", "--frame", frame.text, "--crtc",
			   crtc.text, "-o", "frame.pftrace", device ? "--device" : NULL, device);
	else if (option_value(invocation, "vm") && isnan(reply_number(why, "wall_offset_ns")))
		PRINT_HINT(&invocation->target, "export", "-o", "stall.pftrace");
	else if (option_value(invocation, "vm"))
		PRINT_HINT(&invocation->target, "export", "--last", "1min", "-o", "stall.pftrace");
}

static bool add_number(json_t *parameters, const char *key, const char *text)
{
	int64_t number;

	return parse_number(text, &number) && number <= UINT32_MAX &&
	       json_object_set_new(parameters, key, json_integer(number)) == 0;
}

static bool add_text(json_t *parameters, const char *key, const char *text)
{
	return json_object_set_new(parameters, key, json_string(text)) == 0;
}

/* NULL if they are right; else what is wrong. */
static const char *read_parameters(const struct invocation *invocation, json_t *parameters)
{
	const char *subject = invocation->operands[0];
	const char *crtc = option_value(invocation, "crtc");
	const char *device = option_value(invocation, "device");
	const char *process = option_value(invocation, "process");
	const char *vm = option_value(invocation, "vm");

	if (vm && (subject || crtc || device))
		return "--vm takes no frame, fence, CRTC or device";
	if (vm && (!vm[0] || !add_text(parameters, "vm", vm)))
		return "--vm takes a name in UTF-8; `hyptracectl snapshot --hyp` lists them";
	if (subject && !(strchr(subject, ':') ? add_text(parameters, "fence", subject) :
						add_number(parameters, "frame", subject)))
		return "name a frame by its number, such as 88412, or a fence, such as 412:77";
	if (process && (vm || !add_text(parameters, "process", process)))
		return "--process takes a name in UTF-8 or a number, and no --vm";
	if (crtc && !add_number(parameters, "crtc", crtc))
		return "--crtc takes an index, such as 0";
	if (device && !add_text(parameters, "device", device))
		return "the name of a device must be UTF-8";
	return NULL;
}

static int run(const struct invocation *invocation)
{
	CLEANUP(connection_cleanup)
	struct connection *connection = connection_new(&invocation->target);
	json_auto_t *parameters = json_object();
	bool of_stay = why_is_of_stay(invocation);
	const char *wrong = of_stay ? NULL : read_parameters(invocation, parameters);
	int status = of_stay ? why_stay_read_parameters(invocation, connection, parameters) : 0;
	json_auto_t *why = NULL;

	if (wrong)
		return fail_usage(invocation, "%s", wrong);
	if (status)
		return status;
	why = connection_call(connection, of_stay ? "WhyStay" : "Why", json_incref(parameters));
	if (!why)
		return EXIT_FAILURE;
	if (invocation->json) {
		print_json(why);
		return EXIT_SUCCESS;
	}
	why_print(why);
	if (of_stay)
		why_stay_print_next(why, &invocation->target);
	else
		print_next(why, invocation);
	return EXIT_SUCCESS;
}

static const struct option_spec options[] = {
	{ "crtc", "INDEX", "Only frames of this CRTC." },
	{ "device", "NAME", "Only frames of this device." },
	{ "process", "NAME", "Only what this process, by name or number, had a part in." },
	{ "vm", "NAME", "Explain the time that this VM lost, and its worst stall, instead." },
	{ "stay", NULL, "Explain the longest stay in the hypervisor instead." },
	{ "at", "TIME",
	  "Or the longest at this time, as it is shown: 884.283046 or 14:02:11.204." },
	{ "cpu", "NUMBER", "Only stays of this CPU." },
	{ 0 },
};

const struct verb why_verb = {
	.name = "why",
	.usage = "[FRAME | CONTEXT:SEQNO] [--crtc INDEX] [--device NAME] | --vm NAME | --stay "
		 "[--at TIME]",
	.summary = "What made a frame late, a VM slow or a hypervisor stay long",
	.description =
		"Gives the verdict on a frame or a fence, then its critical path on a time axis: "
		"# is work, a dot is waiting, and | is a vblank.\n"
		"A frame's number is that of the vblank that showed it, as snapshot and stream "
		"list it. With no operand it explains a hang that is going on, or else the last "
		"late frame or stall of an application, or, where no frames are seen, the worst "
		"job. If there is nothing to explain it says so, "
		"and the exit status is 1.",
	.options = options,
	.operand_limit = 1,
	.run = run,
};
