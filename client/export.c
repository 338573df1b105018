#include <math.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "connection.h"
#include "moment.h"
#include "render/format.h"
#include "render/output.h"
#include "reply.h"
#include "saving.h"

/* Two refreshes on either side show what a frame's neighbours did. */
#define FRAME_MARGIN_NS 34000000

static bool option_number(const struct invocation *invocation, const char *name, json_t *into)
{
	const char *text = option_value(invocation, name);
	int64_t number;

	if (!text)
		return true;
	if (!parse_number(text, &number)) {
		fail_usage(invocation, "--%s takes a number, not \"%s\"", name, text);
		return false;
	}
	return !json_object_set_new(into, name, json_integer(number));
}

static int aim_at_frame(const struct invocation *invocation, struct connection *connection,
			json_t *parameters)
{
	const char *device = option_value(invocation, "device");
	json_auto_t *question = json_object();
	json_auto_t *why = NULL;
	json_int_t from_ns;

	if (!option_number(invocation, "frame", question) ||
	    !option_number(invocation, "crtc", question))
		return EXIT_USAGE;
	if (device && json_object_set_new(question, "device", json_string(device)) < 0)
		return fail_usage(invocation, "the name of a device must be UTF-8");
	why = connection_call(connection, "Why", json_incref(question));
	if (!why)
		return EXIT_FAILURE;
	from_ns = json_integer_value(reply_get(why, "start_ns")) - FRAME_MARGIN_NS;
	json_object_set_new(parameters, "from_ns", json_integer(from_ns > 0 ? from_ns : 0));
	json_object_set_new(
		parameters, "to_ns",
		json_integer(json_integer_value(reply_get(why, "end_ns")) + FRAME_MARGIN_NS));
	return EXIT_SUCCESS;
}

static int aim_at_range(const struct invocation *invocation, struct connection *connection,
			json_t *parameters)
{
	struct moment from = { 0 }, to = { INT64_MAX };
	int status = 0;

	if (option_value(invocation, "from"))
		status = option_moment(invocation, connection, "from", &from);
	if (!status && option_value(invocation, "to"))
		status = option_moment(invocation, connection, "to", &to);
	if (status)
		return status;
	if (from.ns >= to.ns)
		return fail_usage(invocation, "--from must be before --to");
	json_object_set_new(parameters, "from_ns", json_integer((json_int_t)from.ns));
	json_object_set_new(parameters, "to_ns", json_integer((json_int_t)to.ns));
	return EXIT_SUCCESS;
}

static bool has_range(const struct invocation *invocation)
{
	return option_value(invocation, "from") || option_value(invocation, "to");
}

static bool can_be_read_again(const char *path)
{
	struct stat status;

	return strcmp(path, "-") != 0 && stat(path, &status) == 0 && S_ISREG(status.st_mode);
}

static bool is_same_file(const char *one, const char *other)
{
	struct stat a, b;

	return !stat(one, &a) && !stat(other, &b) && S_ISREG(a.st_mode) && a.st_dev == b.st_dev &&
	       a.st_ino == b.st_ino;
}

static int aim(const struct invocation *invocation, struct connection **connection,
	       json_t *parameters)
{
	const struct target *target = &invocation->target;
	uint64_t last_ns = 0;
	int status;

	if (!option_number(invocation, "incident", parameters) ||
	    !option_duration(invocation, "last", &last_ns))
		return EXIT_USAGE;
	if (option_value(invocation, "last") && !last_ns)
		return fail_usage(invocation, "--last takes a duration above 0");
	if (last_ns)
		json_object_set_new(parameters, "last_ns", json_integer((json_int_t)last_ns));
	if (has_range(invocation))
		return aim_at_range(invocation, *connection, parameters);
	if (!option_value(invocation, "frame"))
		return EXIT_SUCCESS;
	status = aim_at_frame(invocation, *connection, parameters);
	/* That replay is at its end, and may have overwritten the frame's spans. */
	if (target->file && can_be_read_again(target->file)) {
		connection_free(*connection);
		*connection = connection_new(target);
	}
	return status;
}

