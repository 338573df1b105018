/* perf.data, and the profiles that were made of it and saved as JSON. */
#include <string.h>

#include "core/log.h"
#include "etm/collector.h"
#include "formats/perf_format.h"
#include "profile/profile_json.h"
#include "programs/replay/replay.h"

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

static int read_file(struct replay *replay)
{
	struct etm_replay feed = { replay->hub->capture, advance, replay };
	void *collector = hub_collector(replay->hub, "etm");
	size_t length;
	const char *head = capture_head(replay->capture, &length);
	bool recording = is_recording(head, length);
	int fd = capture_seekable(replay->capture), result;

	if (fd < 0) {
		log_error("%s cannot be unpacked (%s); save it as a plain file", feed.name,
			  strerror(-fd));
		return fd;
	}
	result = recording ? etm_replay_recording(collector, fd, &feed) :
			     etm_replay_profiles(collector, fd, &feed);
	replay->events += feed.events;
	return result;
}

const struct replay_format replay_perf_data = { "perf.data", matches, read_file };
