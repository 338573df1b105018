/* Feeds the model from a file, in a replay. */
#include <errno.h>
#include <inttypes.h>

#include "common/text.h"
#include "core/log.h"
#include "etm/collector.h"
#include "etm/state.h"

struct feed {
	struct etm *self;
	struct etm_replay *replay;
};

static bool take(void *owner, const struct etm_window *window)
{
	struct feed *feed = owner;

	if (!feed->replay->events++ && window->when.from_ns)
		feed->replay->advance(feed->replay->owner, window->when.from_ns);
	feed->replay->advance(feed->replay->owner, window->when.to_ns);
	etm_model_add_window(feed->self->model, window, 0);
	return true;
}

static void warn(const char *name, const struct recording_summary *summary,
		 const struct etm_counts *counts)
{
	if (summary->cut)
		log_warning("%s is cut short or damaged; the figures are those of the part before",
			    name);
	if (summary->malformed_records)
		log_warning("%s: %" PRIu64 " records make no sense and are ignored", name,
			    summary->malformed_records);
	if (summary->lost_records)
		log_warning("%s: the kernel lost %" PRIu64 " records, which may include mappings",
			    name, summary->lost_records);
	if (counts->dropped_windows)
		log_warning("%s: %" PRIu64 " of %" PRIu64
			    " windows are dropped; `stream --etm` says why",
			    name, counts->dropped_windows, counts->windows);
	if (counts->mismatches)
		log_warning("%s: the code disagrees with the trace in %" PRIu64
			    " places, so it is not what ran and the figures are in doubt",
			    name, counts->mismatches);
}

static void set_running(struct etm *self, const char *provider)
{
	status_set_running(&self->report.status);
	TEXT_SET(self->report.status.provider, provider);
}

int etm_replay_recording(void *collector, int fd, struct etm_replay *replay)
{
	struct etm *self = collector;
	struct code_finder finder = { image_open_under, (void *)(self->environment->symfs ?: "") };
	struct recording_reader reader = {
		{ false, self->settings->deadline_ns, self->settings->pid, self->settings->quick,
		  finder },
		take,
		&(struct feed){ self, replay },
	};
	int result = recording_read(&reader, fd);

	if (!result && !replay->events) {
		TEXT_SET(reader.error,
			 reader.summary.cut ?
				 "it is cut short before any trace; copy or record it again" :
				 "CoreSight wrote no trace; check that the sink was free and that "
				 "something ran");
		result = -ENODATA;
	}
	if (result) {
		log_error("%s: %s", replay->name, reader.error);
		return result;
	}
	warn(replay->name, &reader.summary, &self->model->burst);
	replay->advance(replay->owner, reader.summary.when.to_ns);
	etm_model_end_recording(self->model, &reader.summary, 0);
	self->watched = reader.summary.when;
	set_running(self, "perf.data, decoded by libopencsd");
	return 0;
}

int etm_replay_profiles(void *collector, int fd, struct etm_replay *replay)
{
	struct etm *self = collector;
	struct profile_json_reader reader = { self->model->store };
	CLEANUP(cleanup_fclose) FILE *file = fdopen(dup(fd), "r");

	if (file)
		profile_json_read(&reader, file, SIZE_MAX);
	if (!reader.lines) {
		log_error("%s holds no profile that this version reads", replay->name);
		return -ENODATA;
	}
	if (reader.malformed_lines)
		log_warning("%s: %" PRIu64 " lines are damaged, and their counts are missing",
			    replay->name, reader.malformed_lines);
	replay->events = reader.lines;
	set_running(self, "saved profiles, which have no windows");
	return 0;
}
