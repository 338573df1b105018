/* What status says of live capture. */
#include <errno.h>
#include <inttypes.h>

#include "etm/state.h"

static const char *sinks_of(const struct perf_session_report *session)
{
	if (session->own_sinks == session->cpus)
		return "TRBE";
	return session->own_sinks ? "TRBE and a shared sink" : "a shared sink, a CPU at a time";
}

static void describe(struct etm *self)
{
	const struct perf_session_report *session = &self->session;
	struct status *status = &self->report.status;

	self->report.strobing = strobing_names[session->strobing];
	snprintf(status->provider, sizeof(status->provider), "%s on %u CPUs into %s, %s strobing",
		 session->ete ? "ETE" : "ETMv4", session->cpus, sinks_of(session),
		 self->report.strobing);
	if (session->strobing == STROBING_TIMED)
		snprintf(self->strobing_text, sizeof(self->strobing_text), "timed, no call stacks");
	else
		snprintf(self->strobing_text, sizeof(self->strobing_text),
			 "%s, %" PRIu64 " of %" PRIu64 " cycles", self->report.strobing,
			 session->window_cycles, session->period_cycles);
}

/* A fault that the last burst showed stands until the next has ended. */
void verdict_opened(struct etm *self, const struct etm_capture *capture)
{
	struct status *status = &self->report.status;

	self->session = capture->session;
	if (!status_is_collecting(status) && !status->provider[0])
		status_set_running(status);
	status->starting = false;
	describe(self);
}

/* Trace is on by default, so a machine that cannot give it has no fault unless more was asked. */
static bool is_not_for_us(const struct etm *self, const struct perf_session_report *session)
{
	const struct etm_settings *settings = self->settings;

	return session->error == -EUSERS ||
	       (session->error == -ENOSR && !settings->sink[0] && !settings->strobing) ||
	       (session->error == -ENODEV && !settings->cpus[0]);
}

/*
 * A busy sink looks the same as a core without pulse, but refuses cycles too. It may have
 * become free just then, so pulse is tried a second time before it is given up.
 */
void pulse_trial_note(struct pulse_trial *trial, enum strobing strobing, bool refused)
{
	if (strobing == STROBING_PULSE && refused)
		trial->skipped_bursts = trial->refusals++ ? UINT_MAX : 1;
	else if (strobing == STROBING_PULSE || (refused && trial->refusals < 2))
		*trial = (struct pulse_trial){ 0 };
	else if (trial->skipped_bursts)
		trial->skipped_bursts--;
}

static void note_sample_limit(struct etm *self, const struct etm_capture *capture)
{
	if (!self->lost_sample_limit && capture->sample_limit < capture->sample_limit_before)
		self->lost_sample_limit = capture->sample_limit_before;
	if (capture->sample_limit >= self->lost_sample_limit)
		self->lost_sample_limit = 0;
}

static void judge_failure(struct etm *self, const struct perf_session_report *session)
{
	struct status *status = &self->report.status;

	if (session->error == -EBUSY) {
		status_set(status, STATE_DEGRADED,
			   "Nothing: tracing resumes when that session ends.",
			   "someone else is using CoreSight, and has it first");
		return;
	}
	status_set(status, is_not_for_us(self, session) ? STATE_NOT_APPLICABLE : STATE_UNAVAILABLE,
		   session->remedy, "%s", session->reason);
	status->provider[0] = '\0';
	self->report.strobing = NULL;
}

void verdict_ended(struct etm *self, const struct etm_capture *capture,
		   const struct recording_reader *reader)
{
	struct status *status = &self->report.status;

	if (!capture->session.error && !self->settings->strobing)
		pulse_trial_note(&self->pulse, capture->session.strobing, capture->refused);
	note_sample_limit(self, capture);

	/* The next burst, by cycles, will tell what was refused. */
	if (reader && capture->session.strobing == STROBING_PULSE && self->pulse.skipped_bursts)
		return;
	if (capture->session.error || !reader)
		judge_failure(self, &capture->session);
	else if (reader->error[0])
		status_set(status, STATE_UNAVAILABLE,
			   "See journalctl -u 'hyptraced-decoder@*', and restart "
			   "hyptraced-decoder.socket.",
			   "%s", reader->error);
	else if (reader->summary.refusals && !self->model->burst.trace_bytes)
		status_set(status, STATE_DEGRADED,
			   "Stop any session in /sys/bus/coresight/devices (enable_sink, "
			   "enable_source).",
			   "the sink or trace unit is busy, so every window came back empty");
	else if (capture->kernel_fault[0])
		status_set(status, STATE_DEGRADED,
			   "It takes CONFIG_PROC_KCORE, kptr_restrict below 2 and no lockdown; or "
			   "set scope = user.",
			   "kernel trace cannot be decoded: %s", capture->kernel_fault);
	else if (self->spool_error)
		status_set(status, STATE_DEGRADED, "Free some disk, or raise spool_quota.",
			   "the spool cannot be written: %s", strerror(-self->spool_error));
	else if (self->lost_sample_limit)
		status_set(
			status, STATE_DEGRADED,
			"Set strobing = timed, which takes no PMU interrupt, and restore "
			"kernel.perf_event_max_sample_rate.",
			"during a burst the kernel lowered every profiler's sampling limit, from "
			"%" PRIu64 " to %" PRIu64 " a second",
			self->lost_sample_limit, capture->sample_limit);
	else
		status_set_running(status);
	status->starting = false;
}

static const char *flow(uint64_t count)
{
	return source_state_name(count ? SOURCE_FLOWING : SOURCE_SILENT);
}

void verdict_sources(struct etm *self)
{
	const struct etm_settings *settings = self->settings;
	struct etm_counts total = etm_model_total(self->model);
	struct source_status *sources = self->sources;
	size_t count = self->unsaved ? SOURCE_COUNT : SOURCE_SPOOL;

	sources[SOURCE_UNITS] =
		(struct source_status){ "trace", flow(total.trace_bytes),
					settings->sink[0] ? settings->sink :
							    sinks_of(&self->session),
					.events = total.trace_bytes };
	sources[SOURCE_STROBING] =
		(struct source_status){ "strobing", flow(total.windows), self->strobing_text,
					self->session.why, .events = total.windows };
	sources[SOURCE_DECODER] =
		(struct source_status){ "decoder", flow(total.instructions), "libopencsd",
					.events = total.instructions };
	sources[SOURCE_SPOOL] = (struct source_status){ "spool", flow(self->spool.used_bytes),
							self->spool.folder, .events = UNKNOWN };
	self->report.status.sources =
		(struct field_list){ sources, self->active && self->report.strobing ? count : 0 };
}
