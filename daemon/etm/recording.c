#include "etm/recording.h"

#include <string.h>

#include "core/memory.h"
#include "etm/reading.h"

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

static void on_mapping(struct reading *reading, const struct perf_record *record)
{
	struct code_mapping mapping;
	bool kernel;

	if (!perf_record_mapping(record, &mapping))
		return;
	kernel = strncmp(mapping.path, KERNEL_IMAGE, strlen(KERNEL_IMAGE)) == 0;
	if (!mapping.build_id.size)
		mapping.build_id =
			perf_file_build_id(reading->file, kernel ? KERNEL_IMAGE : mapping.path);
	if ((record->misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL)
		mapping.pid = PERF_NONE;
	address_spaces_map(reading->spaces, &mapping, record->time_ns);
}

static void on_name(struct reading *reading, const struct perf_record *record)
{
	uint32_t pid = perf_record_u32(record, 0);

	address_spaces_name(reading->spaces, pid, perf_record_u32(record, 1),
			    perf_record_text(record, 8));
	if (record->misc & PERF_RECORD_MISC_COMM_EXEC)
		address_spaces_exec(reading->spaces, pid, record->time_ns);
}

static void on_fork(struct reading *reading, const struct perf_record *record)
{
	uint32_t pid = perf_record_u32(record, 0);

	/* perf marks the forks that it makes up for running processes, which inherit nothing. */
	address_spaces_fork(reading->spaces, pid, perf_record_u32(record, 2),
			    record->misc & PERF_RECORD_MISC_FORK_EXEC ? pid :
									perf_record_u32(record, 1));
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
	[PERF_RECORD_MMAP] = on_mapping,
	[PERF_RECORD_MMAP2] = on_mapping,
	[PERF_RECORD_COMM] = on_name,
	[PERF_RECORD_FORK] = on_fork,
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
		if (record.time_ns)
			address_spaces_add_thread(reading->spaces, record.pid, record.tid);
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

int recording_read(struct recording_reader *reader, int fd)
{
	struct reading reading = { reader, fd };
	int result = perf_file_open(fd, &reading.file, reader->error, sizeof(reader->error));

	if (result)
		return result;
	reading.facts = perf_file_facts(reading.file);
	reading.spaces = address_spaces_new();
	reading.link = decoder_link_new(&reader->decoder, fd, reading.spaces);

	read_records(&reading);
	finish(&reading);

	decoder_link_free(reading.link);
	address_spaces_free(reading.spaces);
	perf_file_free(reading.file);
	return reading.error;
}
