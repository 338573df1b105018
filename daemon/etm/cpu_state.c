#include "etm/cpu_state.h"

#include <string.h>

void lane_resume(struct lane *lane, const struct perf_record *record)
{
	if (lane->resumed)
		return;
	lane->resumed = true;
	lane->since_ns = record->time_ns;
	lane->since_tid = record->tid;
}

/* The chain repeats the IP, and has markers between the kernel's part and the user's. */
static void copy_callchain(struct pause *pause, const struct perf_record *sample)
{
	bool first = true;

	pause->tid = sample->tid;
	pause->frames[0] = sample->ip;
	pause->depth = sample->callchain_count > 0;
	for (uint64_t i = 0; i < sample->callchain_count && pause->depth < CALLCHAIN_LIMIT; i++) {
		uint64_t frame;

		memcpy(&frame, sample->callchain + i * sizeof(frame), sizeof(frame));
		if (frame >= (uint64_t)PERF_CONTEXT_MAX)
			continue;
		if (frame && (!first || frame != sample->ip))
			pause->frames[pause->depth++] = frame;
		first = false;
	}
}

void lane_pause(struct lane *lane, const struct perf_record *sample)
{
	bool alone = lane->switched_ns < lane->since_ns && lane->since_tid == sample->tid;

	if (!lane->resumed)
		return;
	lane->resumed = false;
	lane->traced_ns += sample->time_ns - lane->since_ns;
	if (lane->pause_count < LANE_PAUSE_LIMIT) {
		lane->strobes[lane->pause_count] =
			(struct strobe){ { lane->since_ns, sample->time_ns },
					 alone ? sample->tid : NO_THREAD };
		copy_callchain(&lane->pauses[lane->pause_count], sample);
	}
	lane->pause_count++;
}

void lane_hold(struct lane *lane, const struct perf_record *aux)
{
	for (size_t i = 0; i < ARRAY_SIZE(lane->held_body); i++)
		lane->held_body[i] = perf_record_u64(aux, i);
	lane->held = *aux;
	lane->held.body = (const uint8_t *)lane->held_body;
	lane->held.size = sizeof(lane->held_body);
	lane->holding = true;
}
