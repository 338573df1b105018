#include "etm/cpu_state.h"

#include <string.h>

void cpu_state_resume(struct cpu_state *cpu_state, const struct perf_record *record)
{
	if (cpu_state->resumed)
		return;
	cpu_state->resumed = true;
	cpu_state->since_ns = record->time_ns;
	cpu_state->since_tid = record->tid;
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

void cpu_state_pause(struct cpu_state *cpu_state, const struct perf_record *sample)
{
	bool alone =
		cpu_state->switched_ns < cpu_state->since_ns && cpu_state->since_tid == sample->tid;

	if (!cpu_state->resumed)
		return;
	cpu_state->resumed = false;
	cpu_state->traced_ns += sample->time_ns - cpu_state->since_ns;
	if (cpu_state->pause_count < CPU_STATE_PAUSE_LIMIT) {
		cpu_state->strobes[cpu_state->pause_count] =
			(struct strobe){ { cpu_state->since_ns, sample->time_ns },
					 alone ? sample->tid : NO_THREAD };
		copy_callchain(&cpu_state->pauses[cpu_state->pause_count], sample);
	}
	cpu_state->pause_count++;
}

void cpu_state_hold(struct cpu_state *cpu_state, const struct perf_record *aux)
{
	for (size_t i = 0; i < ARRAY_SIZE(cpu_state->held_body); i++)
		cpu_state->held_body[i] = perf_record_u64(aux, i);
	cpu_state->held = *aux;
	cpu_state->held.body = (const uint8_t *)cpu_state->held_body;
	cpu_state->held.size = sizeof(cpu_state->held_body);
	cpu_state->holding = true;
}