static bool download(struct connection *connection, struct saving *saving, double *spans)
{
	for (bool continues = true; continues;) {
		json_auto_t *piece = connection_receive(connection, &continues);
		CLEANUP(cleanup_free) char *bytes = NULL;
		size_t size;

		if (!piece)
			return false;
		bytes = reply_bytes(piece, "data", &size);
		saving_write(saving, bytes, size);
		*spans = reply_number(piece, "spans");
	}
	return true;
}

static void report(const struct invocation *invocation, const struct saving *saving, double spans)
{
	json_auto_t *result =
		json_pack("{s:I, s:o}", "size_bytes", (json_int_t)saving->bytes, "spans",
			  isnan(spans) ? json_null() : json_integer((json_int_t)spans));

	if (!strcmp(saving->path, "-"))
		return;
	if (invocation->json)
		print_json(result);
	else
		print_paragraph("Wrote %s to %s. Open it at ui.perfetto.dev.",
				format_bytes((double)saving->bytes).text, saving->path);
}

static const char *complaint(const struct invocation *invocation)
{
	const char *path = option_value(invocation, "output");
	bool incident = option_value(invocation, "incident");
	bool frame = option_value(invocation, "frame");
	bool last = option_value(invocation, "last");

	if (!path)
		return "name the file to write with -o FILE";
	if (!strcmp(path, "-") && isatty(STDOUT_FILENO))
		return "a Perfetto trace is binary; name a file, or use a pipe";
	if (invocation->target.file && is_same_file(invocation->target.file, path))
		return "that would overwrite the capture; name another file with -o";
	if (!frame && (option_value(invocation, "crtc") || option_value(invocation, "device")))
		return "--crtc and --device go with --frame";
	if (incident + last + frame + has_range(invocation) > 1)
		return "give only one of --incident, --frame, --last and a range";
	if (invocation->target.file && (incident || last))
		return "--incident and --last are for the daemon; a capture is exported whole, by "
		       "--frame or by --from and --to";
	return NULL;
}

static int run(const struct invocation *invocation)
{
	CLEANUP(connection_cleanup)
	struct connection *connection = connection_new(&invocation->target);
	CLEANUP(saving_cleanup) struct saving saving = {};
	json_auto_t *parameters = json_object();
	double spans = NAN;
	int status;

	if (complaint(invocation))
		return fail_usage(invocation, "%s", complaint(invocation));
	status = aim(invocation, &connection, parameters);
	if (status)
		return status;
	if (!saving_begin(&saving, option_value(invocation, "output")) ||
	    !connection_send(connection, "Export", json_incref(parameters), true) ||
	    !download(connection, &saving, &spans))
		return EXIT_FAILURE;
	if (spans == 0)
		return fail("there is nothing to export: no stay, fence, frame or window in that "
			    "time; see `hyptracectl status`");
	if (!saving_finish(&saving))
		return EXIT_FAILURE;
	report(invocation, &saving, spans);
	return EXIT_SUCCESS;
}

static const struct option_spec options[] = {
	{ "output", "FILE", "The file to write, or - for standard output.", 'o' },
	{ "incident", "ID", "A saved incident." },
	{ "frame", "NUMBER", "The time around one late frame, by the number that why takes." },
	{ "crtc", "NUMBER", "The CRTC of that frame, if several have its number." },
	{ "device", "NAME", "The device of that frame, likewise." },
	{ "from", "TIME", "From this time, as it is shown: 884.283046, or live 14:02:11.204." },
	{ "to", "TIME", "Up to this time." },
	{ "last", "DURATION", "How far back to go in the daemon's memory; 10s unless configured." },
	{ 0 },
};

const struct verb export_verb = {
	.name = "export",
	.usage = "-o FILE [--incident ID | --frame NUMBER | --last DURATION | --from TIME --to "
		 "TIME]",
	.summary = "Write a trace for Perfetto",
	.description =
		"Writes the flight recorder's last seconds, an incident, one frame, a range of "
		"time or a whole "
		"capture as a Perfetto trace. Hypervisor stays, guests, GPU rings, frames and ETM "
		"windows share one time axis, with arrows from draw to commit to vblank.",
	.options = options,
	.run = run,
};
