#include "etm/collector.h"

#include "core/memory.h"
#include "etm/machine.h"
#include "etm/state.h"

static void *create(const struct environment *environment, const void *settings)
{
	struct etm *self = memory_reserve(sizeof(*self));

	self->environment = environment;
	self->settings = settings;
	self->model = etm_model_new(environment->live ? &store_live_limits : &store_file_limits);
	status_set(&self->report.status, STATE_NOT_APPLICABLE, NULL,
		   "this capture holds no instruction trace");
	return self;
}

static void destroy(void *owner)
{
	struct etm *self = owner;

	burst_thread_free(TAKE_PTR(self->thread));
	stores_finish(self);
	table_free(self->digests);
	store_free(self->unsaved);
	etm_model_free(self->model);
	memory_release(self, sizeof(*self));
}

/* What the status says of the last burst, and would say of one under way, no longer holds. */
static void forget_verdict(struct etm *self)
{
	self->report.status.provider[0] = '\0';
	self->report.status.starting = false;
	self->report.strobing = NULL;
	self->burst_thread_outdated = true;
}

static void probe(struct etm *self, uint64_t now_ns)
{
	struct status *status = &self->report.status;
	bool was_present = self->present;

	self->present = machine_has_coresight();
	if (self->present && was_present)
		return;
	forget_verdict(self);
	if (!self->present) {
		status_set(status, STATE_NOT_APPLICABLE, NULL,
			   "no CPU has a CoreSight trace unit, or coresight-etm4x is not loaded");
		return;
	}
	status_set_running(status);
	status->starting = !self->paused && !self->thread;
	self->watched.from_ns = self->watched.from_ns ?: now_ns;
	self->next_burst_ns = now_ns;
}

static void start(void *owner, uint64_t now_ns)
{
	struct etm *self = owner;

	stores_set_quota(self, self->settings->spool_quota_bytes);
	self->watched.to_ns = NEVER;
	self->active = self->settings->enabled;
	if (!self->active) {
		status_set(&self->report.status, STATE_OFF, "Set enabled = yes in [etm].",
			   "switched off in the configuration");
		return;
	}
	probe(self, now_ns);
	if (self->present)
		self->environment->wake(self->environment->owner, 0);
}

/* The thread has its own settings: through a reload, a recording and a decoding go on. */
static void stop(void *owner, uint64_t now_ns)
{
	struct etm *self = owner;

	bursts_interrupt(self, now_ns);
	stores_save(self);
	forget_verdict(self);
	self->active = self->present = false;
	self->backoff = 0;
	self->pulse = (struct pulse_trial){ 0 };
	machine_forget_units();
}

/* Each burst opens whatever CPUs there are then, and copies the modules that there are then. */
static void changed(void *owner, const struct machine_change *change, uint64_t now_ns)
{
	struct etm *self = owner;
	bool module = change->kind == CHANGE_MODULE_LOADED || change->kind == CHANGE_MODULE_REMOVED;

	if (!self->active)
		return;
	if (module || change->kind == CHANGE_UNKNOWN)
		machine_forget_units();
	if (!module || self->settings->scope != SCOPE_USER)
		bursts_interrupt(self, now_ns);
	start(self, now_ns);
}

static void set_paused(void *owner, bool paused, uint64_t now_ns)
{
	struct etm *self = owner;

	self->paused = paused;
	if (paused)
		bursts_interrupt(self, now_ns);
	else if (self->present)
		self->environment->wake(self->environment->owner, 0);
}

static uint64_t tick(void *owner, uint64_t now_ns)
{
	return bursts_tick(owner, now_ns);
}

static const struct status *status(void *owner)
{
	struct etm *self = owner;

	if (self->present)
		verdict_sources(self);
	else
		self->report.status.sources.count = 0;
	return &self->report.status;
}

static const void *report(void *owner, const struct report_request *request)
{
	struct etm *self = owner;
	struct interval watched = { self->watched.from_ns,
				    MIN(self->watched.to_ns, request->now_ns) };

	stores_rank(self);
	etm_report_fill(&self->report, self->model, request, watched);
	self->report.spool_bytes = self->unsaved ? self->spool.used_bytes : UNKNOWN;
	return &self->report;
}

static const struct span_ring *spans(void *owner)
{
	return ((struct etm *)owner)->model->spans;
}

static uint64_t decoder_cpu_ns(void *owner)
{
	return etm_model_total(((struct etm *)owner)->model).decode_ns;
}

const struct collector_ops etm_collector = {
	.name = "etm",
	.settings = &etm_setting_table,
	.report_fields = &etm_report_fields,
	.methods = etm_methods,
	.create = create,
	.destroy = destroy,
	.start = start,
	.stop = stop,
	.changed = changed,
	.pause = set_paused,
	.helper_cpu_ns = decoder_cpu_ns,
	.tick = tick,
	.status = status,
	.report = report,
	.spans = spans,
};
