#include <inttypes.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "connection.h"
#include "record_etm.h"
#include "render/format.h"
#include "render/hint.h"
#include "render/output.h"
#include "reply.h"
#include "sorter.h"

/* A signal that comes just before the wait is noticed after this. */
#define LOOK_MS 100
/* The replay knows our files by this. */
#define BANNER "# tracer: nop\n# recorded by hyptracectl; replay it with `hyptracectl --file`\n"

struct session {
	const struct invocation *invocation;
	struct connection *connection;
	struct saving saving;
	struct sorter sorter;
	uint64_t from_ns;
	uint64_t to_ns;
	bool overflowed;
	bool stopping;
	pid_t command;
	int command_status;
};

static volatile sig_atomic_t interrupted;

static void on_signal(int number)
{
	if (number != SIGCHLD)
		interrupted = 1;
}

static void catch_signals(void)
{
	static const int numbers[] = { SIGINT, SIGTERM, SIGHUP, SIGCHLD };
	const struct sigaction action = { .sa_handler = on_signal, .sa_flags = SA_RESTART };

	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++)
		sigaction(numbers[i], &action, NULL);
}

static void session_cleanup(struct session *session)
{
	connection_free(session->connection);
	saving_cleanup(&session->saving);
	sorter_cleanup(&session->sorter);
}

static bool start_command(struct session *session)
{
	char **words = session->invocation->operands;
	posix_spawnattr_t attributes;
	sigset_t defaults;
	int error;

	if (!words[0])
		return true;
	sigemptyset(&defaults);
	sigaddset(&defaults, SIGPIPE);
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setsigdefault(&attributes, &defaults);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGDEF);
	error = posix_spawnp(&session->command, words[0], NULL, &attributes, words, environ);
	posix_spawnattr_destroy(&attributes);
	if (error)
		fail("cannot run %s: %s", words[0], strerror(error));
	return !error;
}

static bool command_ended(struct session *session, int flags)
{
	int status;

	if (!session->command || waitpid(session->command, &status, flags) <= 0)
		return false;
	session->command = 0;
	session->command_status = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
	return true;
}

static void stop_if_due(struct session *session)
{
	CLEANUP(connection_cleanup) struct connection *second = NULL;

	if (session->stopping || !(command_ended(session, WNOHANG) || interrupted))
		return;
	session->stopping = true;
	second = connection_new(&session->invocation->target);
	connection_set_quiet(second, true);
	json_decref(connection_call(second, "StopRecord", NULL));
}

static bool take_piece(struct session *session, bool *continues)
{
	json_auto_t *piece = connection_receive(session->connection, continues);
	CLEANUP(cleanup_free) char *lines = NULL;
	size_t size;

	if (!piece)
		return false;
	session->from_ns = json_integer_value(reply_get(piece, "from_ns"));
	if (json_is_integer(reply_get(piece, "to_ns")))
		session->to_ns = json_integer_value(reply_get(piece, "to_ns"));
	session->overflowed = json_is_true(reply_get(piece, "overflowed"));
	lines = reply_bytes(piece, "lines", &size);
	sorter_add(&session->sorter, lines);
	sorter_flush(&session->sorter, &session->saving, session->to_ns, false);
	return true;
}

/* Rates, and what is stuck, depend on where the span begins and ends. */
static void add_edge(struct session *session, const char *which, uint64_t time_ns)
{
	char line[160];

	snprintf(line, sizeof(line),
		 "%" PRIu64 "      hyptracectl-0       (-------) [000] ..... %5llu"
		 ".%09llu: hyptraced_record: %s",
		 time_ns, time_ns / NS_PER_S, time_ns % NS_PER_S, which);
	sorter_add(&session->sorter, line);
}

/* False if the daemon went away. */
static bool follow(struct session *session)
{
	for (bool continues = true; continues && !ferror(session->saving.file);) {
		stop_if_due(session);
		if (connection_wait(session->connection, LOOK_MS) &&
		    !take_piece(session, &continues))
			return false;
	}
	return true;
}

static bool finish(struct session *session)
{
	char counts[96];

	add_edge(session, "end", session->to_ns);
	sorter_flush(&session->sorter, &session->saving, session->to_ns, true);
	/* This proves that nothing wrapped; losses have marks of their own. */
	saving_write(&session->saving, counts,
		     snprintf(counts, sizeof(counts),
			      "# entries-in-buffer/entries-written: %" PRIu64 "/%" PRIu64 "\n",
			      session->sorter.written, session->sorter.written));
	return saving_finish(&session->saving);
}

