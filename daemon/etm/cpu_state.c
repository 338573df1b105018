#include "etm/cpu_state.h"

#include <string.h>

void cpu_state_resume(struct cpu_state *state, const struct perf_record *record)
{
	if (state->resumed)
		return;
	state->resumed = true;
	state->since_ns = record->time_ns;
	state->since_tid = record->tid;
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

void cpu_state_pause(struct cpu_state *state, const struct perf_record *sample)
{
	bool alone = state->switched_ns < state->since_ns && state->since_tid == sample->tid;

	if (!state->resumed)
		return;
	state->resumed = false;
	state->traced_ns += sample->time_ns - state->since_ns;
	if (state->pause_count < CPU_STATE_PAUSE_LIMIT) {
		state->strobes[state->pause_count] =
			(struct strobe){ { state->since_ns, sample->time_ns },
					 alone ? sample->tid : NO_THREAD };
		copy_callchain(&state->pauses[state->pause_count], sample);
	}
	state->pause_count++;
}

void cpu_state_hold(struct cpu_state *state, const struct perf_record *aux)
{
	for (size_t i = 0; i < ARRAY_SIZE(state->held_body); i++)
		state->held_body[i] = perf_record_u64(aux, i);
	state->held = *aux;
	state->held.body = (const uint8_t *)state->held_body;
	state->held.size = sizeof(state->held_body);
	state->holding = true;
}
