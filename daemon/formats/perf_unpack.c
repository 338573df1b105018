#include "formats/perf_unpack.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <zstd.h>

#include "common/file.h"
#include "core/buffer.h"
#include "core/memory.h"
#include "formats/perf_format.h"
#include "formats/unpack.h"

#define PIPE_HEADER_BYTES 16
#define BLOCK_BYTES (1U << 17)

/*
 * The compressed records are one zstd stream, and a record may lie across two of them with plain
 * ones between. simpleperf also compresses the trace after each AUXTRACE, as a frame of its own.
 */
struct unpacking {
	struct bytes whole;
	int out;
	uint64_t size;
	int error;
	bool cut;
	ZSTD_DCtx *records, *trace;
	/* Unpacked, and not yet a whole record. */
	struct buffer pending;
};

/* Branch stacks of a hot loop pack far better than any trace does. */
static void put(struct unpacking *unpacking, const void *bytes, size_t size)
{
	unpacking->size += size;
	if (unpacking->size > PERF_UNPACK_LIMIT_BYTES ||
	    unpack_is_bomb(unpacking->whole.left * 16, unpacking->size))
		unpacking->error = -EFBIG;
	if (!unpacking->error)
		unpacking->error = file_write_all(unpacking->out, bytes, size);
}

static void put_whole_records(struct unpacking *unpacking, const void *bytes, size_t size)
{
	struct buffer *pending = &unpacking->pending;
	struct perf_event_header header;
	size_t whole = 0;

	buffer_add(pending, bytes, size);
	for (; pending->length - whole >= sizeof(header); whole += header.size) {
		memcpy(&header, pending->data + whole, sizeof(header));
		unpacking->cut |= header.size < sizeof(header);
		if (unpacking->cut || header.size > pending->length - whole)
			break;
	}
	if (!whole)
		return;
	put(unpacking, pending->data, whole);
	pending->length -= whole;
	memmove(pending->data, pending->data + whole, pending->length);
}

/* A frame of trace ends the input: what follows it is padding. */
static void inflate_with(struct unpacking *unpacking, ZSTD_DCtx *stream, struct bytes packed,
			 void (*take)(struct unpacking *, const void *, size_t))
{
	ZSTD_inBuffer in = { packed.at, packed.left };
	char block[BLOCK_BYTES];

	while (!unpacking->error && !unpacking->cut) {
		ZSTD_outBuffer out = { block, sizeof(block) };
		size_t result = ZSTD_decompressStream(stream, &out, &in);

		unpacking->cut = ZSTD_isError(result);
		if (!unpacking->cut)
			take(unpacking, block, out.pos);
		if ((in.pos == in.size && out.pos < out.size) ||
		    (!result && stream == unpacking->trace))
			break;
	}
}

static void put_trace(struct unpacking *unpacking, struct bytes record, struct bytes trace)
{
	uint64_t size_at = unpacking->size + sizeof(struct perf_event_header), begun, size;
	struct bytes magic = trace;

	put(unpacking, record.at, record.left);
	if (bytes_number(&magic, 4) != ZSTD_MAGICNUMBER) {
		put(unpacking, trace.at, trace.left);
		return;
	}
	begun = unpacking->size;
	inflate_with(unpacking, unpacking->trace, trace, put);
	size = unpacking->size - begun;
	if (pwrite(unpacking->out, &size, sizeof(size), (off_t)size_at) < 0)
		unpacking->error = -errno;
}

static void put_record(struct unpacking *unpacking, struct bytes *data)
{
	struct bytes header = *data, record, body;
	uint32_t type = bytes_number(&header, 4);
	uint64_t misc = bytes_number(&header, 2), more = 0;

	record = bytes_take(data, bytes_number(&header, 2));
	body = bytes_from(record, sizeof(struct perf_event_header));
	if (type == RECORD_AUXTRACE || type == RECORD_TRACING_DATA)
		more = bytes_number(&body, type == RECORD_AUXTRACE ? 8 : 4);
	else if (type >= RECORD_SIMPLEPERF_FIRST)
		more = misc << 16;
	else if (type == RECORD_COMPRESSED2)
		body = bytes_counted(&body, 8);
	header = bytes_take(data, more);

	if (body.cut || data->cut)
		unpacking->cut = true;
	else if (type == RECORD_COMPRESSED || type == RECORD_COMPRESSED2)
		inflate_with(unpacking, unpacking->records, body, put_whole_records);
	else if (type == RECORD_AUXTRACE)
		put_trace(unpacking, record, header);
	else
		put(unpacking, record.at, record.left + more);
}

static void put_records(struct unpacking *unpacking, struct bytes data)
{
	while (data.left && !unpacking->error && !unpacking->cut)
		put_record(unpacking, &data);
	unpacking->cut |= unpacking->pending.length > 0;
}

/* All but the records stays where it was, since the file points to it; they go after that. */
static void put_file(struct unpacking *unpacking, struct perf_header header)
{
	struct bytes whole = unpacking->whole, data = bytes_from(whole, header.data.offset), after;
	size_t features = 0;

	if (header.data.size && header.data.size < data.left)
		data.left = header.data.size;
	after = bytes_from(whole, whole.left - data.left < header.data.offset ?
					  whole.left :
					  header.data.offset + data.left);
	put(unpacking, whole.at, whole.left - after.left - data.left);
	unpacking->size = lseek(unpacking->out, (off_t)data.left, SEEK_CUR);
	put(unpacking, after.at, after.left);

	header.data.offset = unpacking->size;
	put_records(unpacking, data);
	header.data.size = unpacking->size - header.data.offset;
	for (size_t i = 0; i < ARRAY_SIZE(header.features); i++)
		features += __builtin_popcountll(header.features[i]);
	put(unpacking, after.at, MIN(after.left, features * sizeof(struct perf_section)));
	if (pwrite(unpacking->out, &header, sizeof(header), 0) < 0)
		unpacking->error = -errno;
}

static void put_all(struct unpacking *unpacking)
{
	struct perf_header header = { 0 };

	memcpy(&header, unpacking->whole.at, MIN(unpacking->whole.left, sizeof(header)));
	if (header.size != PIPE_HEADER_BYTES) {
		put_file(unpacking, header);
		return;
	}
	put(unpacking, &header, PIPE_HEADER_BYTES);
	put_records(unpacking, bytes_from(unpacking->whole, PIPE_HEADER_BYTES));
}

static int open_temporary(void)
{
	int fd = open(getenv("TMPDIR") ?: "/var/tmp", O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);

	return fd >= 0 ? fd : memfd_create("perf.data", MFD_CLOEXEC);
}

int perf_unpack(int fd, bool *cut)
{
	CLEANUP(cleanup_close) int out = open_temporary();
	struct unpacking unpacking = { .out = out };
	struct stat status;
	void *bytes;

	if (out < 0 || fstat(fd, &status) < 0)
		return -errno;
	bytes = mmap(NULL, status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
	if (bytes == MAP_FAILED)
		return -errno;
	unpacking.whole = (struct bytes){ bytes, status.st_size };
	unpacking.records = memory_must(ZSTD_createDCtx());
	unpacking.trace = memory_must(ZSTD_createDCtx());
	put_all(&unpacking);
	ZSTD_freeDCtx(unpacking.records);
	ZSTD_freeDCtx(unpacking.trace);
	buffer_free(&unpacking.pending);
	munmap(bytes, status.st_size);
	*cut = unpacking.cut;
	return unpacking.error ?: TAKE_FD(out);
}
