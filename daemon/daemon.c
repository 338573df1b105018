#include "daemon.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <signal.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <event2/event.h>
#include <systemd/sd-daemon.h>

#include "common/clock.h"
#include "common/file.h"
#include "common/text.h"
#include "core/log.h"
#include "core/memory.h"
#include "ipc/listen.h"
#include "ipc/server.h"
#include "kernel/opener.h"
#include "kernel/opener_tracefs.h"
#include "parts.h"
#include "supervisor.h"

/* A collector that is still starting after this does not hold up the boot. */
#define READY_LIMIT_S 30

enum { ON_TERM, ON_INT, ON_HUP, ON_WATCHDOG, ON_READY_LIMIT, EVENT_COUNT };

struct daemon {
	const struct daemon_options *options;
	struct config *config;
	struct hub hub;
	struct supervisor *supervisor;
	struct server *server;
	struct event *events[EVENT_COUNT];
	const char *own_socket;
	char default_socket[PATH_MAX];
	char described[160];
	bool ready;
	bool stopping;
};

int daemon_read_config(const struct daemon_options *options, struct config *config)
{
	return parts_read_config(config, options->config ?: CONFIG_PATH, options->config);
}

/* A lock that root makes must still open for the folder's owner, the daemon's user. */
static int open_lock(const char *runtime_dir)
{
	const int flags = O_RDWR | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC;
	char path[PATH_MAX];
	struct stat folder;
	int fd;

	snprintf(path, sizeof(path), "%s/lock", runtime_dir);
	fd = open(path, flags | O_CREAT | O_EXCL, 0600);
	if (fd < 0)
		return errno == EEXIST ? open(path, flags) : -1;
	if (stat(runtime_dir, &folder) == 0 && fchown(fd, folder.st_uid, folder.st_gid) < 0)
		log_warning("cannot give away %s: %m", path);
	return fd;
}

/* Where there is no /run, root's opener has none for what it must put back either. */
static void place_opener(const char *runtime_dir)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/opener", runtime_dir);
	if (strcmp(runtime_dir, RUNTIME_DIR) != 0)
		setenv(OPENER_DIR_VARIABLE, path, true);
}

/* Two daemons would steal each other's events and undo each other's settings. */
static int take_lock(const char *runtime_dir)
{
	CLEANUP(cleanup_close) int fd = -1;

	mkdir(runtime_dir, 0755);
	place_opener(runtime_dir);
	fd = open_lock(runtime_dir);
	if (fd < 0) {
		log_error(
			"cannot write to %s: %m; start it with `systemctl start hyptraced`, or as "
			"root with --runtime-dir",
			runtime_dir);
		return -errno;
	}
	if (flock(fd, LOCK_EX | LOCK_NB) < 0) {
		log_error("another hyptraced is running; stop it first");
		return -EBUSY;
	}
	return TAKE_FD(fd);
}

static int restore(void)
{
	int result = opener_restore(NULL, PART_ALL);

	if (result)
		log_error("cannot put tracefs back: %s. " OPENER_REMEDY, strerror(-result));
	return result;
}

int daemon_restore(const struct daemon_options *options)
{
	CLEANUP(cleanup_close) int lock = take_lock(options->runtime_dir);

	return lock < 0 ? lock : restore();
}

static void announce_ready(struct daemon *daemon)
{
	daemon->ready = true;
	evtimer_del(daemon->events[ON_READY_LIMIT]);
	sd_notify(0, "READY=1");
}

static void await_ready(struct daemon *daemon)
{
	daemon->ready = false;
	evtimer_add(daemon->events[ON_READY_LIMIT], &(struct timeval){ .tv_sec = READY_LIMIT_S });
}

static void on_ticked(void *owner)
{
	struct daemon *daemon = owner;
	char described[sizeof(daemon->described)];

	server_pump(daemon->server);
	supervisor_describe(daemon->supervisor, described, sizeof(described));
	if (strcmp(described, daemon->described) != 0) {
		TEXT_SET(daemon->described, described);
		sd_notifyf(0, "STATUS=%s", described);
	}
	if (!daemon->ready && !hub_is_starting(&daemon->hub, HUB_ALL))
		announce_ready(daemon);
}

static void refresh(void *owner)
{
	const struct daemon *daemon = owner;

	supervisor_refresh(daemon->supervisor);
}

static void on_stop(evutil_socket_t fd, short what, void *argument)
{
	struct daemon *daemon = argument;

	daemon->stopping = true;
}

static void on_reload(evutil_socket_t fd, short what, void *argument)
{
	CLEANUP(config_free) struct config wanted = { 0 };
	struct daemon *daemon = argument;

	sd_notifyf(0, "RELOADING=1\nMONOTONIC_USEC=%" PRIu64,
		   clock_read_ns(CLOCK_MONOTONIC) / (uint64_t)NS_PER_US);
	if (daemon_read_config(daemon->options, &wanted) < 0) {
		log_error("the configuration was not reloaded; the old one stays in force");
		announce_ready(daemon);
		return;
	}
	await_ready(daemon);
	supervisor_configure(daemon->supervisor, daemon->config, &wanted);
	log_info("the configuration was reloaded");
}

static void on_watchdog(evutil_socket_t fd, short what, void *argument)
{
	sd_notify(0, "WATCHDOG=1");
}

