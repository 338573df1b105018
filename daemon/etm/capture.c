#include "etm/capture.h"

#include <errno.h>

#include "common/clock.h"
#include "core/memory.h"
#include "etm/machine.h"
#include "etm/proc_maps.h"

#define NAP_NS (10 * NS_PER_MS)

struct session {
	struct etm_capture *capture;
	struct perf_session session;
	struct perf_writer writer;
	struct proc_maps *proc_maps;
	struct etm_opener opener;
	struct buffer trace;
	/* The index of the group whose turn it is at the shared sinks. */
	size_t turn;
	bool lost;
};

static bool is_tracer(const char *name)
{
	return name && (strcmp(name, "perf") == 0 || strncmp(name, "perf_", 5) == 0 ||
			strncmp(name, "simpleperf", 10) == 0);
}

static void on_sample(struct group *group, const struct perf_record *record)
{
	group->tracing = record->aux_action & AUX_RESUME;
	group->resumes += group->tracing;
}

/* Returns whether to keep the record. */
static bool observe(struct session *session, struct group *group, const struct perf_record *record)
{
	struct etm_capture *capture = session->capture;
	struct code_mapping mapping;

	switch (record->type) {
	case PERF_RECORD_MMAP2:
		return perf_record_mapping(record, &mapping) &&
		       proc_maps_mapping(session->proc_maps, &mapping);
	case PERF_RECORD_FORK:
		proc_maps_fork(session->proc_maps, perf_record_u32(record, 0),
			       perf_record_u32(record, 1));
		break;
	case PERF_RECORD_COMM:
		capture->yielded |= capture->polite && record->misc & PERF_RECORD_MISC_COMM_EXEC &&
				    is_tracer(perf_record_text(record, 8));
		break;
	case PERF_RECORD_ITRACE_START:
		group->tracing |= session->session.report.strobing == STROBING_TIMED;
		break;
	case PERF_RECORD_SAMPLE:
		on_sample(group, record);
		break;
	case PERF_RECORD_AUX:
		group->refused |= !perf_record_u64(record, 1) &&
				  perf_record_u64(record, 2) & PERF_AUX_FLAG_TRUNCATED;
		break;
	case PERF_RECORD_THROTTLE:
		capture->throttled = true;
		break;
	case PERF_RECORD_LOST:
		session->lost = true;
		break;
	default:
		break;
	}
	if (group->tracing || record->type == PERF_RECORD_SAMPLE)
		proc_maps_want(session->proc_maps, record->pid);
	return group->tracing || record->type != PERF_RECORD_SWITCH_CPU_WIDE;
}

static void on_record(void *owner, struct group *group, const struct perf_record *record,
		      const struct perf_event_header *bytes)
{
	struct session *session = owner;

	if (observe(session, group, record))
		perf_writer_add(&session->writer, bytes, bytes->size);
}

static void on_trace(void *owner, const struct group *group, struct perf_section trace)
{
	struct session *session = owner;
	int *error = &session->capture->ring_error;

	*error = *error ?: perf_session_read(&session->opener, group->cpu, trace, &session->trace);
	if (!*error)
		perf_writer_add_trace(&session->writer, group->cpu, trace.offset,
				      session->trace.data, session->trace.length);
}

/* Only while every group is disabled. */
static void drain(struct session *session)
{
	struct group_reader reader = { on_record, on_trace, session };

	for (size_t i = 0; i < session->session.count; i++) {
		struct group *group = &session->session.groups[i];

		group_drain(group, &reader);
		group->tracing &= session->session.report.strobing != STROBING_TIMED;
	}
}

static void nap(const struct session *session, uint64_t length_ns)
{
	while (length_ns && !session->capture->stop) {
		struct timespec step = { 0, MIN(length_ns, NAP_NS) };

		nanosleep(&step, NULL);
		length_ns -= step.tv_nsec;
	}
}

/* A shared sink publishes at a pause only while a single CPU holds it. */
static void switch_groups(struct session *session, bool enabled)
{
	for (size_t i = 0; i < session->session.count; i++)
		if (session->session.groups[i].own_sink || i == session->turn)
			group_enable(&session->session.groups[i], enabled);
}

static void pass_turn(struct session *session)
{
	for (size_t i = 0; i < session->session.count; i++) {
		session->turn = (session->turn + 1) % session->session.count;
		if (!session->session.groups[session->turn].own_sink)
			return;
	}
}

