/* Replays a trace.dat: every CPU of every instance, merged by time. */
#include <errno.h>

#include "common/text.h"
#include "core/log.h"
#include "core/memory.h"
#include "core/table.h"
#include "formats/dat.h"
#include "kernel/heap.h"
#include "programs/replay/progress.h"
#include "programs/replay/raw_events.h"

#define TASK_LIMIT 65536
#define PROGRESS_RECORDS 4096

struct task {
	uint32_t pid;
	char comm[20];
};

struct reader {
	struct dispatch *dispatch;
	struct dat dat;
	struct table *tasks;
	const struct task *last_task;
	struct raw_events raw;
	uint64_t records;
	bool repeated;
};

static void take_format(void *owner, const char *system, const char *text, size_t length)
{
	struct reader *reader = owner;

	if (!raw_events_add(&reader->raw, system, text, length))
		dat_refuse(&reader->dat, RAW_FORMAT_TOO_LARGE "; give us `trace-cmd report` of it");
}

static void take_task(void *owner, uint32_t pid, const char *comm, size_t length)
{
	struct reader *reader = owner;
	struct task *task = table_get(reader->tasks, &pid, NULL);

	text_copy(task->comm, sizeof(task->comm), comm, length);
	if (!strcmp(task->comm, "<...>"))
		task->comm[0] = '\0';
}

static const char *comm_of(struct reader *reader, uint32_t pid)
{
	if (!reader->last_task || reader->last_task->pid != pid)
		reader->last_task = table_find(reader->tasks, &pid);
	return reader->last_task ? reader->last_task->comm : "";
}

static void feed(struct reader *reader, const struct raw_kind *wanted,
		 const struct dat_stream *stream, uint64_t time_ns)
{
	struct trace_event event;

	event.time_ns = time_ns;
	event.resolution_ns = 1;
	event.cpu = stream->cpu;
	event.tgid = 0;
	event.comm = comm_of(reader, record_pid(stream->cursor.record));
	if (!raw_events_feed(&reader->raw, wanted, stream->cursor.record,
			     stream->cursor.record_bytes, &event))
		reader->dat.damaged = true;
}

static void pass_on_loss(struct reader *reader, struct dat_stream *stream)
{
	if (stream->cursor.lost)
		dispatch_lose(reader->dispatch, stream->cpu, stream->cursor.lost);
	stream->cursor.lost = 0;
}

static void take_record(struct reader *reader, struct dat_stream *stream, uint64_t time_ns)
{
	struct raw_kind *wanted;

	if (!(reader->records++ % PROGRESS_RECORDS))
		progress_set(ratio(reader->dat.read_bytes, reader->dat.file.left));
	pass_on_loss(reader, stream);
	dispatch_see(reader->dispatch, stream->cpu, time_ns);
	wanted = raw_events_find(&reader->raw, stream->cursor.record, stream->cursor.record_bytes);
	if (!wanted)
		return;
	if (!wanted->instance)
		wanted->instance = stream->instance + 1;
	if (wanted->instance == stream->instance + 1)
		feed(reader, wanted, stream, time_ns);
	else
		reader->repeated = true;
}

/* The other CPUs go on without this one, so say now that something is missing. */
static void end_stream(struct reader *reader, struct dat_stream *stream)
{
	if (!stream->cursor.lost || !reader->records)
		return;
	pass_on_loss(reader, stream);
	dispatch_tell_loss(reader->dispatch, stream->cpu, reader->dispatch->replay->hub->now_ns);
}

/* Returns the time of the stream's next record, or NEVER. */
static inline uint64_t advance(struct reader *reader, struct dat_stream *stream)
{
	while (dat_next(&reader->dat, stream)) {
		uint64_t time_ns = dat_time_ns(&reader->dat, stream);

		if (time_ns <= INT64_MAX)
			return time_ns;
		reader->dat.damaged = true;
	}
	end_stream(reader, stream);
	return NEVER;
}

static void merge_streams(struct reader *reader)
{
	CLEANUP(cleanup_free)
	struct heap_item *items = memory_new(reader->dat.stream_count + 1, sizeof(*items));
	struct heap heap = { items };

	for (size_t i = 0; i < reader->dat.stream_count; i++) {
		struct dat_stream *stream = &reader->dat.streams[i];
		uint64_t time_ns = advance(reader, stream);

		if (time_ns != NEVER)
			heap_push(&heap, (struct heap_item){ time_ns, i, stream });
	}
	while (heap.count) {
		take_record(reader, items[0].value, items[0].time_ns);
		items[0].time_ns = advance(reader, items[0].value);
		if (items[0].time_ns == NEVER)
			heap_pop(&heap);
		else
			heap_settle(&heap);
	}
}

static void finish(struct reader *reader)
{
	struct replay *replay = reader->dispatch->replay;
	const struct dat *dat = &reader->dat;
	bool cpu_missing = false;

	for (size_t i = 0; i < dat->stream_count; i++) {
		cpu_missing |= dat->streams[i].cursor.lost != 0;
		pass_on_loss(reader, &dat->streams[i]);
	}
	/* "overrun: 0" alone proves nothing: files that wrapped say it too. */
	dispatch_finish(reader->dispatch, !dat->damaged && !dat->events_missed &&
						  dat->events_read == reader->records);
	if (cpu_missing)
		replay->whole_from_ns = replay->hub->now_ns;
	if (dat->damaged)
		replay_warn_of_damage(replay);
	if (reader->repeated)
		log_warning("%s has the same event in several instances; only the first is used",
			    replay->hub->capture);
}

static void reader_free(struct reader *reader)
{
	raw_events_release(&reader->raw);
	dat_close(&reader->dat);
	table_free(reader->tasks);
	dispatch_free(reader->dispatch);
	free(reader);
}

static int read_dat(struct replay *replay)
{
	int fd = capture_seekable(replay->capture);
	struct reader *reader;
	int result;

	if (fd < 0)
		return replay_refuse_unpacking(replay, fd);
	reader = memory_new(1, sizeof(*reader));
	reader->raw.dispatch = reader->dispatch = dispatch_new(replay);
	reader->tasks = table_new(TASK_LIMIT, sizeof(uint32_t), sizeof(struct task));
	take_task(reader, 0, "<idle>", strlen("<idle>"));

	if (!dat_open(&reader->dat, fd, &(struct dat_listener){ reader, take_format, take_task }))
		merge_streams(reader);
	result = reader->dat.error ? -EBADMSG : 0;
	if (result)
		log_error("%s is a trace.dat, but %s", replay->hub->capture, reader->dat.error);
	else
		finish(reader);
	reader_free(reader);
	return result;
}

const struct replay_format replay_trace_dat = { "a trace.dat", dat_matches, read_dat };
