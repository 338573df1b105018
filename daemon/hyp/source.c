#include "hyp/source.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>

#include <event2/event.h>

#include "common/clock.h"
#include "common/file.h"
#include "core/log.h"
#include "core/memory.h"
#include "hyp/inotify.h"
#include "hyp/page.h"
#include "hyp/parse.h"
#include "hyp/readers.h"
#include "hyp/stamps.h"

/* Upstream gives 8 KiB of text at a time. */
#define TEXT_READ_BYTES 8192
/* Reads are gathered for this long, so that one tick serves many. */
#define BATCH_NS (50 * NS_PER_MS)

struct hyp_source {
	const struct environment *environment;
	struct hyp_model *model;
	struct status *status;
	const struct hyp_stamps *stamps;
	struct hyp_remote remote;

	/* Set while it is started. */
	struct hyp_readers *readers;
	struct event *doorbell;
	struct event *inotify;

	bool paused;
	bool on;
	/* Another reader takes some of the events, so none can be trusted. */
	bool robbed;
	/* What has made it useless, as an errno; it is stopped at the end of the tick. */
	int fault;
	struct hyp_parser parser;
};

struct hyp_source *hyp_source_new(const struct environment *environment, struct hyp_model *model,
				  struct status *status, const struct hyp_stamps *stamps)
{
	struct hyp_source *source = memory_reserve(sizeof(*source));

	source->environment = environment;
	source->model = model;
	source->status = status;
	source->stamps = stamps;
	source->parser.environment = environment;
	source->parser.model = model;
	source->parser.stamps = stamps;
	source->parser.coarse_events = UNKNOWN;
	return source;
}

void hyp_source_free(struct hyp_source *source)
{
	memory_release(source, sizeof(*source));
}

static void describe(struct hyp_source *source)
{
	snprintf(source->status->provider, sizeof(source->status->provider),
		 "%s %s, ring of %" PRIu64 " KiB for each CPU", source->remote.name,
		 source->parser.layout		     ? "pages" :
		 hyp_stamps_batch(source->stamps, 0) ? "through BPF" :
						       "text",
		 source->remote.size_kb);
}

static void take_data(struct hyp_source *source, const struct hyp_message *message,
		      const char *data)
{
	bool had_pages = source->parser.layout;

	hyp_model_expect_more(source->model, message->cpu, message->full);
	if (source->robbed)
		return;
	if (message->type == HYP_MESSAGE_STAMPS)
		hyp_parser_stamps(&source->parser, message->cpu, data, message->length);
	else
		hyp_parser_data(&source->parser, message->cpu, data, message->length);
	if (had_pages && !source->parser.layout)
		describe(source);
}

static void resume_model(struct hyp_source *source, uint64_t time_ns)
{
	if (!source->on || source->robbed)
		return;
	hyp_model_resume(source->model, time_ns);
	for (uint32_t cpu = 0; cpu < CPU_LIMIT; cpu++)
		if (hyp_readers_has(source->readers, cpu))
			hyp_model_watch(source->model, cpu, time_ns);
}

static void take_message(void *owner, const struct hyp_message *message, const char *data)
{
	struct hyp_source *source = owner;

	if (message->error) {
		source->fault = message->error;
	} else if (message->type == HYP_MESSAGE_DATA || message->type == HYP_MESSAGE_STAMPS) {
		take_data(source, message, data);
	} else {
		source->on = message->type == HYP_MESSAGE_ON;
		source->status->starting = false;
		if (!source->on)
			hyp_model_pause(source->model, message->time, "budget");
		resume_model(source, message->time.to_ns);
	}
}

static void on_doorbell(evutil_socket_t fd, short what, void *argument)
{
	const struct hyp_source *source = argument;

	source->environment->wake(source->environment->owner,
				  hyp_readers_acknowledge(source->readers) ? 0 : BATCH_NS);
}

/* What is still in the ring will not reach us, so the gap begins that much earlier. */
static void abandon_ring(struct hyp_source *source, uint64_t now_ns, const char *reason)
{
	uint64_t from_ns = now_ns - MIN(now_ns, HYP_SETTLE_NS);

	hyp_readers_drain(source->readers, take_message, source);
	hyp_model_pause(source->model, (struct interval){ from_ns, from_ns }, reason);
}