/* On standard error, as the command owns standard output. */
static void report(const struct session *session)
{
	uint64_t events = session->sorter.written > 2 ? session->sorter.written - 2 : 0;

	fprintf(stderr, "Recorded %s events of %s in %s.\n", format_count((double)events).text,
		format_duration((double)(session->to_ns - session->from_ns)).text,
		session->saving.path);
	if (session->overflowed)
		fail("the recording ended early, as events came faster than they were written; "
		     "what it holds is whole");
	else if (strcmp(session->saving.path, "-") != 0)
		hint_write(stderr, &(struct target){ .file = session->saving.path },
			   (const char *const[]){ "snapshot", NULL });
}

static int record(const struct invocation *invocation, uint64_t duration_ns)
{
	CLEANUP(session_cleanup)
	struct session session = { invocation, connection_new(&invocation->target),
				   .to_ns = UINT64_MAX };
	json_t *parameters =
		duration_ns ? json_pack("{s:I}", "duration_ns", (json_int_t)duration_ns) : NULL;
	bool continues, whole;

	catch_signals();
	if (!connection_send(session.connection, "Record", parameters, true) ||
	    !saving_begin(&session.saving, option_value(invocation, "output")) ||
	    !take_piece(&session, &continues) || !start_command(&session))
		return EXIT_FAILURE;
	if (!duration_ns && !session.command)
		fputs("Recording until Ctrl-C.\n", stderr);
	saving_write(&session.saving, BANNER, strlen(BANNER));
	add_edge(&session, "start", session.from_ns);

	whole = follow(&session);
	if (!whole)
		session.to_ns = session.sorter.latest_ns;
	if (!finish(&session))
		return EXIT_FAILURE;
	report(&session);
	if (!interrupted)
		command_ended(&session, 0);
	return whole && !session.overflowed ? session.command_status : EXIT_FAILURE;
}

/* The probes stay for as long as @probes is open. */
static bool probe_hypercalls(struct connection *probes)
{
	bool continues;
	json_auto_t *reply = connection_send(probes, "ProbeHypercalls", NULL, true) ?
				     connection_receive(probes, &continues) :
				     NULL;
	const char *unprobed = reply_text(reply, "unprobed", NULL);

	if (reply)
		fprintf(stderr, "Probing %s of %s call sites%s%s.\n",
			format_count(reply_number(reply, "probed")).text,
			format_count(reply_number(reply, "sites")).text, unprobed ? "; " : "",
			unprobed ?: "");
	return reply;
}

static int run(const struct invocation *invocation)
{
	CLEANUP(connection_cleanup) struct connection *probes = connection_new(&invocation->target);
	bool hypercalls = option_value(invocation, "hypercalls");
	uint64_t duration_ns = 0;

	if (hypercalls && option_value(invocation, "etm"))
		return fail_usage(invocation, "give --hypercalls or --etm, not both");
	if (option_value(invocation, "etm"))
		return record_etm(invocation);
	if (option_value(invocation, "scope"))
		return fail_usage(invocation, "--scope goes with --etm");
	if (!option_value(invocation, "output"))
		return fail_usage(invocation, "name the file to write with -o FILE");
	if (invocation->target.file)
		return fail_usage(invocation, "record asks the daemon; leave out --file");
	if (invocation->operand_count && strcmp(option_value(invocation, "output"), "-") == 0)
		return fail_usage(
			invocation,
			"the command's output would mix with the recording; name a file with -o");
	if (!option_duration(invocation, "duration", &duration_ns))
		return EXIT_USAGE;
	if (option_value(invocation, "duration") && (!duration_ns || invocation->operand_count))
		return fail_usage(invocation, "give either a --duration above 0 or a command");
	if (hypercalls && !probe_hypercalls(probes))
		return EXIT_FAILURE;
	return record(invocation, duration_ns);
}

static const struct option_spec options[] = {
	{ "output", "FILE", "The file to write, or - for standard output.", 'o' },
	{ "duration", "DURATION", "For how long. With neither this nor a command, until Ctrl-C." },
	{ "hypercalls", NULL, "Also probe the kernel's hypercalls, for their names and callers." },
	{ "etm", NULL, "Record instruction trace as a perf.data instead." },
	{ "scope", "SCOPE", "With --etm: user, kernel or both." },
	{ 0 },
};

const struct verb record_verb = {
	.name = "record",
	.usage = "-o FILE [--hypercalls] [--duration DURATION | -- COMMAND...]",
	.summary = "Save every event of a span of time",
	.description = "Saves the hypervisor, KVM and fence events, those of BPF too, as ftrace "
		       "text that --file replays to the same figures. It needs root. With a "
		       "command it records while that runs, and exits as it did.\n"
		       "KVM's exits are otherwise summed in the kernel, so their tracepoints and "
		       "the scheduler's are switched on for this time only.",
	.options = options,
	.operand_limit = INT_MAX,
	.run = run,
};
