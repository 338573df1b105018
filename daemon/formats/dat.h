/*
 * dat.h: trace-cmd's trace.dat, versions 6 and 7. libtracecmd believes the sizes
 * that a file states, and parses thousands of formats that nobody wants. This
 * reader does neither; the tests compare the two record by record.
 */
#pragma once

#include "formats/unpack.h"
#include "kernel/page.h"

/* CPUs, over all instances. */
#define DAT_STREAM_LIMIT 8192
/* Of all that is unpacked at one time: sections, and a piece of each CPU's data. */
#define DAT_ROOM_LIMIT_BYTES (256U << 20)

struct dat_room {
	char *bytes;
	size_t size;
};

/* One CPU of one instance. */
struct dat_stream {
	struct page_cursor cursor;
	unsigned int cpu;
	unsigned int instance;
	/* The rest is private to the reader. */
	struct page_layout layout;
	bool packed;
	bool begun;
	uint64_t offset;
	uint64_t left; /* bytes, or pieces if packed */
	struct bytes pages;
	struct dat_room piece;
};

struct dat_listener {
	void *owner;
	void (*format)(void *owner, const char *system, const char *text, size_t length);
	void (*task)(void *owner, uint32_t pid, const char *comm, size_t length);
};

struct dat {
	struct dat_stream *streams;
	size_t stream_count;
	/* Why the file is refused, with the remedy. Its events can set this too, and then end. */
	const char *error;
	/* Some data were cut off or made no sense. */
	bool damaged;
	/* By the kernel's statistics: what trace-cmd read, and what it could not. */
	uint64_t events_read;
	uint64_t events_missed;
	struct bytes file;
	/* Of the CPUs' data, so far. */
	size_t read_bytes;
	/* The rest is private to the reader. */
	size_t dropped_bytes;
	struct dat_listener listener;
	struct page_layout layout;
	enum packing packing;
	struct unpacker unpacker;
	size_t room_bytes;
	unsigned int instance_count;
	uint32_t tsc_multiplier;
	uint32_t tsc_shift;
	bool counts_cycles;
};

/* The first reason stands. A listener may give one too. */
static inline void dat_refuse(struct dat *dat, const char *error)
{
	if (!dat->error)
		dat->error = error;
}

bool dat_matches(const char *head, size_t length);

/* Reads all but the events. Call dat_close() whatever it returns. */
int dat_open(struct dat *dat, int fd, const struct dat_listener *listener);
void dat_close(struct dat *dat);

/* perf keeps its events' formats as the start of a trace.dat. False if @data is not that. */
bool dat_read_tracing_data(struct bytes data, const struct dat_listener *listener);

/* For dat_next(): opens the stream's next page. False if there is none. */
bool dat_turn_page(struct dat *dat, struct dat_stream *stream);

/* Moves stream->cursor to the next record. False at the stream's end. */
static inline bool dat_next(struct dat *dat, struct dat_stream *stream)
{
	while (!page_next(&stream->cursor))
		if (!dat_turn_page(dat, stream))
			return false;
	return true;
}

static inline uint64_t dat_time_ns(const struct dat *dat, const struct dat_stream *stream)
{
	if (!dat->tsc_multiplier)
		return stream->cursor.time_ns;
	return (unsigned __int128)stream->cursor.time_ns * dat->tsc_multiplier >> dat->tsc_shift;
}
