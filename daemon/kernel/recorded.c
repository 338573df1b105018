#include "kernel/recorded.h"

#include "common/clock.h"
#include "core/log.h"

/* The recording may begin later than the failure, so it is told of it then too. */
static void tell_of_failure(void *self)
{
	const struct recorded *recorded = self;

	if (!trace_source_failed(recorded->source))
		return;
	log_warning("the events of %s are not recorded: %s", recorded->collector,
		    trace_source_reason(recorded->source));
	trace_tap_gap(recorded->environment, recorded->collector, 0, UNKNOWN, clock_now_ns());
}

bool recorded_follow(struct recorded *recorded, bool wanted, uint64_t now_ns)
{
	const struct trace_source_config config = { recorded->collector, recorded->shapes,
						    .owner = recorded, .settled = tell_of_failure };

	if (!wanted || !recorded->environment->tap) {
		trace_source_free(TAKE_PTR(recorded->source));
	} else if (recorded->source) {
		tell_of_failure(recorded);
	} else {
		recorded->source = trace_source_new(recorded->environment, &config);
		trace_source_start(recorded->source);
	}
	return recorded->source;
}

void recorded_changed(struct recorded *recorded, const struct machine_change *change)
{
	if (recorded->source)
		trace_source_changed(recorded->source, change);
}

bool recorded_is_starting(const struct recorded *recorded)
{
	return recorded->source && trace_source_starting(recorded->source);
}

uint64_t recorded_drain(struct recorded *recorded, uint64_t now_ns)
{
	return recorded->source ? trace_source_drain(recorded->source, now_ns).next_ns : NEVER;
}
