#include "kernel/recorded.h"

#include "core/log.h"

bool recorded_follow(struct recorded *recorded, bool wanted, uint64_t now_ns)
{
	const struct environment *environment = recorded->environment;
	const struct trace_source_config config = { recorded->collector, recorded->shapes };

	if (!wanted || !environment->tap)
		trace_source_free(TAKE_PTR(recorded->source));
	if (!wanted || !environment->tap || recorded->source)
		return false;
	recorded->source = trace_source_new(environment, &config);
	if (trace_source_start(recorded->source) < 0) {
		log_warning("the events of %s are not recorded: %s", recorded->collector,
			    trace_source_reason(recorded->source));
		trace_tap_gap(environment, recorded->collector, 0, UNKNOWN, now_ns);
	}
	environment_wake(environment, recorded->collector, 0);
	return true;
}

void recorded_refresh(struct recorded *recorded)
{
	if (recorded->source)
		trace_source_refresh(recorded->source);
}

uint64_t recorded_drain(struct recorded *recorded, uint64_t now_ns)
{
	return recorded->source ? trace_source_drain(recorded->source, now_ns).next_ns : NEVER;
}