static bool was_switched_off(const struct hyp_source *source)
{
	char on[8];

	return source->on && !hyp_readers_is_switching(source->readers) &&
	       file_read(on, sizeof(on), "%s/tracing_on", source->remote.dir) > 0 && on[0] != '1';
}

static void on_inotify(evutil_socket_t fd, short what, void *argument)
{
	struct hyp_source *source = argument;
	unsigned int seen = hyp_inotify_read(fd);
	bool switched = seen & HYP_INTRUSION_SWITCHED &&
			(hyp_remote_mend_events(&source->remote) || was_switched_off(source));
	uint64_t now_ns = clock_now_ns();

	if (!switched && !(seen & ~HYP_INTRUSION_SWITCHED))
		return;
	abandon_ring(source, now_ns, "another program");
	if (seen & HYP_INTRUSION_READER_CAME) {
		source->robbed = true;
		status_set(source->status, STATE_DEGRADED, "stop that program",
			   "another program reads a trace_pipe in %s and takes events away, so "
			   "nothing is counted",
			   source->remote.dir);
	} else if (seen & HYP_INTRUSION_READER_LEFT) {
		source->robbed = false;
		status_set_running(source->status);
	}
	if (switched || seen & HYP_INTRUSION_EMPTIED)
		log_warning("another program changed %s; it is set back, and the gap is counted",
			    source->remote.dir);
	/* Its answer ends the gap. */
	hyp_readers_switch(source->readers, !source->paused);
	source->environment->wake(source->environment->owner, 0);
}

