/* perf.data, and the profiles that were made of it and saved as JSON. */
#include <errno.h>
#include <string.h>

#include "core/log.h"
#include "etm/collector.h"
#include "formats/perf_format.h"
#include "formats/perf_unpack.h"
#include "profile/profile_json.h"
#include "programs/replay/inputs.h"
#include "programs/replay/perf_tracepoints.h"

static bool is_recording(const char *head, size_t length)
{
	return length >= 8 && memcmp(head, PERF_FILE_MAGIC, 8) == 0;
}

static bool matches(const char *head, size_t length)
{
	return is_recording(head, length) || profile_json_matches(head, length);
}

static void advance(void *owner, uint64_t time_ns)
{
	replay_advance(owner, time_ns);
}

static int read_tracepoints(void *owner, struct perf_file *file, int fd)
{
	struct replay *replay = owner;

	if (!replay->merges)
		return replay_perf_tracepoints(replay, file, fd);
	log_error("%s holds tracepoints, and only profiles merge; give it alone",
		  replay->hub->capture);
	return -EINVAL;
}

static int read_packed(void *collector, int fd, struct etm_replay *feed)
{
	CLEANUP(cleanup_close) int plain = perf_unpack(fd, &feed->cut);
	int result = plain < 0 ? plain : etm_replay_recording(collector, plain, feed);

	if (plain == -EFBIG)
		log_error("%s unpacks to over 16 GiB, or at 8,000 to 1; record for less time",
			  feed->name);
	else if (plain < 0)
		log_error("%s cannot be unpacked: %s; set TMPDIR to a folder with room", feed->name,
			  strerror(-plain));
	else if (result == -ENOTSUP)
		log_error(
			"%s is damaged: its compressed records hold more of them; record it again",
			feed->name);
	return result;
}

int perf_data_read(struct replay *replay, int fd)
{
	struct etm_replay feed = { replay->hub->capture, advance, replay, read_tracepoints };
	void *collector = hub_collector(replay->hub, "etm");
	size_t length;
	const char *head = capture_head(replay->capture, &length);
	int result = is_recording(head, length) ? etm_replay_recording(collector, fd, &feed) :
						  etm_replay_profiles(collector, fd, &feed);

	if (result == -ENOTSUP)
		result = read_packed(collector, fd, &feed);
	replay->events += feed.events;
	return result;
}

static int read_file(struct replay *replay)
{
	int fd = capture_seekable(replay->capture);
	int result = fd < 0 ? replay_refuse_unpacking(replay, fd) : perf_data_read(replay, fd);

	if (!result)
		etm_replay_end(hub_collector(replay->hub, "etm"));
	return result;
}

const struct replay_format replay_perf_data = { "perf.data", matches, read_file };
