/* Splits an AUX record into windows, pairs them with pauses and has each decoded. */
#include <errno.h>
#include <string.h>

#include "etm/reading.h"
#include "etm/split_windows.h"

/* Raw trace carries no ID, but the library wants one. */
#define RAW_TRACE_ID 0x10

static void pass_on(struct reading *reading, struct etm_window *window)
{
	const struct traced_thread *thread = address_spaces_thread(reading->spaces, window->tid);

	if (thread && !thread->name[0])
		thread = address_spaces_thread(reading->spaces, thread->pid);
	window->process = thread ? thread->name : NULL;
	if (!reading->error && !reading->reader->take(reading->reader->owner, window))
		reading->error = -ECANCELED;
}

void decode_aux_empty(struct reading *reading, uint32_t cpu, struct interval when)
{
	pass_on(reading, &(struct etm_window){ RESULT_EMPTY, when, false, cpu, NO_THREAD });
}

/* The IDs in AUXTRACE_INFO are made up if the kernel has announced its own. */
static uint32_t trace_id_of(const struct reading *reading, uint32_t cpu)
{
	if (reading->hardware_ids)
		return reading->cpu_states[cpu] ? reading->cpu_states[cpu]->trace_id : 0;
	return reading->facts->units[cpu].trace_id;
}

/* The units whose trace can be in a formatted record of @cpu: all that share its sink. */
static size_t list_units(const struct reading *reading, uint32_t cpu, struct trace_unit *units)
{
	bool taken[TRACE_ID_LIMIT] = { [0] = true };
	size_t count = 0;

	for (uint32_t other = 0; other < reading->facts->cpu_count; other++) {
		uint32_t id = trace_id_of(reading, other);

		if (id >= TRACE_ID_LIMIT || taken[id] || !reading->facts->units[other].idr1 ||
		    (reading->hardware_ids &&
		     reading->cpu_states[other]->sink != reading->cpu_states[cpu]->sink))
			continue;
		taken[id] = true;
		units[count] = reading->facts->units[other];
		units[count++].trace_id = id;
	}
	return count;
}

static bool lacks_code(const struct findings *findings)
{
	const struct miss *misses = findings->misses.items;

	for (size_t i = 0; i < findings->misses.count; i++)
		if (misses[i].reason != MISS_OUT_OF_SCOPE)
			return true;
	return false;
}

static enum window_result judge(const struct findings *findings)
{
	if (findings->counts.instructions)
		return findings->stack ? RESULT_JOINED : RESULT_DECODED;
	if (findings->counts.mismatches)
		return RESULT_WRONG_CODE;
	if (findings->counts.corruptions)
		return RESULT_CORRUPT;
	return lacks_code(findings) ? RESULT_NO_CODE : RESULT_EMPTY;
}

static void decode(struct reading *reading, struct decoder_job *job, struct etm_window *window)
{
	int result = decoder_link_run(reading->link, job, &window->findings);

	window->when = job->when;
	window->bytes = job->job.size;
	window->tid = result ? job->job.tid : window->findings.counts.tid;
	if (!result) {
		window->result = judge(&window->findings);
	} else if (result == -EPIPE || result == -ETIMEDOUT) {
		window->result = result == -EPIPE ? RESULT_DECODER_DIED : RESULT_DECODER_HUNG;
	} else {
		snprintf(reading->reader->error, sizeof(reading->reader->error),
			 "hyptraced-decoder does not start (%s); check that it is installed, and "
			 "see its log",
			 strerror(-result));
		reading->error = result;
	}
	pass_on(reading, window);
}

static struct perf_section next_window(const struct reading *reading, struct perf_section *rest,
				       bool formatted)
{
	struct perf_section window = { rest->offset,
				       formatted ? rest->size :
						   split_first_window(reading->fd, *rest) };

	rest->offset += window.size;
	rest->size -= window.size;
	return window;
}

