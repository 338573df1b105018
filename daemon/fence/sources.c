/* sources.c: the status of the fence collector, source by source. */
#include "fence/sources.h"

#include "common/text.h"
#include "kernel/opener.h"

#define BPF_OFF_REMEDY "Set bpf = yes in [fence]."
#define NO_BTF_REMEDY "Use a kernel built with CONFIG_DEBUG_INFO_BTF."

static const struct {
	const char *name;
	const char *events; /* what gives it, if not BPF */
	const char *absent; /* why a healthy machine lacks it */
	const char *without;
} sources[SOURCE_COUNT] = {
	[SOURCE_FENCES] = { "fences", "dma_fence events", "the kernel has no dma_fence events",
			    "nothing can be called stuck" },
	[SOURCE_JOBS] = { "jobs", "scheduler or driver events",
			  "no GPU scheduler, amdgpu or i915 is loaded",
			  "fences are listed by timeline only" },
	[SOURCE_VBLANKS] = { "vblanks", "drm_vblank_event", "DRM is not loaded",
			     "the refresh rate is unknown" },
	[SOURCE_FLIPS] = { "flips", "drm_vblank_event_delivered", "DRM is not loaded",
			   "frames and their lateness are unknown" },
	[SOURCE_COMMITS] = { "commits", "drm_mode_atomic_commit", "no display driver is loaded",
			     "commits are inferred from workers' waits, and one that never flips "
			     "is not seen" },
	[SOURCE_MEMBERS] = { "members", NULL, "the kernel has no such functions",
			     "the last member of an array or chain is inferred, and a stuck "
			     "one's is unknown" },
	[SOURCE_POLLS] = { "polls", NULL, "the kernel has no such functions",
			   "poll and syncobj waits are not seen, and why a commit was held "
			   "back is inferred" },
	[SOURCE_ERRORS] = { "errors", NULL, "the kernel has no dma_fence events",
			    "a failed job counts as done" },
	[SOURCE_TIMEOUTS] = { "timeouts", NULL, "no GPU scheduler is loaded",
			      "a job that timed out is not told apart" },
};

static void describe_present(struct source_list *list, const struct fence_model *model,
			     enum fence_source source, const char *provider)
{
	uint64_t events = fence_model_source_events(model, source);

	list->rows[source] = (struct source_status){
		.source = sources[source].name,
		.state = source_state_name(events ? SOURCE_FLOWING : SOURCE_SILENT),
		.provider = provider,
		.events = events,
	};
}

static void describe_missing(struct source_list *list, enum fence_source source, const char *cause,
			     const char *remedy)
{
	snprintf(list->reasons[source], sizeof(list->reasons[source]), "%s, so %s", cause,
		 sources[source].without);
	list->rows[source] = (struct source_status){
		.source = sources[source].name,
		.state = source_state_name(SOURCE_MISSING),
		.reason = list->reasons[source],
		.remedy = remedy,
		.events = UNKNOWN,
	};
}

static const char *event_provider(const struct live *live, enum fence_source source)
{
	return source == SOURCE_JOBS ? live->jobs_provider : sources[source].events;
}

static void describe_live(const struct live *live, struct source_list *list,
			  enum fence_source source)
{
	const char *fault = hooks_fault(live->hooks, source);

	if (live->sources >> source & 1)
		describe_present(list, live->model, source,
				 hooks_provider(live->hooks, source) ?:
								       event_provider(live, source));
	else if (fault)
		describe_missing(list, source, fault, OPENER_REMEDY);
	else if (hooks_busy(live->hooks))
		describe_missing(list, source, "the BPF programs are being attached", NULL);
	else if (!live->settings->bpf && source >= SOURCE_COMMITS)
		describe_missing(list, source, "BPF is off", BPF_OFF_REMEDY);
	else if (!live->has_btf && source >= SOURCE_COMMITS)
		describe_missing(list, source, "the kernel has no BTF", NO_BTF_REMEDY);
	else
		describe_missing(list, source, sources[source].absent, NULL);
}

static const char *first_fault(const struct live *live)
{
	const char *fault = NULL;

	for (enum fence_source source = 0; source < SOURCE_COUNT && !fault; source++)
		fault = hooks_fault(live->hooks, source);
	return fault;
}

void sources_describe_live(const struct live *live, struct status *status, struct source_list *list)
{
	bool sees = live->sources >> SOURCE_FENCES & 1;

	*status = (struct status){ .starting = hooks_busy(live->hooks) };
	if (!live->source) {
		status_set(status, STATE_OFF, "Set enabled = yes in [fence].",
			   "it is switched off");
		return;
	}
	status->starting |=
		live->selecting || trace_source_starting(live->source) || !live_has_looked(live);
	if (!live->tracing) {
		status_set(status, STATE_UNAVAILABLE, trace_source_remedy(live->source), "%s",
			   trace_source_reason(live->source));
		return;
	}
	if (trace_source_repairing(live->source))
		status_set(
			status, STATE_DEGRADED, NULL,
			"another tool changed its tracefs instance, which is being set up again");
	else if (!sees)
		status_set(status, STATE_NOT_APPLICABLE, NULL, "%s", sources[SOURCE_FENCES].absent);
	else if (first_fault(live))
		status_set(status, STATE_DEGRADED, OPENER_REMEDY, "%s, so some causes are inferred",
			   first_fault(live));
	else
		status_set_running(status);
	if (sees)
		TEXT_SET(status->provider,
			 hooks_sources(live->hooks) ? "tracefs and BPF" : "tracefs");
	for (enum fence_source source = 0; source < SOURCE_COUNT; source++)
		describe_live(live, list, source);
	status->sources = (struct field_list){ list->rows, SOURCE_COUNT };
}

void sources_describe_capture(const struct fence_model *model, struct status *status,
			      struct source_list *list)
{
	bool exact = fence_model_sees(model, SOURCE_EXACT_FLIPS);

	*status = (struct status){};
	if (fence_model_is_empty(model)) {
		status_set(status, STATE_NOT_APPLICABLE, NULL,
			   "the capture has no fence, job or display events");
		return;
	}
	status_set_running(status);
	TEXT_SET(status->provider, "the capture's events");
	for (enum fence_source source = 0; source < SOURCE_COUNT; source++) {
		bool by_bpf = !sources[source].events || (exact && source >= SOURCE_FLIPS);

		if (fence_model_sees(model, source))
			describe_present(list, model, source,
					 by_bpf ? "BPF" : sources[source].events);
		else
			describe_missing(list, source, "not in the capture", NULL);
	}
	status->sources = (struct field_list){ list->rows, SOURCE_COUNT };
}
