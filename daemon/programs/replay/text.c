/* Text captures: hypervisor lines, ftrace lines, or both in one file. */
#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "common/text.h"
#include "core/log.h"
#include "core/memory.h"
#include "formats/line.h"
#include "hyp/collector.h"
#include "hyp/line_cache.h"
#include "programs/replay/ftrace_lines.h"

/* A longer line is malformed, and is passed over unread. */
#define LINE_LIMIT_BYTES 65536
/* So much text without one event is no capture. A systrace page has 3 MiB of script first. */
#define PREAMBLE_LIMIT_BYTES (64ULL << 20)
#define BLOCK_BYTES (3UL * LINE_LIMIT_BYTES)

struct reader {
	struct replay *replay;
	struct ftrace_lines *ftrace;
	void *hyp;
	struct hyp_line_cache cache;
	uint64_t line;
	uint64_t malformed_lines;
	uint64_t first_malformed_line;
	/* Bytes since the last event. */
	uint64_t malformed_bytes;
	bool in_long_line;
	bool long_line_is_lost;
	bool any_prefixed;
	/* The hypervisor's lines are so quick to read that a search for styling would show. */
	bool may_have_styling;
};

static void count_malformed(struct reader *reader, size_t length)
{
	reader->malformed_bytes += length + 1;
	if (!reader->malformed_lines++)
		reader->first_malformed_line = reader->line;
	hyp_feed_odd_line(reader->hyp);
}

static void take_hyp_event(struct reader *reader, const struct hyp_event *event)
{
	uint64_t time_ns = hyp_feed_event(reader->hyp, event);

	if (event->type == HYP_LOST)
		return;
	replay_advance(reader->replay, time_ns);
	reader->replay->events++;
	reader->malformed_bytes = 0;
}

/* As after a log's "cat[812]: ". Among plain lines, such a one only quotes an event. */
static bool take_prefixed_hyp_line(struct reader *reader, char *line, size_t length)
{
	struct hyp_event event;

	if (reader->replay->events && !reader->any_prefixed)
		return false;
	line[length] = '\n';
	for (const char *at = line + 1; (at = memchr(at, '[', line + length - at)); at++) {
		if (at[-1] == ' ' && hyp_text_parse(at, &event) &&
		    (event.type != HYP_OTHER || reader->any_prefixed)) {
			reader->any_prefixed = true;
			take_hyp_event(reader, &event);
			return true;
		}
	}
	return false;
}

/* All that hyp_text_parse() did not take. @line may be written to, up to its end. */
static void take_other_line(struct reader *reader, char *line, size_t length)
{
	uint64_t unread = reader->replay->unread;

	while (length && (line[length - 1] == '\r' || line[length - 1] == ' '))
		length--;
	line[length] = '\0';
	reader->may_have_styling |= line[0] != '#';
	if (!length) {
		reader->malformed_bytes++;
	} else if (length < LINE_LIMIT_BYTES && ftrace_lines_feed(reader->ftrace, line, length)) {
		reader->malformed_bytes = line[0] == '#' ? reader->malformed_bytes + length : 0;
	} else if (length >= LINE_LIMIT_BYTES || !take_prefixed_hyp_line(reader, line, length)) {
		if (unread == reader->replay->unread)
			ftrace_lines_lose(reader->ftrace, line, length);
		count_malformed(reader, length);
	}
}

/* The ftrace lines' reader has had it. */
static void take_prefixed_loss(struct reader *reader, char *line, size_t length)
{
	const char *at = memmem(line, length, " CPU:", 5);
	struct hyp_event event;

	line[length] = '\n';
	if (at && at > line && hyp_text_parse(at, &event))
		take_hyp_event(reader, &event);
}

/* An editor's "HYP_ENTER" or "hyp enter" would pass for an event of another name. */
static bool is_misspelt(const struct hyp_event *event)
{
	static const char *const names[] = { "hyp", "hyp_enter", "hyp_exit" };

	for (size_t i = 0; event->type == HYP_OTHER && i < ARRAY_SIZE(names); i++)
		if (event->name_length == strlen(names[i]) &&
		    !strncasecmp(event->name, names[i], event->name_length))
			return true;
	return false;
}

/* @event is NULL unless it is the hypervisor's. Returns the line's length. */
static __attribute__((noinline)) size_t
take_rare_line(struct reader *reader, char *line, const char *end, const struct hyp_event *event)
{
	size_t length = (char *)memchr(line, '\n', end - line) - line;

	reader->line++;
	if (event && is_misspelt(event)) {
		count_malformed(reader, length);
		return length + 1;
	}
	if (event)
		take_hyp_event(reader, event);
	/* Both kinds of ring mark their losses alike, so both are told. */
	if (!event || event->type == HYP_LOST)
		take_other_line(reader, line, length);
	if (!event && reader->any_prefixed)
		take_prefixed_loss(reader, line, length);
	return length + 1;
}

/* @end points just past a newline. The inner loop is all that most hypervisor lines cost. */
static __attribute__((noinline)) void take_lines(struct reader *reader, char *line, const char *end)
{
	struct replay *replay = reader->replay;

	while (line < end) {
		struct hyp_event event;
		uint64_t count = 0;
		size_t length = 0;

		for (;
		     line < end && (length = hyp_line_cache_parse(&reader->cache, line, &event)) &&
		     event.type != HYP_LOST && event.type != HYP_OTHER;
		     line += length, count++)
			replay_advance(replay, hyp_feed_event(reader->hyp, &event));
		if (count) {
			replay->events += count;
			reader->line += count;
			reader->malformed_bytes = 0;
		}
		if (line < end)
			line += take_rare_line(reader, line, end, length ? &event : NULL);
	}
}

