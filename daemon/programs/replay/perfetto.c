/*
 * Replays the ftrace events of a Perfetto trace. They come in bundles of one
 * CPU, seconds out of order, so they are listed and sorted first.
 */
#include <errno.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "common/text.h"
#include "core/log.h"
#include "core/memory.h"
#include "core/table.h"
#include "formats/unpack.h"
#include "hyp/collector.h"
#include "programs/replay/dispatch.h"
#include "programs/replay/perfetto_events.h"
#include "programs/replay/progress.h"

/* For the events that we use, with 24 bytes more for each. */
#define KEPT_LIMIT_BYTES (1U << 30)
#define FIRST_ROOM_BYTES (64U << 10)
#define TASK_LIMIT 65536

enum { TRACE_PACKET = 1 };
enum { PACKET_BUNDLE = 1, PACKET_PROCESSES = 2, PACKET_DEFLATED = 50, PACKET_ZSTD = 133 };
enum { BUNDLE_CPU = 1, BUNDLE_EVENT, BUNDLE_LOST };
enum { TREE_PROCESS = 1, TREE_THREAD };
enum { PROCESS_PID = 1, PROCESS_COMMAND = 3 };
enum { THREAD_TID = 1, THREAD_NAME, THREAD_TGID };
enum { SCHED_SWITCH = 4, SWITCH_COMM = 1, SWITCH_PID };

struct entry {
	uint64_t time_ns;
	/* Of its copy in reader->copies. That also keeps equal times in order. */
	uint32_t offset;
	uint32_t size;
	uint16_t cpu;
	bool after_loss;
};

struct task {
	uint32_t tid;
	uint32_t tgid;
	char comm[16];
};

struct reader {
	struct dispatch *dispatch;
	void *hyp;
	struct table *tasks;
	struct entry *entries;
	size_t entries_bytes;
	size_t count;
	char *copies;
	size_t copies_bytes;
	size_t copied;
	struct unpacker unpacker;
	char *unpacked;
	bool lost[CPU_LIMIT];
	/* By CPU, for the kernel's ring and the hypervisor's. */
	bool seen[2][CPU_LIMIT];
	bool damaged;
	/* Why the trace is refused, with the remedy. */
	const char *error;
	struct event_strings strings;
};

static bool matches(const char *head, size_t length)
{
	struct bytes file = { head, length };
	struct wire_field packet, field;
	size_t whole = 0;

	/* A text that begins with a blank line has the same first byte. */
	while (whole < 4 && file.left && *file.at == '\n' && wire_next(&file, &packet)) {
		while (wire_next(&packet.bytes, &field))
			;
		if (packet.bytes.cut)
			return false;
		whole++;
	}
	if (*head != '\n' || (whole < 4 && file.left))
		return false;
	for (size_t i = 0; i < MIN(length, 256); i++)
		if ((unsigned char)head[i] < '\t')
			return true;
	return false;
}

static void note_task(struct reader *reader, uint32_t tid, uint32_t tgid, struct bytes name)
{
	struct task *task = table_get(reader->tasks, &tid, NULL);

	task->tgid = tgid ?: task->tgid;
	if (name.left)
		text_copy(task->comm, sizeof(task->comm), name.at, name.left);
}

static void take_processes(struct reader *reader, struct bytes tree)
{
	struct wire_field item;

	while (wire_next(&tree, &item)) {
		uint32_t id = wire_find(item.bytes, THREAD_TID).number;
		struct bytes command = wire_find(item.bytes, PROCESS_COMMAND).bytes;
		const char *slash = memrchr(command.at, '/', command.left);

		if (item.id == TREE_THREAD)
			note_task(reader, id, wire_find(item.bytes, THREAD_TGID).number,
				  wire_find(item.bytes, THREAD_NAME).bytes);
		else if (item.id == TREE_PROCESS)
			note_task(reader, id, id,
				  bytes_from(command, slash && *command.at == '/' ?
							      slash + 1 - command.at :
							      0));
	}
}

static void *grow(void *array, size_t *bytes, size_t needed)
{
	if (array && needed <= *bytes)
		return array;
	*bytes = MAX(needed, MIN(2 * *bytes + FIRST_ROOM_BYTES, KEPT_LIMIT_BYTES));
	return memory_must(realloc(array, *bytes));
}

