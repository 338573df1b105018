/* When bursts and recordings run, and what becomes of their results. */
#include <errno.h>
#include <malloc.h>

#include "common/clock.h"
#include "common/hash.h"
#include "etm/state.h"

#define STREAM_DELAY_NS (50 * NS_PER_MS)
#define BACKOFF_LIMIT 10

static void wake(const struct etm *self, uint64_t delay_ns)
{
	self->environment->wake(self->environment->owner, delay_ns);
}

/* Varied, so that a periodic load is not always met in one phase. */
static uint64_t next_wait_ns(const struct etm *self, uint64_t now_ns)
{
	uint64_t interval_ns = self->settings->interval_ns;

	return interval_ns * 3 / 4 + hash_mix(0, now_ns) % (interval_ns / 2);
}

static void on_opened(void *owner, const struct etm_capture *capture)
{
	struct etm *self = owner;

	if (!self->burst_thread_records && !self->burst_thread_outdated)
		verdict_opened(self, capture);
	wake(self, 0);
}

static void on_window(void *owner, const struct etm_window *window)
{
	struct execution execution = findings_execution(&window->findings);
	struct etm *self = owner;

	etm_model_add_window(self->model, window, self->clock_offset_ns);
	if (self->unsaved)
		store_add_execution(self->unsaved, &execution);
	/* A burst may hold more windows than the ring of spans. */
	wake(self, self->model->burst.windows % 1024 ? STREAM_DELAY_NS : 0);
}

static void end_burst(struct etm *self, const struct etm_capture *capture,
		      const struct recording_reader *reader)
{
	uint64_t now_ns = clock_now_ns();

	if (!self->burst_thread_outdated) {
		verdict_ended(self, capture, reader);
		self->next_burst_ns = now_ns + next_wait_ns(self, now_ns);
	}
	etm_model_counts(self->model, now_ns)->yields +=
		capture->yielded || capture->session.error == -EBUSY;
	etm_model_counts(self->model, now_ns)->interruptions += capture->ring_error != 0;
	if (reader) {
		struct recording_summary summary = reader->summary;

		if (!summary.when.to_ns)
			summary.when.from_ns = summary.when.to_ns = now_ns - self->clock_offset_ns;
		etm_model_end_recording(self->model, &summary, self->clock_offset_ns);
		stores_rank(self);
	}
	if (now_ns >= self->next_save_ns) {
		stores_save(self);
		self->next_save_ns = now_ns + self->settings->spool_interval_ns;
	}
}

static void end_record(struct record_request *request, const struct etm_capture *capture)
{
	request->ended = true;
	request->session = capture->session;
	if (capture->full)
		request->cut_short = "it reached the limit of 1 GiB";
	else if (capture->ring_error == -EUSERS)
		request->cut_short =
			"a VM started, and this machine cannot keep guests out of the trace";
	else if (capture->ring_error)
		request->cut_short = "the opener, which held the trace, ended";
	else if (capture->throttled)
		request->cut_short = "the kernel throttled the strobing; raise period in [etm]";
}

static void on_ended(void *owner, const struct etm_capture *capture,
		     const struct recording_reader *reader)
{
	struct etm *self = owner;

	self->backoff +=
		capture->throttled && !self->burst_thread_outdated && self->backoff < BACKOFF_LIMIT;
	if (!self->burst_thread_records)
		end_burst(self, capture, reader);
	else if (self->request && self->request->started)
		end_record(self->request, capture);
	burst_thread_free(TAKE_PTR(self->thread));
	malloc_trim(0);
	wake(self, 0);
}

static void launch(struct etm *self, struct record_request *request)
{
	struct burst_thread_listener listener = { on_opened, on_window, on_ended, self };
	struct etm_settings settings = request ? request->settings : *self->settings;
	struct etm_capture failed = { .session.remedy =
					      "Raise the unit's limits on tasks and files." };

	settings.skip_pulse = !settings.strobing && self->pulse.skipped_bursts;
	settings.period_cycles <<= self->backoff;
	self->clock_offset_ns = clock_now_ns() - clock_read_ns(CLOCK_MONOTONIC);
	/* The two readings are a moment apart, so without a suspend this is just below 0. */
	if ((int64_t)self->clock_offset_ns < 0)
		self->clock_offset_ns = 0;
	self->burst_thread_records = request;
	self->burst_thread_outdated = false;
	self->thread =
		burst_thread_start(self->environment->loop, &settings, request ? request->fd : -1,
				   request ? request->client_fd : -1, &listener);
	if (self->thread) {
		burst_thread_hold(self->thread, stores_are_lent(self));
		return;
	}
	failed.session.error = -errno;
	snprintf(failed.session.reason, sizeof(failed.session.reason),
		 "a capture cannot start: %m");
	on_ended(self, &failed, NULL);
}

uint64_t bursts_tick(struct etm *self, uint64_t now_ns)
{
	bool wanted = self->active && self->present && !self->paused;

	if (!self->thread && self->request && !self->request->started) {
		self->request->started = true;
		launch(self, self->request);
	} else if (!self->thread && wanted && now_ns >= self->next_burst_ns) {
		launch(self, NULL);
	}
	return wanted && !self->thread ? self->next_burst_ns : NEVER;
}

void bursts_interrupt(struct etm *self, uint64_t now_ns)
{
	if (self->thread && !self->burst_thread_records && burst_thread_interrupt(self->thread))
		etm_model_counts(self->model, now_ns)->interruptions++;
}