/* ENODEV is a CPU that has not been online since the ring was loaded. */
static int open_cpu(struct hyp_source *source, uint32_t cpu)
{
	char path[2 * HYP_PATH_BYTES];
	int fd;

	if (hyp_readers_has(source->readers, cpu))
		return 0;
	snprintf(path, sizeof(path), "%s/per_cpu/cpu%u/trace_pipe%s", source->remote.dir, cpu,
		 source->parser.layout ? "_raw" : "");
	fd = open(path, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return errno == ENODEV ? 0 : -errno;
	hyp_parser_restart(&source->parser, cpu);
	if (source->inotify)
		hyp_inotify_watch_cpu(event_get_fd(source->inotify), &source->remote, cpu);
	return hyp_readers_add(source->readers, cpu, fd, hyp_stamps_batch(source->stamps, cpu));
}

static int open_cpus(struct hyp_source *source)
{
	int result = 0;

	for (uint32_t cpu = 0; cpu < CPU_LIMIT && !result; cpu++) {
		if (!file_exists("%s/per_cpu/cpu%u", source->remote.dir, cpu))
			return cpu ? 0 : -ENOENT;
		result = open_cpu(source, cpu);
	}
	return result;
}

static struct event *watch(struct hyp_source *source, int fd, event_callback_fn callback)
{
	struct event *event = memory_must(
		event_new(source->environment->loop, fd, EV_READ | EV_PERSIST, callback, source));

	event_add(event, NULL);
	return event;
}

static int open_pipes(struct hyp_source *source, const struct hyp_source_settings *settings)
{
	const struct hyp_remote *remote = &source->remote;
	char path[2 * HYP_PATH_BYTES];
	int inotify;

	if (remote->android && settings->format == HYP_FORMAT_AUTO &&
	    file_exists("%s/per_cpu/cpu0/trace_pipe_raw", remote->dir))
		source->parser.layout = hyp_layout_read(remote->events_dir);

	/* Android's older kernels take reads of exactly one page. */
	snprintf(path, sizeof(path), "%s/tracing_on", remote->dir);
	source->readers = hyp_readers_new(path, remote->android ? (size_t)sysconf(_SC_PAGESIZE) :
								  TEXT_READ_BYTES);
	if (!source->readers)
		return -errno;
	source->doorbell = watch(source, hyp_readers_fd(source->readers), on_doorbell);

	inotify = hyp_inotify_open(remote);
	if (inotify >= 0)
		source->inotify = watch(source, inotify, on_inotify);
	else
		log_warning("cannot watch %s: %s; a second reader there would go unnoticed. Raise "
			    "fs.inotify.max_user_instances",
			    remote->dir, strerror(-inotify));
	return open_cpus(source);
}

static void shut_down(struct hyp_source *source)
{
	int inotify = source->inotify ? event_get_fd(source->inotify) : -1;

	if (source->inotify)
		event_free(TAKE_PTR(source->inotify));
	cleanup_close(&inotify);
	if (source->doorbell)
		event_free(TAKE_PTR(source->doorbell));
	hyp_readers_free(TAKE_PTR(source->readers));
	hyp_layout_free(TAKE_PTR(source->parser.layout));
	hyp_remote_restore(source->environment);
	source->on = source->robbed = source->status->starting = false;
	source->status->provider[0] = '\0';
	source->fault = 0;
}

static void explain_fault(struct hyp_source *source, int error)
{
	const char *remedy = "see the kernel's log; it is tried again every 10 s";

	if (error == ENOMEM || error == EINVAL)
		remedy = "lower `ring_size` in the section [hyp]";
	else if (error == EMFILE || error == ENFILE || error == EAGAIN)
		remedy = "raise LimitNOFILE and TasksMax in the unit: each CPU takes a descriptor "
			 "and a thread";
	status_set(source->status, STATE_UNAVAILABLE, remedy, "cannot trace through %s: %s",
		   source->remote.dir, strerror(error));
}

void hyp_source_start(struct hyp_source *source, const struct hyp_source_settings *settings)
{
	struct hyp_remote *remote = &source->remote;
	int result;

	if (source->readers ||
	    !hyp_remote_find(remote, source->environment->tracefs, source->status) ||
	    !hyp_remote_claim(remote, source->environment, settings->ring_bytes, settings->events,
			      source->status))
		return;
	result = open_pipes(source, settings);
	if (result < 0) {
		shut_down(source);
		explain_fault(source, -result);
		return;
	}
	/* Upstream always has both, so an idle machine's figures are 0 and not null. */
	source->model->names_reasons |= !remote->android;
	if (hyp_stamps_batch(source->stamps, 0) && source->parser.coarse_events == UNKNOWN)
		source->parser.coarse_events = 0;
	describe(source);
	status_set_running(source->status);
	source->status->starting = true;
	hyp_readers_switch(source->readers, !source->paused);
}

void hyp_source_stop(struct hyp_source *source, uint64_t now_ns)
{
	if (!source->readers)
		return;
	hyp_readers_stop(source->readers);
	abandon_ring(source, now_ns, "stopped");
	shut_down(source);
}

uint64_t hyp_source_tick(struct hyp_source *source, uint64_t now_ns)
{
	uint64_t due_ns;
	int fault;

	if (source->readers)
		hyp_readers_drain(source->readers, take_message, source);
	fault = source->fault;
	if (fault) {
		hyp_source_stop(source, now_ns);
		explain_fault(source, fault);
	}
	/* After SIGSTOP, silence means nothing until the readers have had their turn. */
	if (now_ns < source->environment->continued_ns + HYP_SETTLE_NS)
		return source->environment->continued_ns + HYP_SETTLE_NS;
	due_ns = hyp_model_settle(source->model, now_ns - MIN(now_ns, HYP_SETTLE_NS));
	return due_ns == NEVER ? NEVER : due_ns + HYP_SETTLE_NS;
}

void hyp_source_change(struct hyp_source *source, const struct machine_change *change,
		       uint64_t now_ns)
{
	if (!source->readers || change->module)
		return;
	if (change->kind != CHANGE_UNKNOWN)
		hyp_model_count_hotplug(source->model, change->cpu, now_ns);
	if (change->kind != CHANGE_CPU_OFFLINE) {
		source->fault = source->fault ?: -open_cpus(source);
		resume_model(source, now_ns);
	}
}

void hyp_source_pause(struct hyp_source *source, bool paused)
{
	if (source->readers && paused != source->paused)
		hyp_readers_switch(source->readers, !paused);
	source->paused = paused;
}

uint64_t hyp_source_coarse_events(const struct hyp_source *source)
{
	return source->parser.coarse_events;
}