static void on_ready_limit(evutil_socket_t fd, short what, void *daemon)
{
	announce_ready(daemon);
}

static void add_events(struct daemon *daemon)
{
	struct event_base *loop = daemon->hub.environment.loop;
	struct event **events = daemon->events;
	uint64_t watchdog_us;

	events[ON_TERM] = memory_must(evsignal_new(loop, SIGTERM, on_stop, daemon));
	events[ON_INT] = memory_must(evsignal_new(loop, SIGINT, on_stop, daemon));
	events[ON_HUP] = memory_must(evsignal_new(loop, SIGHUP, on_reload, daemon));
	events[ON_WATCHDOG] = memory_must(event_new(loop, -1, EV_PERSIST, on_watchdog, daemon));
	events[ON_READY_LIMIT] = memory_must(evtimer_new(loop, on_ready_limit, daemon));
	for (int i = ON_TERM; i <= ON_HUP; i++)
		evsignal_add(events[i], NULL);
	if (sd_watchdog_enabled(true, &watchdog_us) > 0)
		event_add(events[ON_WATCHDOG],
			  (&(struct timeval){ (time_t)(watchdog_us / 2000000),
					      (long)(watchdog_us / 2 % 1000000) }));
}

static int take_activated_sockets(struct daemon *daemon, int count)
{
	int result = 0;

	for (int fd = SD_LISTEN_FDS_START; fd < SD_LISTEN_FDS_START + MIN(count, 2) && !result;
	     fd++)
		result = server_listen(daemon->server, fd,
				       sd_is_socket_unix(fd, SOCK_STREAM, 1, HTTP_SOCKET_PATH, 0) >
						       0 ?
					       SERVER_HTTP_ONLY :
					       SERVER_EVERYTHING);
	return result;
}

static int open_sockets(struct daemon *daemon)
{
	const char *path = daemon->options->socket ?: daemon->default_socket;
	int count = daemon->options->socket ? 0 : sd_listen_fds(true);
	int fd;

	if (count > 0)
		return take_activated_sockets(daemon, count);
	snprintf(daemon->default_socket, sizeof(daemon->default_socket), "%s/" SOCKET_NAME,
		 daemon->options->runtime_dir);
	fd = listen_at(path);
	if (fd < 0)
		return fd;
	daemon->own_socket = path;
	return server_listen(daemon->server, fd, SERVER_EVERYTHING);
}

static void assemble(struct daemon *daemon)
{
	struct hub *hub = &daemon->hub;

	hub->environment =
		(struct environment){ .live = true, .state_dir = daemon->options->state_dir };
	hub->environment.loop = memory_must(event_base_new());
	hub->started_ns = hub->now_ns = clock_now_ns();
	daemon->supervisor = supervisor_new(hub, on_ticked, daemon);
	daemon->server = server_new(hub, refresh, daemon);
	add_events(daemon);
	parts_create(hub, daemon->config);
}

static uint64_t ticks_cpu_ns(const struct hub *hub)
{
	uint64_t sum_ns = 0;

	for (size_t i = 0; i < hub->collector_count; i++)
		sum_ns += hub->collectors[i].tick_cpu_ns;
	return sum_ns;
}

/* Books the CPU time of each round in which a client was served, less what collectors did. */
static int run_loop(struct daemon *daemon)
{
	struct hub *hub = &daemon->hub;
	uint64_t own_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - ticks_cpu_ns(hub);

	while (!daemon->stopping) {
		uint64_t activity = server_activity(daemon->server);
		uint64_t before_ns = own_ns;

		if (event_base_loop(hub->environment.loop, EVLOOP_ONCE) < 0)
			return -EIO;
		own_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - ticks_cpu_ns(hub);
		if (server_activity(daemon->server) != activity)
			hub->serving_cpu_ns += own_ns - before_ns;
	}
	return 0;
}

static int serve(struct daemon *daemon)
{
	int result = open_sockets(daemon);

	if (result < 0)
		return result;

	await_ready(daemon);
	supervisor_start(daemon->supervisor);
	result = run_loop(daemon);
	sd_notify(0, "STOPPING=1");
	daemon->hub.environment.exiting = true;
	/* Calls end first: one may hold a recording open. */
	server_free(TAKE_PTR(daemon->server));
	supervisor_stop(daemon->supervisor);
	return result;
}

static void take_apart(struct daemon *daemon)
{
	if (daemon->own_socket)
		unlink(daemon->own_socket);
	server_free(daemon->server);
	parts_destroy(&daemon->hub);
	supervisor_free(daemon->supervisor);
	for (int i = 0; i < EVENT_COUNT; i++)
		event_free(daemon->events[i]);
	event_base_free(daemon->hub.environment.loop);
}

int daemon_run(const struct daemon_options *options, struct config *config)
{
	struct daemon daemon = { .options = options, .config = config };
	CLEANUP(cleanup_close) int lock = take_lock(options->runtime_dir);
	int result;

	if (lock < 0)
		return lock;
	signal(SIGPIPE, SIG_IGN);
	mkdir(options->state_dir, 0700);
	/* For its own user the unit does this, also after a kill. */
	if (geteuid() == 0)
		restore();
	assemble(&daemon);
	result = serve(&daemon);
	take_apart(&daemon);
	if (geteuid() == 0)
		restore();
	return result;
}
