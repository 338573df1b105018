/* hyptraced-replay: the daemon with a capture's reader in place of live sources. */
#include <errno.h>
#include <getopt.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>

#include <event2/event.h>

#include "core/log.h"
#include "core/memory.h"
#include "etm/collector.h"
#include "hyp/collector.h"
#include "ipc/listen.h"
#include "ipc/server.h"
#include "parts.h"
#include "programs/replay/inputs.h"

struct options {
	/* Ends with NULL. */
	char **files;
	size_t file_count;
	const char *binary;
	const char *socket;
	const char *symfs;
	const char *btf;
	const char *config;
	/* The connection to the hyptracectl that started us, or -1. */
	int client_fd;
};

static bool parse_options(int argc, char **argv, struct options *options)
{
	static const struct option known[] = {
		{ "replay", required_argument, NULL, 'r' },
		{ "binary", required_argument, NULL, 'b' },
		{ "socket", required_argument, NULL, 's' },
		{ "symfs", required_argument, NULL, 'y' },
		{ "btf", required_argument, NULL, 't' },
		{ "config", required_argument, NULL, 'c' },
		{ "client", required_argument, NULL, 'f' },
		{ 0 },
	};
	int option;

	while ((option = getopt_long(argc, argv, "", known, NULL)) != -1) {
		if (option == 'r')
			options->files[options->file_count++] = optarg;
		else if (option == 'b')
			options->binary = optarg;
		else if (option == 's')
			options->socket = optarg;
		else if (option == 'y')
			options->symfs = optarg;
		else if (option == 't')
			options->btf = optarg;
		else if (option == 'c')
			options->config = optarg;
		else if (option == 'f')
			options->client_fd = (int)strtol(optarg, NULL, 10);
		else
			return false;
	}
	return optind == argc && options->file_count &&
	       !options->socket != (options->client_fd < 0);
}

static bool has_several_inputs(const struct options *options)
{
	struct stat status;

	return options->file_count > 1 ||
	       (stat(options->files[0], &status) == 0 && S_ISDIR(status.st_mode));
}

static int read_inputs(struct replay *replay, const struct options *options)
{
	return replay->capture ? replay_run(replay) : inputs_run(replay, options->files);
}

struct follower {
	struct server *server;
	struct event_base *loop;
};

/* Blocks until the client has taken all there is; without a client, nobody needs the rest. */
static void flush(void *owner)
{
	const struct follower *follower = owner;

	server_pump(follower->server);
	while (server_has_backlog(follower->server))
		event_base_loop(follower->loop, EVLOOP_ONCE);
	if (!server_client_count(follower->server))
		_exit(EXIT_SUCCESS);
}

/* The first request says whether the client wants to see the capture go by. */
static int serve_client(struct replay *replay, struct server *server, const struct options *options)
{
	struct follower follower = { server, replay->hub->environment.loop };
	int result = server_adopt(server, options->client_fd);

	while (server_client_count(server) && !server_wants_replay(server))
		event_base_loop(follower.loop, EVLOOP_ONCE);
	if (result < 0 || !server_client_count(server))
		return result;

	replay->flush = server_has_call(server) ? flush : NULL;
	replay->owner = &follower;
	result = read_inputs(replay, options);
	replay->owner = NULL;
	while (!result && server_client_count(server)) {
		server_pump(server);
		event_base_loop(follower.loop, EVLOOP_ONCE);
	}
	return result;
}

static void on_stop(evutil_socket_t fd, short what, void *stop)
{
	*(bool *)stop = true;
}

static int serve_socket(struct replay *replay, struct server *server, const struct options *options)
{
	const char *path = options->socket;
	struct event_base *loop = replay->hub->environment.loop;
	struct event *term, *interrupt;
	bool stop = false;
	int result;

	/* A replay has nothing to reload. */
	signal(SIGHUP, SIG_IGN);
	result = read_inputs(replay, options);
	if (result < 0)
		return result;
	term = memory_must(evsignal_new(loop, SIGTERM, on_stop, &stop));
	interrupt = memory_must(evsignal_new(loop, SIGINT, on_stop, &stop));
	evsignal_add(term, NULL);
	evsignal_add(interrupt, NULL);

	result = listen_at(path);
	if (result >= 0) {
		result = server_listen(server, result, SERVER_EVERYTHING);
		while (!result && !stop)
			event_base_loop(loop, EVLOOP_ONCE);
		unlink(path);
	}
	event_free(term);
	event_free(interrupt);
	return result;
}

static void ignore_wake(void *owner, uint64_t delay_ns)
{
}

static int run(const struct options *options, const struct config *config, struct capture *capture)
{
	struct hub hub = {
		.environment = { .loop = memory_must(event_base_new()),
				 .symfs = options->symfs,
				 .wake = ignore_wake },
		.capture =
			strcmp(options->files[0], "-") == 0 ? "standard input" : options->files[0],
	};
	struct replay replay = { .hub = &hub, .capture = capture };
	struct server *server = server_new(&hub, NULL, NULL);
	int result;

	parts_create(&hub, config);
	etm_replay_want(hub_collector(&hub, "etm"), options->binary);
	result = options->btf ? hyp_take_names(hub_collector(&hub, "hyp"), options->btf) : 0;
	if (!result)
		result = options->socket ? serve_socket(&replay, server, options) :
					   serve_client(&replay, server, options);
	server_free(server);
	parts_destroy(&hub);
	event_base_free(hub.environment.loop);
	return result;
}

int main(int argc, char **argv)
{
	CLEANUP(config_free) struct config config = { 0 };
	CLEANUP(cleanup_free) char **files = memory_new(argc + 1, sizeof(*files));
	struct options options = { files, .client_fd = -1 };
	struct capture *capture = NULL;
	int result;

	if (!parse_options(argc, argv, &options)) {
		log_error("run `hyptracectl --file FILE VERB` or `hyptraced --replay FILE --socket "
			  "PATH`");
		return 2;
	}
	log_set_name(options.socket ? "hyptraced" : "hyptracectl");
	signal(SIGPIPE, SIG_IGN);
	if (parts_read_config(&config, options.config, true) < 0)
		return EXIT_FAILURE;

	result = has_several_inputs(&options) ? 0 : capture_open(files[0], &capture);
	if (result < 0)
		log_error("cannot read %s: %s", files[0], strerror(-result));
	else
		result = run(&options, &config, capture);
	capture_free(capture);
	return result < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
