/*
 * standin FOLDER CPUS EVENTS: the daemon's threads, loop, views and socket (FOLDER/socket),
 * reading a stand-in for the hypervisor's tracefs, which it makes in FOLDER from plain files
 * and FIFOs. A child writes a million events a second there, in a burst every 100 ms as
 * the kernel does. Every other source is off, so nothing of this machine is traced.
 */
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>

#include <event2/event.h>

#include "common/clock.h"
#include "common/file.h"
#include "core/memory.h"
#include "ipc/listen.h"
#include "ipc/server.h"
#include "parts.h"
#include "supervisor.h"

#define REMOTE "remotes/hypervisor"
#define BURST_NS (100 * NS_PER_MS)
#define BURST_EVENTS 100000
#define LINE_BYTES 64
#define TIME_END 20

static const char settings[] = "[hyp]\nformat = text\nkvm = no\nel2_counter = no\n"
			       "[fence]\nenabled = no\n[etm]\nenabled = no\n"
			       "[incidents]\ncpu_waits = no\n[budget]\nenabled = no\n";

struct rig {
	struct supervisor *supervisor;
	struct server *server;
};

static int must(int result, const char *what)
{
	if (result >= 0)
		return result;
	perror(what);
	exit(1);
}

/* With no @text, a FIFO. */
static void put(const char *name, const char *text)
{
	CLEANUP(cleanup_free) char *path = memory_must(strdup(name));

	for (char *slash = strchr(path, '/'); slash; slash = strchr(slash + 1, '/')) {
		*slash = '\0';
		mkdir(path, 0700);
		*slash = '/';
	}
	must(text ? file_replace(path, text, strlen(text)) : mkfifo(path, 0600), path);
}

static void make_tracefs(int *pipes, unsigned int cpus)
{
	char path[64];

	put("settings", settings);
	put(REMOTE "/tracing_on", "0\n");
	put(REMOTE "/buffer_size_kb", "7\n");
	put(REMOTE "/trace", "");
	put(REMOTE "/events/hypervisor/hyp_enter/enable", "0\n");
	put(REMOTE "/events/hypervisor/hyp_exit/enable", "0\n");
	for (unsigned int cpu = 0; cpu < cpus; cpu++) {
		snprintf(path, sizeof(path), REMOTE "/per_cpu/cpu%u/trace_pipe", cpu);
		put(path, NULL);
		pipes[cpu] = must(open(path, O_RDWR), path);
	}
}

/* snprintf() for each line would take the CPU that is being measured. */
static void set_time(char *line, uint64_t time_us)
{
	for (char *at = line + TIME_END; *--at != '\t';) {
		if (*at == '.')
			continue;
		*at = (char)('0' + time_us % 10);
		time_us /= 10;
	}
}

/* A guest of its own runs on each CPU. @count is a multiple of four. */
static void write_burst(int pipe, unsigned int cpu, uint64_t count, uint64_t from_ns)
{
	static const char *const bodies[] = { "enter reason=hvc", "exit reason=eret_guest",
					      "enter reason=guest_exit", "exit reason=eret_host" };
	static char text[BURST_EVENTS * (LINE_BYTES + 1)];
	char lines[4][LINE_BYTES + 1];
	char *end = text;

	for (size_t i = 0; i < 4; i++)
		snprintf(lines[i], sizeof(lines[i]), "[%03u]\t0000000.000000: hyp_%s vcpu=%u\n",
			 cpu % 1000, bodies[i], i == 1 || i == 2 ? 900000 + cpu % 1000 : 0);
	for (uint64_t i = 0; i < count; i++) {
		set_time(lines[i % 4], (from_ns + BURST_NS * i / count) / NS_PER_US);
		end = stpcpy(end, lines[i % 4]);
	}
	must((int)write(pipe, text, end - text), "write");
}

static void feed(const int *pipes, unsigned int cpus, uint64_t left)
{
	uint64_t each = roundup(howmany(BURST_EVENTS, cpus), 4);

	prctl(PR_SET_PDEATHSIG, SIGKILL);
	for (uint64_t from_ns = clock_now_ns() + NS_PER_S; left; from_ns += BURST_NS) {
		uint64_t now_ns = clock_now_ns();

		if (now_ns < from_ns + BURST_NS)
			usleep((from_ns + BURST_NS - now_ns) / NS_PER_US);
		for (unsigned int cpu = 0; cpu < cpus && left; cpu++) {
			write_burst(pipes[cpu], cpu, MIN(each, left), from_ns);
			left -= MIN(each, left);
		}
	}
	_exit(0);
}

static void readers(void *owner)
{
	server_pump(((struct rig *)owner)->server);
}

static void refresh(void *owner)
{
	supervisor_refresh(((struct rig *)owner)->supervisor);
}

static int serve(void)
{
	static const char *const opener[] = { "../../hyptraced-opener", "--stand-in", ".", NULL };
	static struct hub hub = { { .live = true, .opener = opener, .state_dir = "." } };
	static struct config config;
	static struct rig rig;

	signal(SIGPIPE, SIG_IGN);
	must(parts_read_config(&config, "settings", true), "settings");
	hub.environment.loop = memory_must(event_base_new());
	hub.started_ns = hub.now_ns = clock_now_ns();
	rig.supervisor = supervisor_new(&hub, readers, &rig);
	rig.server = server_new(&hub, refresh, &rig);
	parts_create(&hub, &config);
	must(server_listen(rig.server, must(listen_at("socket"), "socket"), SERVER_EVERYTHING),
	     "listen");
	supervisor_start(rig.supervisor);
	return event_base_dispatch(hub.environment.loop);
}

int main(int argc, char **argv)
{
	unsigned int cpus = argc == 4 ? strtoul(argv[2], NULL, 10) : 0;
	int pipes[1000];

	if (!cpus || cpus > ARRAY_SIZE(pipes)) {
		fputs("Usage: standin FOLDER CPUS EVENTS\n", stderr);
		return 2;
	}
	must(mkdir(argv[1], 0700), argv[1]);
	must(chdir(argv[1]), argv[1]);
	make_tracefs(pipes, cpus);
	if (must(fork(), "fork") == 0)
		feed(pipes, cpus, strtoull(argv[3], NULL, 10));
	return serve();
}
