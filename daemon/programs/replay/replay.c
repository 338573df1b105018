#include "programs/replay/replay.h"

#include <errno.h>
#include <string.h>

#include "core/log.h"
#include "programs/replay/progress.h"

/* As the live daemon ticks, so that both give the same figures. */
#define TICK_NS (100 * NS_PER_MS)
/* An event makes a few spans at most, and a ring holds 4096 at least. */
#define FLUSH_EVENTS 256

#define KINDS                                                                                   \
	"hyptraced reads hypervisor trace text, ftrace or trace-cmd text, trace.dat, Perfetto " \
	"traces and perf.data, each plain or gzipped"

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
	else
		log_error("cannot copy %s to a temporary file: %s; save it as a plain file, or set "
			  "TMPDIR",
			  replay->hub->capture, strerror(-error));
	return error;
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
		{ "PK\3\4", "a zip archive (unpack it first)" },
		{ "\3757zXZ", "xz data (unpack it first)" },
		{ "\x28\xb5\x2f\xfd", "zstd data (unpack it first)" },
		{ "BZh", "bzip2 data (unpack it first)" },
		{ "\xff\xfe", "UTF-16 text (save it as UTF-8)" },
		{ "\xfe\xff", "UTF-16 text (save it as UTF-8)" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++)
		if (length >= strlen(kinds[i].magic) &&
		    memcmp(head, kinds[i].magic, strlen(kinds[i].magic)) == 0)
			return kinds[i].kind;
	return "binary data of an unknown kind";
}

static const struct replay_format *find_format(const struct replay *replay)
{
	const char *name = replay->hub->capture;
	size_t length;
	const char *head = capture_head(replay->capture, &length);

	if (!length) {
		log_error("%s is %s; name a capture", name,
			  capture_is_cut(replay->capture) ? "damaged gzip data" : "empty");
		return NULL;
	}
	for (size_t i = 0; i < ARRAY_SIZE(formats); i++)
		if (formats[i]->matches(head, length))
			return formats[i];
	log_error("%s is %s, not a capture; " KINDS, name, foreign_kind(head, length));
	return NULL;
}

static void finish(struct replay *replay)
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
	if (result < 0)
		return result;
	if (capture_is_cut(replay->capture))
		log_warning("%s: the gzip data is cut or damaged; the figures are those of the "
			    "part before",
			    replay->hub->capture);
	if (!replay->events) {
		log_error("%s is %s with no hypervisor, KVM, fence, display or CoreSight "
			  "event; " KINDS,
			  replay->hub->capture, format->name);
		return -ENODATA;
	}
	finish(replay);
	return 0;
}
