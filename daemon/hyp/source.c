#include "hyp/source.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include <event2/event.h>

#include "common/clock.h"
#include "common/text.h"
#include "core/log.h"
#include "core/memory.h"
#include "hyp/in_place.h"
#include "hyp/inotify.h"
#include "hyp/page.h"
#include "hyp/parse.h"
#include "hyp/readers.h"
#include "hyp_shared.h"
#include "kernel/held.h"

/* Upstream gives 8 KiB of text at a time. */
#define TEXT_READ_BYTES 8192
/* Reads are gathered for this long, so that one tick serves many. */
#define BATCH_NS (50 * NS_PER_MS)
/*
 * Android 14 and 15 set the hypervisor's clock only when the ring is loaded. At 20 ppm
 * of slewing, it is 6 ms off after this long.
 */
#define UNCORRECTED_CLOCK_NS (300 * NS_PER_S)

struct hyp_source {
	const struct environment *environment;
	struct hyp_model *model;
	struct status *status;
	struct hyp_in_place *in_place;

	/* From the start on. */
	struct hyp_remote *remote;
	struct remote_request request;
	/* From the opener's first answer on; the pipes wait in it for BPF. */
	struct hyp_remote_reply claim;
	bool more_cpus;

	/* Set while it is read. */
	struct hyp_readers *readers;
	struct event *doorbell;
	struct event *inotify;
	/* In place, no thread reads a pipe. */
	bool is_in_place;
	/* When the ring is to be loaded anew, and why. */
	uint64_t reload_ns;
	const char *reload_reason;

	bool paused;
	bool on;
	/* Another reader takes some of the events, so none can be trusted. */
	bool robbed;
	/* What has made it useless, as an errno; it is stopped at the end of the tick. */
	int fault;
	struct hyp_parser parser;
};

static void describe(struct hyp_source *source)
{
	snprintf(source->status->provider, sizeof(source->status->provider),
		 "%s %s, ring of %" PRIu64 " KiB for each CPU", source->claim.answer->name,
		 source->parser.layout ? "pages" :
		 source->is_in_place   ? "in place through BPF" :
					 "text",
		 source->claim.answer->ring_kb);
}

static void take_data(struct hyp_source *source, const struct hyp_message *message,
		      const char *data)
{
	bool had_pages = source->parser.layout;

	hyp_model_expect_more(source->model, message->cpu, message->full);
	if (source->robbed)
		return;
	hyp_parser_data(&source->parser, message->cpu, data, message->length);
	if (had_pages && !source->parser.layout)
		describe(source);
}

static void resume_model(struct hyp_source *source, uint64_t time_ns)
{
	if (!source->on || source->robbed || !source->reload_ns)
		return;
	hyp_model_resume(source->model, time_ns);
	for (uint32_t cpu = 0; cpu < CPU_LIMIT; cpu++)
		if (isset(source->request.open_cpus, cpu))
			hyp_model_watch(source->model, cpu, time_ns);
}