static void arm(struct perf_session *session, bool all)
{
	for (size_t i = 0; session->report.strobing == STROBING_CYCLES && i < session->count; i++)
		if (all || (session->groups[i].resumes >= PERF_SESSION_TRAIN &&
			    !session->groups[i].tracing))
			group_rearm(&session->groups[i], session->request.resume_period,
				    session->request.pause_period, PERF_SESSION_TRAIN);
}

/* Disabling is also what makes a TRBE publish. */
static void run_slice(struct session *session)
{
	const struct etm_settings *settings = &session->capture->settings;
	bool timed = session->session.report.strobing == STROBING_TIMED;
	uint64_t on_ns = timed ? settings->timed_window_ns : settings->slice_ns;

	switch_groups(session, true);
	nap(session, on_ns);
	switch_groups(session, false);
	drain(session);
	if (proc_maps_ask(session->proc_maps)) {
		drain(session);
		proc_maps_write(session->proc_maps);
	}
	arm(&session->session, false);
	pass_turn(session);
	nap(session, settings->slice_ns - MIN(on_ns, settings->slice_ns));
}

/*
 * A throttled group cannot be restarted safely, and after a loss we may not know
 * a mapping: both end the burst, and the next one opens everything afresh.
 */
static bool must_end(const struct session *session)
{
	struct etm_capture *capture = session->capture;

	capture->full = session->writer.size >= capture->settings.burst_bytes;
	return capture->stop || capture->yielded || capture->throttled || capture->full ||
	       capture->ring_error || session->writer.error || (session->lost && capture->polite);
}

static void strobe(struct session *session)
{
	uint64_t until_ns = clock_now_ns() + session->capture->settings.burst_ns;

	/* A burst that is too short for every CPU must not always leave out the same ones. */
	session->turn = until_ns / NS_PER_US % session->session.count;
	pass_turn(session);
	arm(&session->session, true);
	do
		run_slice(session);
	while (clock_now_ns() < until_ns && !must_end(session));
}

/* Groups on CPUs of another kind may have another PMU; the first one's attr stands for all. */
static void begin_file(struct perf_writer *writer, const struct group *groups, size_t count)
{
	CLEANUP(cleanup_free) struct perf_cpu *cpus = memory_new(count, sizeof(*cpus));

	for (size_t i = 0; i < count; i++)
		cpus[i] = (struct perf_cpu){ groups[i].cpu, groups[i].unit, groups[i].ids };
	perf_writer_begin(writer, &(struct perf_events){ groups->opened.attrs, ETM_ATTR_BYTES,
							 groups->event_count, EVENT_TRACKING, cpus,
							 count });
}

static bool any_only_refused(const struct perf_session *session)
{
	for (size_t i = 0; i < session->count; i++)
		if (session->groups[i].refused && !session->groups[i].page->aux_head)
			return true;
	return false;
}

static int record(struct session *session)
{
	struct etm_capture *capture = session->capture;
	int result;

	begin_file(&session->writer, session->session.groups, session->session.count);
	session->proc_maps = proc_maps_new(&session->opener, capture->files, &session->writer,
					   &capture->settings);
	if (capture->settings.scope != SCOPE_USER)
		proc_maps_kernel(session->proc_maps, capture->kernel_fault,
				 sizeof(capture->kernel_fault));
	capture->opened(capture->owner);
	strobe(session);
	proc_maps_free(session->proc_maps);
	buffer_free(&session->trace);
	capture->refused = any_only_refused(&session->session);

	result = perf_writer_end(&session->writer);
	if (result) {
		capture->session.error = result;
		capture->session.remedy =
			"Free some memory, or some space in the daemon's state folder.";
		snprintf(capture->session.reason, sizeof(capture->session.reason),
			 "the trace cannot be stored: %s", strerror(-result));
	}
	return result;
}

int etm_capture_run(struct etm_capture *capture)
{
	struct session session = { capture, .writer.fd = capture->fd,
				   .opener.client_fd = capture->client_fd };
	int result;

	capture->sample_limit_before = machine_sample_limit();
	result = perf_session_open(&session.session, &capture->settings, &session.opener);
	capture->session = session.session.report;
	if (!result)
		result = record(&session);
	perf_session_close(&session.session, &session.opener);
	opener_cancel(session.opener.call);
	capture->sample_limit = machine_sample_limit();
	return result;
}
