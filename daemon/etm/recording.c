#include "etm/recording.h"

#include <string.h>

#include "core/memory.h"
#include "etm/reading.h"
#include "etm/tracking.h"

/* A recording without CPU numbers is taken for the first CPU's. */
static uint32_t cpu_of(const struct perf_record *record)
{
	return record->cpu < CPU_LIMIT ? record->cpu : 0;
}

static struct cpu_state *cpu_state_of(struct reading *reading, const struct perf_record *record)
{
	struct cpu_state **state = &reading->cpu_states[cpu_of(record)];

	if (!*state)
		*state = memory_reserve(sizeof(**state));
	return *state;
}

static void on_switch(struct reading *reading, const struct perf_record *record)
{
	cpu_state_of(reading, record)->switched_ns = record->time_ns;
}

static void on_hardware_id(struct reading *reading, const struct perf_record *record)
{
	struct cpu_state *state = cpu_state_of(reading, record);
	uint64_t id = perf_record_u64(record, 0);

	state->trace_id = id & 0xff;
	state->sink = id >> 8;
	reading->hardware_ids = true;
}

/* What was traced and never published was empty. */
static void close_cpu_state(struct reading *reading, uint32_t cpu)
{
	struct cpu_state *state = reading->cpu_states[cpu];

	decode_aux_held(reading, cpu);
	for (size_t i = 0; i < state->pause_count; i++)
		decode_aux_empty(reading, cpu,
				 state->strobes[MIN(i, CPU_STATE_PAUSE_LIMIT - 1)].when);
	if (!reading->facts->strobed && state->enabled && state->held.time_ns < state->since_ns)
		decode_aux_empty(reading, cpu,
				 (struct interval){ state->since_ns, state->since_ns });
	state->pause_count = 0;
}

/* The kernel writes one each time the event goes onto a CPU. A pause outlasts that. */
static void on_start(struct reading *reading, const struct perf_record *record)
{
	struct cpu_state *state = cpu_state_of(reading, record);

	close_cpu_state(reading, cpu_of(record));
	state->enabled = true;
	state->resumed |= !reading->facts->strobed;
	state->since_ns = state->published_ns = record->time_ns;
	state->since_tid = record->tid;
}

static void on_sample(struct reading *reading, const struct perf_record *record)
{
	struct cpu_state *state = cpu_state_of(reading, record);

	if (record->aux_action & AUX_PAUSE)
		cpu_state_pause(state, record);
	decode_aux_held(reading, cpu_of(record));
	if (record->aux_action & AUX_RESUME)
		cpu_state_resume(state, record);
}

static void on_aux(struct reading *reading, const struct perf_record *record)
{
	struct recording_summary *summary = &reading->reader->summary;
	uint64_t size = perf_record_u64(record, 1), flags = perf_record_u64(record, 2);
	struct cpu_state *state = cpu_state_of(reading, record);

	/* A busy sink shows only as an empty record that is truncated. */
	if (flags & PERF_AUX_FLAG_TRUNCATED)
		++*(size ? &summary->truncations : &summary->refusals);
	summary->collisions += !!(flags & PERF_AUX_FLAG_COLLISION);
	if (!size)
		return;
	decode_aux_held(reading, cpu_of(record));
	cpu_state_hold(state, record);
	/* A shared sink publishes a window just before the sample of its pause. */
	if (!reading->facts->strobed || flags & AUX_FLAG_RAW)
		decode_aux_held(reading, cpu_of(record));
}

static void on_lost(struct reading *reading, const struct perf_record *record)
{
	reading->reader->summary.lost_records += (uint32_t)perf_record_u64(record, 1);
}

static void on_throttle(struct reading *reading, const struct perf_record *record)
{
	reading->reader->summary.throttles++;
}

static void (*const handlers[])(struct reading *, const struct perf_record *) = {
	[PERF_RECORD_SWITCH] = on_switch,
	[PERF_RECORD_SWITCH_CPU_WIDE] = on_switch,
	[PERF_RECORD_ITRACE_START] = on_start,
	[PERF_RECORD_SAMPLE] = on_sample,
	[PERF_RECORD_AUX] = on_aux,
	[PERF_RECORD_LOST] = on_lost,
	[PERF_RECORD_THROTTLE] = on_throttle,
	[RECORD_HW_ID] = on_hardware_id,
};

static void read_records(struct reading *reading)
{
	struct interval *when = &reading->reader->summary.when;
	struct perf_record record;

	while (!reading->error && perf_file_next(reading->file, &record)) {
		when->from_ns = when->from_ns ?: record.time_ns;
		when->to_ns = record.time_ns;
		tracking_add(reading->spaces, reading->file, &record);
		if (record.type < ARRAY_SIZE(handlers) && handlers[record.type])
			handlers[record.type](reading, &record);
	}
}

static void finish(struct reading *reading)
{
	struct recording_summary *summary = &reading->reader->summary;

	for (uint32_t cpu = 0; cpu < CPU_LIMIT; cpu++) {
		summary->cpus += reading->facts->units[cpu].idr1 != 0;
		if (!reading->cpu_states[cpu])
			continue;
		close_cpu_state(reading, cpu);
		summary->traced_ns += reading->cpu_states[cpu]->traced_ns;
	}
	for (uint32_t cpu = 0; cpu < CPU_LIMIT; cpu++)
		memory_release(reading->cpu_states[cpu], sizeof(struct cpu_state));
	summary->malformed_records = reading->facts->malformed_records;
	summary->cut = reading->facts->cut;
}

int recording_read_file(struct recording_reader *reader, struct perf_file *file, int fd)
{
	struct reading reading = { reader, fd, file, perf_file_facts(file), address_spaces_new() };

	reading.link = decoder_link_new(&reader->decoder, fd, reading.spaces);
	read_records(&reading);
	finish(&reading);
	decoder_link_free(reading.link);
	address_spaces_free(reading.spaces);
	return reading.error;
}

int recording_read(struct recording_reader *reader, int fd)
{
	struct perf_file *file;
	int result = perf_file_open(fd, &file, reader->error, sizeof(reader->error));

	if (result)
		return result;
	result = recording_read_file(reader, file, fd);
	perf_file_free(file);
	return result;
}
