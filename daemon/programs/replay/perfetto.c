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
#include "programs/replay/perfetto_compact.h"
#include "programs/replay/perfetto_events.h"
#include "programs/replay/perfetto_tasks.h"
#include "programs/replay/progress.h"

/* For the events that we use, with 24 bytes more for each. */
#define KEPT_LIMIT_BYTES (1U << 30)
#define FIRST_ROOM_BYTES (64U << 10)

enum { TRACE_PACKET = 1 };
enum { PACKET_BUNDLE = 1, PACKET_PROCESSES = 2, PACKET_DEFLATED = 50, PACKET_ZSTD = 133 };
enum { BUNDLE_CPU = 1, BUNDLE_EVENT, BUNDLE_LOST, BUNDLE_COMPACT, BUNDLE_CLOCK };
enum { BUNDLE_DESCRIPTOR = 11 };
enum { CLOCK_UNKNOWN = 1 };

struct entry {
	uint64_t time_ns;
	/* Of its copy in reader->copies. That also keeps equal times in order. */
	uint32_t offset;
	uint32_t size;
	uint16_t cpu;
	/* It only tells that events were lost before its time. */
	bool is_loss;
	bool is_compact;
};

struct reader {
	struct dispatch *dispatch;
	void *hyp;
	struct threads *threads;
	struct table *descriptors;
	struct entry *entries;
	size_t entries_bytes;
	size_t count;
	char *copies;
	size_t copies_bytes;
	size_t copied;
	struct unpacker unpacker;
	char *unpacked;
	/* Of the bundle that is being read: its CPU, and its earliest event so far. */
	unsigned int cpu;
	uint64_t earliest_ns;
	bool has_hyp;
	bool lost[CPU_LIMIT];
	/* While feeding: the thread on each CPU, or 0, which compact events leave out. */
	uint32_t running[CPU_LIMIT];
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

static void take_event(struct reader *reader, struct bytes event, bool is_compact)
{
	struct entry entry = { wire_find(event, FTRACE_TIMESTAMP).number, .cpu = reader->cpu,
			       .is_compact = is_compact };
	struct wire_field payload = perfetto_payload(event);
	struct hyp_event hyp;
	bool is_hyp = perfetto_hyp_event(&payload, &hyp);

	perfetto_note_task(reader->threads, &payload);
	if (entry.time_ns > INT64_MAX) {
		reader->damaged = true;
		return;
	}
	reader->earliest_ns = MIN(reader->earliest_ns, entry.time_ns);
	reader->has_hyp |= is_hyp;
	/* Of the others, a CPU's first shows from when it is covered. */
	if (is_hyp || !reader->seen[is_hyp][entry.cpu] || perfetto_may_name(&payload))
		keep(reader, entry, event);
	reader->seen[is_hyp][entry.cpu] = true;
}

static void take_compact_event(void *reader, struct bytes event)
{
	take_event(reader, event, true);
}

static void take_bundle_field(struct reader *reader, const struct wire_field *field)
{
	if (field->id == BUNDLE_EVENT)
		take_event(reader, field->bytes, false);
	else if (field->id == BUNDLE_COMPACT)
		reader->damaged |=
			!perfetto_expand_compact(field->bytes, take_compact_event, reader);
	else if (field->id == BUNDLE_DESCRIPTOR)
		perfetto_add_descriptor(reader->descriptors, field->bytes);
	else if (field->id == BUNDLE_LOST)
		reader->lost[reader->cpu] |= field->number != 0;
	else if (field->id == BUNDLE_CLOCK && field->number == CLOCK_UNKNOWN)
		reader->error = "its clock is unknown and may count ticks; record with Perfetto's "
				"default, the clock boot";
}

/* Compact events stand apart from the others, so a loss is an entry of its own. */
static void keep_loss(struct reader *reader)
{
	const char is_hyp = (char)reader->has_hyp;

	keep(reader, (struct entry){ reader->earliest_ns, .cpu = reader->cpu, .is_loss = true },
	     (struct bytes){ &is_hyp, 1 });
	reader->lost[reader->cpu] = false;
}

static void take_bundle(struct reader *reader, struct bytes bundle)
{
	uint64_t cpu = wire_find(bundle, BUNDLE_CPU).number;
	struct wire_field field;

	if (cpu >= CPU_LIMIT) {
		reader->error = "it claims more CPUs than the limit of 4096; record it again";
		return;
	}
	reader->cpu = cpu;
	reader->earliest_ns = NEVER;
	reader->has_hyp = false;
	while (!reader->error && wire_next(&bundle, &field))
		take_bundle_field(reader, &field);
	if (reader->lost[cpu] && reader->earliest_ns != NEVER)
		keep_loss(reader);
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
			perfetto_note_processes(reader->threads, field.bytes);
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

	event->time_ns = entry->time_ns;
	event->cpu = entry->cpu;
	replay_advance(replay, hyp_feed_event(reader->hyp, event));
	replay->events++;
}

static void feed_loss(struct reader *reader, const struct entry *entry, bool is_hyp)
{
	struct hyp_event loss = { .type = HYP_LOST, .cpu = entry->cpu, .value = UNKNOWN };

	if (is_hyp) {
		hyp_feed_event(reader->hyp, &loss);
		return;
	}
	reader->running[entry->cpu] = 0;
	dispatch_lose(reader->dispatch, entry->cpu, UNKNOWN);
	dispatch_see(reader->dispatch, entry->cpu, entry->time_ns);
}

static void feed_named(struct reader *reader, const struct named_event *named,
		       struct trace_event *event)
{
	struct dispatch *dispatch = reader->dispatch;
	const struct wanted_name *wanted = dispatch_find(dispatch, named->name);