/* Takes the whole lines of @block, and returns the length of the rest, moved to its start. */
static size_t take_block(struct reader *reader, char *block, size_t length)
{
	char *last = memrchr(block, '\n', length);
	char *start = block;
	size_t lines_length;

	if (!last && (reader->in_long_line || length >= LINE_LIMIT_BYTES)) {
		reader->line += !reader->in_long_line;
		reader->long_line_is_lost = (reader->in_long_line && reader->long_line_is_lost) ||
					    ftrace_lines_lose(reader->ftrace, block, length);
		reader->in_long_line = true;
		reader->malformed_bytes += length;
		return 0;
	}
	if (!last)
		return length;
	if (reader->in_long_line) {
		start = (char *)memchr(block, '\n', length) + 1;
		reader->in_long_line = false;
		count_malformed(reader, 0);
	} else if (!reader->line) {
		start += text_bom(block, length);
	}
	lines_length = last + 1 - start;
	if (reader->may_have_styling || !reader->line)
		lines_length = line_strip_styling(start, lines_length);
	take_lines(reader, start, start + lines_length);
	length -= last + 1 - block;
	memmove(block, last + 1, length);
	return length;
}

/*
 * Editors drop the last newline, and so does a cut: "vcpu=91" may have been
 * "vcpu=912". So the line is used only if it looks whole, and the user is told.
 */
static void take_last_line(struct reader *reader, char *block, size_t length)
{
	struct hyp_event event;

	block[length] = '\n';
	if (hyp_text_parse(block, &event) && !hyp_event_looks_whole(reader->hyp, &event))
		reader->line++;
	else
		take_block(reader, block, length + 1);
	if (reader->replay->events)
		log_warning("%s: line %" PRIu64 " has no end, so the file may be cut; the figures "
			    "are those of what it holds",
			    reader->replay->hub->capture, reader->line);
}

static bool ends_lines_with_cr(const struct capture *capture)
{
	size_t length;
	const char *head = capture_head(capture, &length);

	return !memchr(head, '\n', length) && memchr(head, '\r', length);
}

static int read_lines(struct reader *reader)
{
	CLEANUP(cleanup_free) char *block = memory_new(1, BLOCK_BYTES + 1 + HYP_TEXT_PADDING);
	const char *name = reader->replay->hub->capture;
	bool has_cr = ends_lines_with_cr(reader->replay->capture);
	size_t held = 0;
	ssize_t count;

	while ((count = capture_read(reader->replay->capture, block + held, BLOCK_BYTES - held)) >
	       0) {
		for (char *cr = block;
		     has_cr && (cr = memchr(cr, '\r', block + held + count - cr));)
			*cr = '\n';
		held = take_block(reader, block, held + count);
		if (ftrace_lines_is_refused(reader->ftrace))
			return 0;
		if (reader->malformed_bytes > PREAMBLE_LIMIT_BYTES) {
			if (reader->replay->unread && !reader->replay->events)
				return 0;
			log_error(
				"%s has 64 MiB of text with no trace event, so it is not a capture",
				name);
			return -EINVAL;
		}
	}
	if (count < 0)
		log_error("cannot read %s: %s", name, strerror((int)-count));
	else if (held || reader->in_long_line)
		take_last_line(reader, block, held);
	return (int)count;
}

static int read_text(struct replay *replay)
{
	struct reader reader = {
		.replay = replay,
		.hyp = hub_collector(replay->hub, hyp_collector.name),
	};
	int result;

	reader.ftrace = ftrace_lines_new(replay, &reader.line);
	result = read_lines(&reader);
	if (!result && !ftrace_lines_finish(reader.ftrace))
		result = -EINVAL;
	ftrace_lines_free(reader.ftrace);
	if (!result && replay->events && reader.malformed_lines)
		log_warning("%s: passed over %" PRIu64
			    " malformed line%s, the first at line %" PRIu64,
			    replay->hub->capture, reader.malformed_lines,
			    reader.malformed_lines == 1 ? "" : "s", reader.first_malformed_line);
	return result;
}

/* A crash leaves NULs at the end of a text file, so only the start decides. */
static bool is_text(const char *head, size_t length)
{
	const char *line_end = memchr(head, '\n', length);
	const char *nul = memchr(head, '\0', MIN(length, 256));

	return !nul || (line_end && line_end + 1 < nul && nul - head > 32);
}

static bool is_event(const char *start, size_t length)
{
	char line[EVENT_LINE_BYTES + HYP_TEXT_PADDING] = "";
	struct trace_line parts;
	struct trace_event event;
	struct hyp_event hyp;

	length = MIN(length, EVENT_LINE_BYTES - 1);
	memcpy(line, start, length);
	length = line_strip_styling(line, length);
	line[length] = '\0';
	if (line_parse_event(line, &parts, &event))
		return true;
	line[length] = '\n';
	return hyp_text_parse(line, &hyp);
}

/* An event or, as a systrace page has megabytes of script first, that page's title. */
static bool has_event(const char *head, size_t length)
{
	const char *end;

	if (memmem(head, length, "Android System Trace", 20))
		return true;
	for (const char *at = head; (end = memchr(at, '\n', head + length - at)); at = end + 1)
		if (is_event(at, end - at))
			return true;
	return false;
}

const struct replay_format replay_text = { "text", is_text, read_text, has_event };