static size_t count_windows(const struct reading *reading, struct perf_section rest, bool formatted)
{
	size_t count = 0;

	for (; rest.size; count++)
		next_window(reading, &rest, formatted);
	return count;
}

/*
 * With a window for each pause, they pair by order. Else a window is offered
 * every pause, and the decoder joins it only if those that fit it are all alike.
 */
static void pair(const struct cpu_state *state, size_t index, size_t count, struct decoder_job *job,
		 struct etm_window *window)
{
	bool in_order = count == state->pause_count + state->resumed;

	if (in_order && index < MIN(state->pause_count, CPU_STATE_PAUSE_LIMIT)) {
		job->pauses = (struct field_list){ &state->pauses[index], 1 };
		job->when = state->strobes[index].when;
		job->job.tid = state->strobes[index].tid;
		window->timed = true;
	} else if (!in_order && state->pause_count <= JOB_PAUSE_LIMIT) {
		job->pauses = (struct field_list){ state->pauses, state->pause_count };
	}
}

static void decode_windows(struct reading *reading, uint32_t cpu, struct perf_section rest,
			   const struct decoder_job *whole)
{
	const struct cpu_state *state = reading->cpu_states[cpu];
	size_t count = count_windows(reading, rest, whole->job.formatted);

	for (size_t i = 0; rest.size && !reading->error; i++) {
		struct perf_section bytes = next_window(reading, &rest, whole->job.formatted);
		struct etm_window window = { .cpu = cpu };
		struct decoder_job job = *whole;

		window.timed = count == 1 && state->enabled && !reading->facts->strobed;
		job.job.offset = bytes.offset;
		job.job.size = bytes.size;
		pair(state, i, count, &job, &window);
		decode(reading, &job, &window);
	}
	for (; count < state->pause_count; count++)
		decode_aux_empty(reading, cpu, whole->when);
}

static uint32_t only_thread(const struct reading *reading, const struct cpu_state *state)
{
	bool alone = reading->facts->switches && !reading->facts->strobed &&
		     state->switched_ns < state->published_ns;

	return reading->facts->per_thread || alone ? state->held.tid : NO_THREAD;
}

static void decode_record(struct reading *reading, uint32_t cpu, struct perf_section trace)
{
	const struct cpu_state *state = reading->cpu_states[cpu];
	struct trace_unit units[TRACE_ID_LIMIT] = { reading->facts->units[cpu] };
	struct decoder_job job = { .job = { .tid = only_thread(reading, state),
					    .trace_id = RAW_TRACE_ID },
				   .when = { state->published_ns, state->held.time_ns },
				   .units = { units, 1 } };

	units[0].trace_id = RAW_TRACE_ID;
	if (!(perf_record_u64(&state->held, 2) & AUX_FLAG_RAW)) {
		job.job.formatted = true;
		job.job.trace_id = trace_id_of(reading, cpu);
		job.units.count = list_units(reading, cpu, units);
	}
	decode_windows(reading, cpu, trace, &job);
}

void decode_aux_held(struct reading *reading, uint32_t cpu)
{
	struct cpu_state *state = reading->cpu_states[cpu];
	struct etm_window lost = { .result = RESULT_NOT_SAVED,
				   .when = { state->published_ns, state->held.time_ns },
				   .cpu = cpu,
				   .tid = state->held.tid,
				   .bytes = perf_record_u64(&state->held, 1) };
	struct perf_section trace;

	if (!state->holding)
		return;
	if (perf_file_find_trace(reading->file, &state->held, &trace))
		decode_record(reading, cpu, trace);
	else
		pass_on(reading, &lost);

	if (state->resumed && state->held.time_ns > state->since_ns) {
		state->traced_ns += state->held.time_ns - state->since_ns;
		state->since_ns = state->held.time_ns;
	}
	state->published_ns = state->held.time_ns;
	state->pause_count = 0;
	state->holding = false;
}