	for (size_t i = 0; wanted && i < dispatch->count; i++) {
		if (!wanted->shapes[i])
			continue;
		if (named_event_fill(named, wanted->shapes[i], event, &reader->strings))
			dispatch_feed(dispatch, &dispatch->listeners[i], event);
		else
			dispatch_unread(dispatch, &dispatch->listeners[i], named->name, event);
	}
}

static void follow_switch(struct reader *reader, const struct entry *entry,
			  struct named_event *named, const struct trace_event *event)
{
	reader->running[entry->cpu] = named->fields[SWITCH_NEXT_PID - 1].number;
	if (!entry->is_compact)
		return;
	named->fields[SWITCH_PREV_PID - 1].number = event->pid;
	named->fields[SWITCH_PREV_COMM - 1].text =
		(struct bytes){ event->comm, strlen(event->comm) };
}

static void feed_kernel(struct reader *reader, const struct entry *entry, struct bytes bytes,
			const struct wire_field *payload)
{
	uint32_t *running = &reader->running[entry->cpu];
	char comm[THREAD_NAME_BYTES] = "<idle>";
	struct trace_event event = {
		.time_ns = entry->time_ns,
		.resolution_ns = 1,
		.cpu = entry->cpu,
		.pid = entry->is_compact ? *running : wire_find(bytes, FTRACE_PID).number,
		.comm = comm,
		.in_interrupt = wire_find(bytes, FTRACE_FLAGS).number & EVENT_FLAGS_IN_INTERRUPT,
	};
	struct named_event named;

	*running = event.pid;
	if (event.pid) {
		const struct thread *thread = threads_peek(reader->threads, event.pid);

		memcpy(comm, thread->name, sizeof(comm));
		event.tgid = thread->pid;
	}
	dispatch_see(reader->dispatch, entry->cpu, entry->time_ns);
	if (!perfetto_name_event(reader->descriptors, payload, &named)) {
		if (payload->id >= PERFETTO_FIRST_DENSE)
			replay_note_unread(reader->dispatch->replay,
					   "a generic event whose descriptor the trace has lost");
		return;
	}
	if (payload->id == SCHED_SWITCH)
		follow_switch(reader, entry, &named, &event);
	feed_named(reader, &named, &event);
}

static int by_time(const void *left, const void *right)
{
	const struct entry *a = left, *b = right;

	if (a->time_ns != b->time_ns)
		return a->time_ns < b->time_ns ? -1 : 1;
	if (a->is_loss != b->is_loss)
		return a->is_loss ? -1 : 1;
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
		if (entry->is_loss)
			feed_loss(reader, entry, *event.at);
		else if (perfetto_hyp_event(&payload, &hyp))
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
	reader->threads = replay->hub->environment.threads;
	reader->descriptors = perfetto_descriptors_new();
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
	table_free(reader->descriptors);
	dispatch_free(reader->dispatch);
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
