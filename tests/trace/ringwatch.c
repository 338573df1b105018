/*
 * ringwatch: runs a trace_source on ioctl(KVM_RUN), whose callers the test controls, and
 * prints its tap; `ringwatch fence` runs one on vblanks. SIGUSR1 has it look for CPUs and
 * modules; SIGTERM stops it. With a number it makes so many calls. For test guests only.
 */
#include <event2/event.h>
#include <signal.h>
#include <string.h>
#include <sys/ioctl.h>

#include "common/clock.h"
#include "common/file.h"
#include "kernel/opener.h"
#include "kernel/opener_tracefs.h"
#include "kernel/proc.h"
#include "kernel/source.h"

#define KVM_RUN 0xae80

static const struct event_shape shapes[] = {
	{ "syscalls", "sys_enter_ioctl", 0, "cmd: %x, arg: %x", { { "cmd", 0 }, { "arg", 1 } } },
	{ "drm", "drm_vblank_event", 1, "crtc=%d%*", { { "crtc", 0 } } },
	{ 0 },
};

struct watch {
	struct trace_source *source;
	struct event *timer;
	uint64_t drains;
};

static void print_line(void *owner, uint64_t time_ns, const char *line, size_t length)
{
	puts(line);
}

static void wake(void *owner, uint64_t delay_ns)
{
	const struct watch *watch = owner;

	if (!evtimer_pending(watch->timer, NULL))
		evtimer_add(watch->timer, (&(struct timeval){ 0, (long)(delay_ns / NS_PER_US) }));
}

static void on_timer(evutil_socket_t fd, short what, void *owner)
{
	struct watch *watch = owner;
	uint64_t now_ns = clock_now_ns();
	uint64_t next_ns = trace_source_drain(watch->source, now_ns).next_ns;

	watch->drains++;
	if (next_ns != NEVER)
		wake(watch, next_ns - now_ns);
	else
		puts("# idle");
	fflush(stdout);
}

static void on_refresh(evutil_socket_t fd, short what, void *owner)
{
	struct watch *watch = owner;

	trace_source_changed(watch->source, &(struct machine_change){ CHANGE_UNKNOWN });
	printf("# refreshed: vblanks %d, repairs %u, drains %u\n",
	       trace_source_has(watch->source, 1),
	       (unsigned int)trace_source_repairs(watch->source), (unsigned int)watch->drains);
	wake(watch, 0);
}

static void on_stop(evutil_socket_t fd, short what, void *loop)
{
	event_base_loopbreak(loop);
}

static int run(struct environment *environment, struct watch *watch, const char *domain)
{
	const struct trace_source_config config = { domain, shapes, 64 << 10 };
	struct event_base *loop = environment->loop = event_base_new();

	environment->threads = threads_new();
	environment->proc = proc_new(environment);
	watch->source = trace_source_new(environment, &config);
	watch->timer = evtimer_new(loop, on_timer, watch);
	evsignal_add(evsignal_new(loop, SIGUSR1, on_refresh, watch), NULL);
	evsignal_add(evsignal_new(loop, SIGTERM, on_stop, loop), NULL);
	/* With no worker, each step is done at once. */
	trace_source_start(watch->source);
	if (trace_source_failed(watch->source)) {
		fprintf(stderr, "%s\n", trace_source_reason(watch->source));
		return 1;
	}
	wake(watch, 0);
	event_base_dispatch(loop);
	trace_source_free(watch->source);
	return 0;
}

int main(int argc, char **argv)
{
	struct watch watch = {};
	struct environment environment = {
		.live = true, .wake = wake, .owner = &watch, .tap = print_line
	};

	if (!file_exists("/etc/hyptraced-test-guest")) {
		fputs("ringwatch runs only in a test guest\n", stderr);
		return 2;
	}
	if (argc == 1 || !strcmp(argv[1], "fence"))
		return run(&environment, &watch, argc == 1 ? "kvm" : "fence");
	if (!strcmp(argv[1], "restore"))
		opener_restore(NULL, PART_ALL);
	/* The kernel refuses these calls, after it has traced them. */
	for (long i = 0; i < strtol(argv[1], NULL, 10); i++)
		ioctl(-1, KVM_RUN, i);
	return 0;
}