static void take_message(void *owner, const struct hyp_message *message, const char *data)
{
	struct hyp_source *source = owner;

	if (message->error) {
		source->fault = message->error;
	} else if (message->type == HYP_MESSAGE_DATA) {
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

	environment_wake(source->environment, "hyp",
			 hyp_readers_acknowledge(source->readers) ? 0 : BATCH_NS);
}

/* What is still in the ring will not reach us, so the gap begins that much earlier. */
static void abandon_ring(struct hyp_source *source, uint64_t now_ns, const char *reason)
{
	uint64_t from_ns = now_ns - MIN(now_ns, HYP_SETTLE_NS);

	hyp_readers_drain(source->readers, take_message, source);
	hyp_model_pause(source->model, (struct interval){ from_ns, from_ns }, reason);
}

/*
 * After a switch, what is in the ring does reach us. It must count as before the gap: the
 * call that stopped tracing left an enter with no exit, which only the gap can end.
 */
static void pause_behind_ring(struct hyp_source *source, uint64_t now_ns)
{
	struct interval start = { now_ns - MIN(now_ns, HYP_SETTLE_NS), now_ns };

	hyp_readers_drain(source->readers, take_message, source);
	hyp_model_pause(source->model, start, "another program");
}

/* Nothing more is believed of these pages, whose order another program may have changed. */
static void reload_soon(struct hyp_source *source, const char *reason)
{
	hyp_in_place_end(source->in_place);
	source->reload_ns = 0;
	source->reload_reason = reason;
}

static bool was_switched_off(const struct hyp_source *source)
{
	return source->on && !hyp_readers_is_switching(source->readers) &&
	       held_is_on(hyp_remote_fd(source->remote, REMOTE_TRACING_ON)) == 0;
}

static void notice_others(struct hyp_source *source)
{
	unsigned int seen = hyp_inotify_read(event_get_fd(source->inotify));
	bool switched = seen & HYP_INTRUSION_SWITCHED &&
			(hyp_remote_mend_events(source->remote) || was_switched_off(source));
	uint64_t now_ns = clock_now_ns();

	if (!switched && !(seen & ~HYP_INTRUSION_SWITCHED))
		return;
	if (seen & ~HYP_INTRUSION_SWITCHED)
		abandon_ring(source, now_ns, "another program");
	else
		pause_behind_ring(source, now_ns);
	if (source->is_in_place && seen & ~HYP_INTRUSION_SWITCHED) {
		hyp_in_place_excuse(source->in_place);
		reload_soon(source, "another program");
	}
	if (seen & HYP_INTRUSION_READER_CAME) {
		source->robbed = true;
		status_set(source->status, STATE_DEGRADED, "stop that program",
			   "another program reads a trace_pipe in %s and takes events away, so "
			   "nothing is counted",
			   source->claim.answer->dir);
	} else if (seen & HYP_INTRUSION_READER_LEFT) {
		source->robbed = false;
		status_set_running(source->status);
	}
	if (switched || seen & HYP_INTRUSION_EMPTIED)
		log_warning("another program changed %s; it is set back, and the gap is counted",
			    source->claim.answer->dir);
	/* Its answer ends the gap. */
	hyp_readers_switch(source->readers, !source->paused);
	environment_wake(source->environment, "hyp", 0);
}

static void on_inotify(evutil_socket_t fd, short what, void *source)
{
	notice_others(source);
}

/* One pipe stays open, and keeps all the rings loaded; the kernel would poll for each. */
static void keep_one_pipe(struct hyp_source *source)
{
	const struct hyp_remote_reply *claim = &source->claim;

	for (size_t i = 0; i < claim->answer->cpu_count; i++) {
		setbit(source->request.open_cpus, claim->answer->cpus[i]);
		if (i)
			close(TAKE_FD(claim->pipes[i]));
	}
}

static int add_pipes(struct hyp_source *source, const struct hyp_remote_reply *reply)
{
	int result = 0;

	for (size_t i = 0; i < reply->answer->cpu_count && !result; i++) {
		uint32_t cpu = reply->answer->cpus[i];

		setbit(source->request.open_cpus, cpu);
		hyp_parser_restart(&source->parser, cpu);
		result = hyp_readers_add(source->readers, cpu, TAKE_FD(reply->pipes[i]),
					 reply->answer->raw);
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

static int start_readers(struct hyp_source *source)
{
	const struct remote_answer *answer = source->claim.answer;

	if (answer->raw)
		source->parser.layout =
			hyp_layout_read(source->claim.formats, answer->format_count);
	if (answer->raw && !source->parser.layout)
		return -EBADMSG;

	/* Android's older kernels take reads of exactly one page. */
	source->readers =
		hyp_readers_new(hyp_remote_fd(source->remote, REMOTE_TRACING_ON),
				answer->android ? (size_t)sysconf(_SC_PAGESIZE) : TEXT_READ_BYTES);
	if (!source->readers)
		return -errno;
	source->doorbell = watch(source, hyp_readers_fd(source->readers), on_doorbell);

	if (answer->inotify_error)
		log_warning("cannot watch %s: %s; a second reader there would go unnoticed. Raise "
			    "fs.inotify.max_user_instances",
			    answer->dir, strerror(answer->inotify_error));
	else
		source->inotify =
			watch(source, hyp_remote_fd(source->remote, REMOTE_INOTIFY), on_inotify);
	source->is_in_place =
		answer->cpu_count && hyp_in_place_begin(source->in_place, source->claim.pipes[0]);
	if (!source->is_in_place)
		return add_pipes(source, &source->claim);
	keep_one_pipe(source);
	/* Our own closing is no news. Whoever came meanwhile shows by the pages that it swaps. */
	for (size_t i = 0; source->inotify && i < answer->cpu_count; i++)
		hyp_inotify_read(event_get_fd(source->inotify));
	return 0;
}

static void shut_down(struct hyp_source *source)
{
	if (source->inotify)
		event_free(TAKE_PTR(source->inotify));
	if (source->doorbell)
		event_free(TAKE_PTR(source->doorbell));
	hyp_in_place_end(source->in_place);
	hyp_readers_free(TAKE_PTR(source->readers));
	hyp_layout_free(TAKE_PTR(source->parser.layout));
	hyp_remote_free(TAKE_PTR(source->remote));
	source->claim = (struct hyp_remote_reply){ 0 };
	source->reload_ns = NEVER;
	source->is_in_place = source->on = source->robbed = source->more_cpus =
		source->status->starting = false;
	source->status->provider[0] = '\0';
	source->fault = 0;
}

static void close_ring(struct hyp_source *source, uint64_t now_ns, const char *reason)
{
	if (source->readers) {
		hyp_readers_stop(source->readers);
		abandon_ring(source, now_ns, reason);
	}
	if (source->remote)
		shut_down(source);
}

static const char *remedy_for(int error)
{
	if (error == ENOMEM || error == EINVAL)
		return "lower `ring_size` in the section [hyp]";
	if (error == EMFILE || error == ENFILE || error == EAGAIN)
		return "raise LimitNOFILE and TasksMax in the unit: each CPU takes a descriptor "
		       "and a thread";
	if (error == EBADMSG)
		return "set `format = text` in the section [hyp]";
	if (error == EPERM)
		return "correct the configuration, and reload it";
	return "see the kernel's log; it is tried again";
}

static void give_up(struct hyp_source *source, int error, uint64_t now_ns)
{
	status_set(source->status, STATE_UNAVAILABLE, remedy_for(error),
		   "cannot trace through %s: %s", source->claim.answer->dir, strerror(error));
	close_ring(source, now_ns, "stopped");
}

/* The trace waits for BPF, so that it has one resolution from its start. */
static void begin_reading(void *self)
{
	struct hyp_source *source = self;
	bool android = source->claim.answer->android;
	int result;

	if (!android && source->request.raw && hyp_in_place_load(source->in_place))
		return;
	result = start_readers(source);
	if (result) {
		give_up(source, -result, clock_now_ns());
		environment_wake(source->environment, "hyp", 0);
		return;
	}
	/* Upstream always has both, so an idle machine's figures are 0 and not null. */
	source->model->names_reasons |= !android;
	if (strcmp(source->claim.answer->name, "hyp") == 0) {
		source->reload_ns = clock_now_ns() + UNCORRECTED_CLOCK_NS;
		source->reload_reason = "setting the clock";
	}
	describe(source);
	status_set_running(source->status);
	hyp_readers_switch(source->readers, !source->paused);
}

static void ask_for_cpus(struct hyp_source *source)
{
	source->more_cpus &= !source->is_in_place;
	if (!source->more_cpus || !source->readers || hyp_remote_is_asking(source->remote))
		return;
	source->more_cpus = false;
	hyp_remote_ask(source->remote, &source->request);
}

static void on_reply(void *owner, const struct hyp_remote_reply *reply)
{
	struct hyp_source *source = owner;
	const struct status *said = reply->error ? NULL : &reply->answer->status;
	uint64_t now_ns = clock_now_ns();

	environment_wake(source->environment, "hyp", 0);
	if (!said) {
		status_set(source->status, STATE_UNAVAILABLE,
			   reply->unanswered ? OPENER_REMEDY : remedy_for(-reply->error), "%s",
			   reply->message);
		close_ring(source, now_ns, "stopped");
	} else if (said->state != STATE_RUNNING) {
		status_set(source->status, said->state, said->remedy, "%s", said->reason);
		close_ring(source, now_ns, "stopped");
	} else if (source->readers) {
		source->fault = source->fault ?: -add_pipes(source, reply);
		resume_model(source, now_ns);
	} else {
		source->claim = *reply;
		begin_reading(source);
	}
}

struct hyp_source *hyp_source_new(const struct environment *environment, struct hyp_model *model,
				  struct status *status)
{
	struct hyp_source *source = memory_reserve(sizeof(*source));

	source->environment = source->parser.environment = environment;
	source->model = source->parser.model = model;
	source->status = status;
	source->in_place = hyp_in_place_new(environment, begin_reading, source);
	source->reload_ns = NEVER;
	return source;
}

void hyp_source_free(struct hyp_source *source)
{
	hyp_in_place_free(source->in_place);
	memory_release(source, sizeof(*source));
}

static void claim_ring(struct hyp_source *source)
{
	memset(source->request.open_cpus, 0, sizeof(source->request.open_cpus));
	source->status->starting = true;
	source->remote = hyp_remote_new(source->environment, on_reply, source);
	hyp_remote_ask(source->remote, &source->request);
}

void hyp_source_start(struct hyp_source *source, const struct hyp_source_settings *settings)
{
	bool raw = settings->format == HYP_FORMAT_AUTO;
	uint64_t least_bytes = raw ? (RING_LEAST_PAGES + 1) * sysconf(_SC_PAGESIZE) : 0;

	if (source->remote)
		return;
	source->request =
		(struct remote_request){ MAX(settings->ring_bytes, least_bytes), .raw = raw };
	TEXT_SET(source->request.events, settings->events);
	claim_ring(source);
}

void hyp_source_stop(struct hyp_source *source, uint64_t now_ns)
{
	close_ring(source, now_ns, "stopped");
	hyp_in_place_unload(source->in_place);
}

/* Returns when to read again. */
static uint64_t read_in_place(struct hyp_source *source, uint64_t now_ns)
{
	uint64_t delay_ns = NEVER;

	/* An intruder is seen before what it does is. */
	if (source->inotify)
		notice_others(source);
	if (source->reload_ns && !hyp_in_place_read(source->in_place, &source->parser, &delay_ns)) {
		reload_soon(source, "an unexpected page");
		if (source->inotify)
			notice_others(source);
	}
	return delay_ns == NEVER ? NEVER : now_ns + delay_ns;
}

static uint64_t settle(struct hyp_source *source, uint64_t now_ns)
{
	uint64_t due_ns;

	/* After SIGSTOP, silence means nothing until the readers have had their turn. */
	if (now_ns < source->environment->continued_ns + HYP_SETTLE_NS)
		return source->environment->continued_ns + HYP_SETTLE_NS;
	due_ns = hyp_model_settle(source->model, now_ns - MIN(now_ns, HYP_SETTLE_NS));
	return due_ns == NEVER ? NEVER : due_ns + HYP_SETTLE_NS;
}

uint64_t hyp_source_tick(struct hyp_source *source, uint64_t now_ns)
{
	uint64_t read_ns = NEVER, settle_ns;

	if (source->readers)
		hyp_readers_drain(source->readers, take_message, source);
	if (source->is_in_place)
		read_ns = read_in_place(source, now_ns);
	if (source->fault)
		give_up(source, source->fault, now_ns);
	/* A ring cannot be unloaded while another program reads it. */
	if (now_ns >= source->reload_ns && !source->robbed) {
		close_ring(source, now_ns, source->reload_reason);
		claim_ring(source);
	}
	ask_for_cpus(source);
	settle_ns = settle(source, now_ns);
	return MIN(MIN(read_ns, settle_ns), source->robbed ? NEVER : source->reload_ns);
}

void hyp_source_change(struct hyp_source *source, const struct machine_change *change,
		       uint64_t now_ns)
{
	if (!source->remote || change->module)
		return;
	source->more_cpus |= change->kind == CHANGE_UNKNOWN ||
			     (change->kind == CHANGE_CPU_ONLINE && change->cpu < CPU_LIMIT &&
			      isclr(source->request.open_cpus, change->cpu));
	if (!source->readers)
		return;
	/* Every CPU's ring is read through the one pipe. */
	if (source->is_in_place && source->more_cpus && change->kind == CHANGE_CPU_ONLINE)
		setbit(source->request.open_cpus, change->cpu);
	if (change->kind != CHANGE_UNKNOWN)
		hyp_model_count_hotplug(source->model, change->cpu, now_ns);
	if (change->kind != CHANGE_CPU_OFFLINE)
		resume_model(source, now_ns);
	ask_for_cpus(source);
}

void hyp_source_pause(struct hyp_source *source, bool paused)
{
	if (source->readers && paused != source->paused)
		hyp_readers_switch(source->readers, !paused);
	source->paused = paused;
}

bool hyp_source_is_in_place(const struct hyp_source *source)
{
	return source->is_in_place;
}

bool hyp_source_in_place_status(const struct hyp_source *source, struct source_status *status)
{
	return hyp_in_place_status(source->in_place, status);
}
