#include "programs/replay/perf_tracepoints.h"

#include <errno.h>

#include "common/text.h"
#include "core/log.h"
#include "core/memory.h"
#include "core/threads.h"
#include "formats/dat.h"
#include "programs/replay/raw_events.h"

#define TRACING_DATA_LIMIT_BYTES (64U << 20)

struct reader {
	struct raw_events raw;
	struct threads *threads;
	/* Why the file is refused, with the remedy. */
	const char *error;
	/* perf ends with each event's sum of what its LOST records told, and of the rest. */
	uint64_t lost, lost_in_all;
	bool damaged;
};

static void take_format(void *owner, const char *system, const char *text, size_t length)
{
	struct reader *reader = owner;

	if (!raw_events_add(&reader->raw, system, text, length))
		reader->error = RAW_FORMAT_TOO_LARGE "; give us `perf script --ns` of it";
}

static void read_formats(struct reader *reader, int fd, struct perf_section section)
{
	size_t size = MIN(section.size, TRACING_DATA_LIMIT_BYTES);
	CLEANUP(cleanup_free) char *data = memory_new(1, size + 1);
	ssize_t length = pread(fd, data, size, (off_t)section.offset);

	if (!dat_read_tracing_data((struct bytes){ data, MAX(length, 0) },
				   &(struct dat_listener){ reader, take_format }))
		reader->error =
			"the formats of its tracepoints are missing, as when perf is killed "
			"or the file is cut; copy or record it again";
}

static void take_sample(struct reader *reader, const struct perf_record *record)
{
	const struct raw_kind *kind = raw_events_find(&reader->raw, record->raw, record->raw_size);
	char comm[THREAD_NAME_BYTES] = "<idle>";
	struct trace_event event = {
		.time_ns = record->time_ns, .resolution_ns = 1, .cpu = record->cpu, .comm = comm
	};
	uint32_t tid;

	if (!record->time_ns || record->cpu == PERF_NONE)
		reader->error = "its samples have no time or no CPU; record with -T --sample-cpu";
	if (record->cpu >= CPU_LIMIT || record->time_ns > INT64_MAX) {
		reader->damaged = true;
		return;
	}
	dispatch_see(reader->raw.dispatch, record->cpu, record->time_ns);
	if (!kind)
		return;
	tid = record_pid(record->raw);
	/* The sample's own ids are of perf's pid namespace, and are -1 as a thread ends. */
	event.tgid = record->tid == tid ? record->pid : 0;
	if (tid)
		TEXT_SET(comm, threads_peek(reader->threads, tid)->name);
	reader->damaged |=
		!raw_events_feed(&reader->raw, kind, record->raw, record->raw_size, &event);
}

/* COMM begins with pid and tid; FORK with pid, parent's pid, tid and parent's tid. */
static void take_task(struct reader *reader, const struct perf_record *record)
{
	bool forked = record->type == PERF_RECORD_FORK;
	char name[THREAD_NAME_BYTES];

	TEXT_SET(name, forked ? threads_peek(reader->threads, perf_record_u32(record, 3))->name :
				perf_record_text(record, 2 * sizeof(uint32_t)));
	threads_note(reader->threads, perf_record_u32(record, forked ? 2 : 1),
		     perf_record_u32(record, 0), name);
}

static void take_record(struct reader *reader, const struct perf_record *record)
{
	if (record->type == PERF_RECORD_SAMPLE && record->raw) {
		take_sample(reader, record);
	} else if (record->type == PERF_RECORD_COMM || record->type == PERF_RECORD_FORK) {
		take_task(reader, record);
	} else if (record->type == PERF_RECORD_LOST) {
		reader->lost += perf_record_u64(record, 1);
		dispatch_lose(reader->raw.dispatch, record->cpu < CPU_LIMIT ? record->cpu : 0,
			      perf_record_u64(record, 1));
	} else if (record->type == PERF_RECORD_LOST_SAMPLES) {
		reader->lost_in_all += perf_record_u64(record, 0);
	}
}

static void finish(struct reader *reader, struct replay *replay, const struct perf_facts *facts)
{
	if (reader->lost_in_all > reader->lost)
		dispatch_lose(reader->raw.dispatch, 0, reader->lost_in_all - reader->lost);
	/* perf's rings drop the newest, and say so; only --overwrite would lose a start unmarked.
	 */
	dispatch_finish(reader->raw.dispatch, !facts->overwritten);
	if (reader->damaged || facts->cut || facts->malformed_records) {
		replay->whole_from_ns = replay->hub->now_ns;
		replay_warn_of_damage(replay);
	}
}

int replay_perf_tracepoints(struct replay *replay, struct perf_file *file, int fd)
{
	CLEANUP(cleanup_free) struct reader *reader = memory_new(1, sizeof(*reader));
	const struct perf_facts *facts = perf_file_facts(file);
	struct perf_record record;

	reader->raw.dispatch = dispatch_new(replay);
	reader->threads = replay->hub->environment.threads;
	read_formats(reader, fd, facts->tracing_data);
	if (facts->tracepoints_thinned)
		reader->error = "it has only a sample of its tracepoints' hits; record with -c 1, "
				"and without -F";
	while (!reader->error && perf_file_next(file, &record))
		take_record(reader, &record);
	if (reader->error)
		log_error("%s is a perf.data, but %s", replay->hub->capture, reader->error);
	else
		finish(reader, replay, facts);
	raw_events_release(&reader->raw);
	dispatch_free(reader->raw.dispatch);
	return reader->error ? -EBADMSG : 0;
}
