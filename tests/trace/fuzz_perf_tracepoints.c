/*
 * The records of a piped perf.data with one tracepoint. Its format is fixed, which keeps
 * libtraceevent out; the same bytes are tried as tracing data whose formats nobody wants.
 */
#include "formats/dat.h"
#include "formats/perf_format.h"
#include "fuzz_replay.h"

#define MAGIC "\x17\x08\x44tracing"
#define FIELD_LINE(field, offset, size) \
	"\tfield:" field ";\toffset:" #offset ";\tsize:" #size ";\tsigned:0;\n"

/* clang-format off */
static const char format[] = "name: dma_fence_signaled\nID: 3\nformat:\n"
	FIELD_LINE("unsigned short common_type", 0, 2) "\n"
	FIELD_LINE("__data_loc char[] driver", 8, 4)
	FIELD_LINE("__data_loc char[] timeline", 12, 4)
	FIELD_LINE("unsigned int context", 16, 4)
	FIELD_LINE("unsigned int seqno", 20, 4)
	"\nprint fmt: \"\"\n";
/* clang-format on */

static void add_record(struct buffer *out, uint32_t type, const void *body, size_t size)
{
	struct perf_event_header header = { .type = type, .size = sizeof(header) + size };

	buffer_add(out, &header, sizeof(header));
	buffer_add(out, body, size);
}

static void add_start(struct buffer *out)
{
	/* No headers and no ftrace formats; one system with one event. */
	static const char head[] = MAGIC "0.6\0\0\x08\0\x10\0\0"
					 "\0\0\0\0\0\0\0\0\0"
					 "\0\0\0\0\0\0\0\0\0"
					 "\0\0\0\0"
					 "\1\0\0\0dma_fence\0\1\0\0";
	const struct perf_event_attr attr = {
		.type = PERF_TYPE_TRACEPOINT,
		.size = sizeof(attr),
		.sample_period = 1,
		.sample_type =
			PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU | PERF_SAMPLE_RAW,
		.sample_id_all = 1,
	};
	const uint64_t length = strlen(format), whole = sizeof(head) + sizeof(length) + length;

	buffer_add(out, PERF_FILE_MAGIC "\x10\0\0\0\0\0\0", 16);
	add_record(out, RECORD_ATTR, &attr, sizeof(attr));
	add_record(out, RECORD_TRACING_DATA, &whole, sizeof(whole));
	buffer_add(out, head, sizeof(head));
	buffer_add(out, &length, sizeof(length));
	buffer_add(out, format, length);
}

static void ignore_format(void *owner, const char *system, const char *text, size_t length)
{
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	CLEANUP(cleanup_close) int fd = memfd_create("capture", MFD_CLOEXEC);
	CLEANUP(buffer_free) struct buffer file = { 0 };
	struct capture *capture;

	dat_read_tracing_data((struct bytes){ (const char *)data, size },
			      &(struct dat_listener){ .format = ignore_format });
	if (memmem(data, size, MAGIC, strlen(MAGIC)))
		return 0;
	add_start(&file);
	buffer_add(&file, data, size);
	if (file_write_all(fd, file.data, file.length) < 0)
		abort();
	capture = open_written(fd);
	if (capture)
		replay_whole(capture);
	capture_free(capture);
	return 0;
}