static void keep(struct reader *reader, struct entry entry, struct bytes event)
{
	if (reader->copied + event.left + (reader->count + 1) * sizeof(entry) > KEPT_LIMIT_BYTES) {
		reader->error =
			"its events for us are past the limit of 1 GiB; record a shorter one";
		return;
	}
	reader->copies = grow(reader->copies, &reader->copies_bytes, reader->copied + event.left);
	reader->entries =
		grow(reader->entries, &reader->entries_bytes, (reader->count + 1) * sizeof(entry));
	entry.offset = reader->copied;
	entry.size = event.left;
	memcpy(reader->copies + reader->copied, event.at, event.left);
	reader->copied += event.left;
	reader->entries[reader->count++] = entry;
}

static void take_event(struct reader *reader, unsigned int cpu, struct bytes event, bool *lost)
{
	struct entry entry = { wire_find(event, FTRACE_TIMESTAMP).number, .cpu = cpu };
	struct wire_field payload = perfetto_payload(event);
	struct named_event named;
	struct hyp_event hyp;
	bool is_hyp = perfetto_hyp_event(&payload, &hyp);

	if (payload.id == SCHED_SWITCH)
		note_task(reader, wire_find(payload.bytes, SWITCH_PID).number, 0,
			  wire_find(payload.bytes, SWITCH_COMM).bytes);
	entry.after_loss = *lost;
	*lost = false;
	if (entry.time_ns > INT64_MAX) {
		reader->damaged = true;
		return;
	}
	/* Of the others, a CPU's first shows from when it is covered. */
	if (is_hyp || entry.after_loss || !reader->seen[is_hyp][cpu] ||
	    perfetto_name_event(&payload, &named))
		keep(reader, entry, event);
	reader->seen[is_hyp][cpu] = true;
}

static void take_bundle(struct reader *reader, struct bytes bundle)
{
	uint64_t cpu = wire_find(bundle, BUNDLE_CPU).number;
	struct wire_field field;

	if (cpu >= CPU_LIMIT) {
		reader->error = "it claims more CPUs than the limit of 4096; record it again";
		return;
	}
	reader->lost[cpu] |= wire_find(bundle, BUNDLE_LOST).number != 0;
	while (wire_next(&bundle, &field))
		if (field.id == BUNDLE_EVENT)
			take_event(reader, cpu, field.bytes, &reader->lost[cpu]);
	reader->damaged |= bundle.cut;
}

static void take_packets(struct reader *reader, struct bytes trace, bool is_unpacked);

static void take_packed(struct reader *reader, const struct wire_field *packed)
{
	ssize_t size = unpack_block(&reader->unpacker,
				    packed->id == PACKET_ZSTD ? PACKING_ZSTD : PACKING_ZLIB,
				    packed->bytes, reader->unpacked, UNPACK_BLOCK_LIMIT_BYTES);

	if (size == -ENOSPC)
		reader->error = UNPACK_TOO_LARGE;
	else if (size == -EFBIG)
		reader->error = UNPACK_BOMB;
	else if (size < 0)
		reader->damaged = true;
	else
		take_packets(reader, (struct bytes){ reader->unpacked, size }, true);
}

static void take_packet(struct reader *reader, struct bytes packet, bool is_unpacked)
{
	struct wire_field field;

	while (!reader->error && wire_next(&packet, &field)) {
		bool packed = field.id == PACKET_DEFLATED || field.id == PACKET_ZSTD;

		if (field.id == PACKET_BUNDLE)
			take_bundle(reader, field.bytes);
		else if (field.id == PACKET_PROCESSES)
			take_processes(reader, field.bytes);
		else if (packed && is_unpacked)
			reader->error = "its compressed packets hold compressed packets, and the "
					"limit is one level; record it uncompressed";
		else if (packed)
			take_packed(reader, &field);
	}
	reader->damaged |= packet.cut;
}

static void take_packets(struct reader *reader, struct bytes trace, bool is_unpacked)
{
	struct wire_field packet;

	while (!reader->error && wire_next(&trace, &packet))
		if (packet.id == TRACE_PACKET)
			take_packet(reader, packet.bytes, is_unpacked);
	reader->damaged |= trace.cut;
}

static void feed_hyp(struct reader *reader, const struct entry *entry, struct hyp_event *event)
{
	struct replay *replay = reader->dispatch->replay;

	if (entry->after_loss)
		hyp_feed_event(reader->hyp, &(struct hyp_event){ .type = HYP_LOST,
								 .cpu = entry->cpu,
								 .value = UNKNOWN });
	event->time_ns = entry->time_ns;
	event->cpu = entry->cpu;
	replay_advance(replay, hyp_feed_event(reader->hyp, event));
	replay->events++;
}

