#include "programs/replay/replay.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "common/text.h"
#include "core/log.h"
#include "programs/replay/progress.h"

/* As the live daemon ticks, so that both give the same figures. */
#define TICK_NS (100 * NS_PER_MS)
/* An event makes a few spans at most, and a ring holds 4096 at least. */
#define FLUSH_EVENTS 256

#define KINDS                                                                              \
	"hyptraced reads hypervisor trace text, ftrace, trace-cmd or `perf script` text, " \
	"trace.dat, Perfetto traces and perf.data, each plain or packed"
#define UNREAD_REMEDY                                                                          \
	"save the kernel's `trace` file as it is, or record with `trace-cmd record` or `perf " \
	"record`"

/* Text comes last: it is whatever holds no NUL. */
static const struct replay_format *const formats[] = {
	&replay_trace_dat,
	&replay_perf_data,
	&replay_perfetto,
	&replay_text,
};

void replay_tick(struct replay *replay, uint64_t time_ns)
{
	struct hub *hub = replay->hub;

	if (!replay->next_tick_ns)
		hub->started_ns = time_ns;
	if (time_ns >= replay->next_tick_ns) {
		uint64_t edge_ns = time_ns - time_ns % TICK_NS;

		hub_tick(hub, MAX(edge_ns, MAX(hub->now_ns, hub->started_ns)));
		replay->next_tick_ns = edge_ns + TICK_NS;
	}
	replay->until_flush = FLUSH_EVENTS;
	progress_show(replay);
	if (replay->flush)
		replay->flush(replay->owner);
}

int replay_refuse_unpacking(const struct replay *replay, int error)
{
	if (error == -EFBIG)
		log_error("%s is too large to unpack: past 2 GiB, or past 64 MiB at 500 to 1; "
			  "save it as a plain file",
			  replay->hub->capture);
	else if (error == -E2BIG)
		log_error("%s holds more than 65536 files; unpack it and name the capture",
			  replay->hub->capture);
	else
		log_error("cannot copy %s to a temporary file: %s; save it as a plain file, or set "
			  "TMPDIR",
			  replay->hub->capture, strerror(-error));
	return error;
}

void replay_note_unread(struct replay *replay, const char *name)
{
	if (!replay->unread++)
		TEXT_SET(replay->unread_name, name);
}

void replay_warn_of_damage(const struct replay *replay)
{
	log_warning("%s is cut short or damaged; the figures are those of the events that could "
		    "be read",
		    replay->hub->capture);
}

static const char *foreign_kind(const char *head, size_t length)
{
	static const struct {
		const char *magic;
		const char *kind;
	} kinds[] = {
		{ "\177ELF", "a program" },
		{ "7z\xbc\xaf", "a 7z archive (unpack it first)" },
		{ "Rar!", "a RAR archive (unpack it first)" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++)
		if (length >= strlen(kinds[i].magic) &&
		    memcmp(head, kinds[i].magic, strlen(kinds[i].magic)) == 0)
			return kinds[i].kind;
	return "binary data of an unknown kind";
}

static const struct replay_format *format_of(const struct capture *capture)
{
	size_t length;
	const char *head = capture_head(capture, &length);

	for (size_t i = 0; length && !capture_is_too_deep(capture) && i < ARRAY_SIZE(formats); i++)
		if (formats[i]->matches(head, length))
			return formats[i];
	return NULL;
}

/* An archive also holds logs and notes. Returns 1 at a capture, 0 at its end, or -errno. */
static int seek_member(struct capture *capture)
{
	int result = 1;

	for (; result > 0; result = capture_next_member(capture)) {
		const struct replay_format *format = format_of(capture);
		size_t length;
		const char *head = capture_head(capture, &length);

		if (format && (!format->is_sure || format->is_sure(head, length)))
			break;
	}
	return result;
}

static bool choose_member(const struct replay *replay)
{
	int result = seek_member(replay->capture);

	if (result < 0)
		replay_refuse_unpacking(replay, result);
	else if (!result && capture_is_cut(replay->capture))
		log_error("%s is an archive that is cut, damaged or encrypted; copy it again, or "
			  "unpack it and name the capture",
			  replay->hub->capture);
	else if (!result)
		log_error("%s is an archive, and none of its files begins as a capture does; "
			  "unpack it and name one",
			  replay->hub->capture);
	return result > 0;
}

static void warn_of_other_members(const struct replay *replay)
{
	char used[256];
	int result;

	TEXT_SET(used, capture_member(replay->capture));
	result = capture_next_member(replay->capture);
	if (result > 0)
		result = seek_member(replay->capture);
	if (result)
		log_warning("%s: only %s was read, and not %s; unpack it to read another",
			    replay->hub->capture, used,
			    result > 0 ? capture_member(replay->capture) : "the files after it");
}

static const struct replay_format *find_format(const struct replay *replay)
{
	const char *name = replay->hub->capture;
	const struct replay_format *format;
	const char *head;
	size_t length;

	if (capture_member(replay->capture) && !choose_member(replay))
		return NULL;
	format = format_of(replay->capture);
	if (format)
		return format;
	head = capture_head(replay->capture, &length);
	if (capture_is_too_deep(replay->capture))
		log_error("%s is packed more than 6 times over; unpack it first", name);
	else if (!length && capture_is_cut(replay->capture))
		log_error("%s is packed data that is cut or damaged; copy it again", name);
	else if (!length)
		log_error("%s is empty; name a capture", name);
	else
		log_error("%s is %s, not a capture; " KINDS, name, foreign_kind(head, length));
	return NULL;
}

static void report_unread(const struct replay *replay)
{
	char place[40] = "";

	if (replay->unread_line)
		snprintf(place, sizeof(place), " at line %" PRIu64, replay->unread_line);
	log_fields(replay->events ? LOG_WARNING : LOG_ERR, NULL,
		   "%s has %" PRIu64
		   " event%s in a form that is not understood, the first %s%s; %s",
		   replay->hub->capture, replay->unread, replay->unread == 1 ? "" : "s",
		   replay->unread_name, place,
		   replay->events ? "the figures are those of the rest" : UNREAD_REMEDY);
}

void replay_finish(struct replay *replay)
{
	struct hub *hub = replay->hub;

	for (size_t i = 0; i < hub->collector_count; i++)
		if (hub->collectors[i].ops->finish)
			hub->collectors[i].ops->finish(hub->collectors[i].self,
						       replay->whole_from_ns, hub->now_ns);
	hub_tick(hub, hub->now_ns);
	hub->ended = true;
}

int replay_run(struct replay *replay)
{
	const struct replay_format *format = find_format(replay);
	int result = format ? format->read(replay) : -EINVAL;

	progress_end();
	if (format && capture_is_cut(replay->capture))
		log_warning(
			"%s: the packed data is cut or damaged, and was read as far as it could be",
			replay->hub->capture);
	if (result < 0)
		return result;
	if (capture_member(replay->capture) && !capture_is_cut(replay->capture))
		warn_of_other_members(replay);
	if (replay->unread)
		report_unread(replay);
	else if (!replay->events)
		log_error("%s is %s with no hypervisor, KVM, fence, display or CoreSight "
			  "event; " KINDS,
			  replay->hub->capture, format->name);
	if (!replay->events)
		return -ENODATA;
	replay_finish(replay);
	return 0;
}