static void feed_kernel(struct reader *reader, const struct entry *entry, struct bytes bytes,
			const struct wire_field *payload)
{
	struct trace_event event = {
		.time_ns = entry->time_ns,
		.resolution_ns = 1,
		.cpu = entry->cpu,
		.pid = wire_find(bytes, FTRACE_PID).number,
		.in_interrupt = wire_find(bytes, FTRACE_FLAGS).number & EVENT_FLAGS_IN_INTERRUPT,
	};
	const struct task *task = table_find(reader->tasks, &event.pid);
	struct named_event named;

	event.comm = !event.pid ? "<idle>" : task ? task->comm : "";
	event.tgid = task ? task->tgid : 0;
	if (entry->after_loss)
		dispatch_lose(reader->dispatch, entry->cpu, UNKNOWN);
	dispatch_see(reader->dispatch, entry->cpu, entry->time_ns);
	if (!perfetto_name_event(payload, &named))
		return;
	for (size_t i = 0; i < reader->dispatch->count; i++)
		if (perfetto_fill_event(&named, reader->dispatch->listeners[i].shapes, &event,
					&reader->strings))
			dispatch_feed(reader->dispatch, &reader->dispatch->listeners[i], &event);
}

static int by_time(const void *left, const void *right)
{
	const struct entry *a = left, *b = right;

	if (a->time_ns != b->time_ns)
		return a->time_ns < b->time_ns ? -1 : 1;
	return (a->offset > b->offset) - (a->offset < b->offset);
}

static void feed_all(struct reader *reader)
{
	if (reader->count)
		qsort(reader->entries, reader->count, sizeof(*reader->entries), by_time);
	for (size_t i = 0; i < reader->count; i++) {
		const struct entry *entry = &reader->entries[i];
		struct bytes event = { reader->copies + entry->offset, entry->size };
		struct wire_field payload = perfetto_payload(event);
		struct hyp_event hyp;

		progress_set((double)i / (double)reader->count);
		if (perfetto_hyp_event(&payload, &hyp))
			feed_hyp(reader, entry, &hyp);
		else
			feed_kernel(reader, entry, event, &payload);
	}
}

static void finish(struct reader *reader)
{
	struct replay *replay = reader->dispatch->replay;

	/* A CPU's last bundle may tell of a loss, and hold no event to pin it on. */
	for (unsigned int cpu = 0; cpu < CPU_LIMIT; cpu++)
		if (reader->lost[cpu])
			dispatch_lose(reader->dispatch, cpu, UNKNOWN);
	dispatch_finish(reader->dispatch, false);
	if (!reader->damaged)
		return;
	/* A cut file may lack the last seconds of any CPU, so nothing in it can be called stuck. */
	replay->whole_from_ns = replay->hub->now_ns;
	replay_warn_of_damage(replay);
}

static int replay_bytes(struct replay *replay, struct bytes trace)
{
	CLEANUP(cleanup_free) struct reader *reader = memory_new(1, sizeof(*reader));

	reader->dispatch = dispatch_new(replay);
	reader->hyp = hub_collector(replay->hub, hyp_collector.name);
	reader->tasks = table_new(TASK_LIMIT, sizeof(uint32_t), sizeof(struct task));
	reader->unpacked = memory_reserve(UNPACK_BLOCK_LIMIT_BYTES);

	take_packets(reader, trace, false);
	if (reader->error) {
		log_error("%s is a Perfetto trace, but %s", replay->hub->capture, reader->error);
	} else {
		feed_all(reader);
		finish(reader);
	}

	unpacker_release(&reader->unpacker);
	memory_release(reader->unpacked, UNPACK_BLOCK_LIMIT_BYTES);
	free(reader->copies);
	free(reader->entries);
	table_free(reader->tasks);
	free(reader->dispatch);
	return reader->error ? -EBADMSG : 0;
}

static int read_perfetto(struct replay *replay)
{
	int fd = capture_seekable(replay->capture);
	struct stat status;
	void *map;
	int result;

	if (fd < 0)
		return replay_refuse_unpacking(replay, fd);
	if (fstat(fd, &status) < 0 ||
	    (map = mmap(NULL, status.st_size, PROT_READ, MAP_PRIVATE, fd, 0)) == MAP_FAILED) {
		log_error("cannot map %s: %s; copy it to a local disk", replay->hub->capture,
			  strerror(errno));
		return -EIO;
	}
	result = replay_bytes(replay, (struct bytes){ map, status.st_size });
	munmap(map, status.st_size);
	return result;
}

const struct replay_format replay_perfetto = { "a Perfetto trace", matches, read_perfetto };
