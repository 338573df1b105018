/* Feeds the model from a file, in a replay. */
#include <errno.h>
#include <inttypes.h>

#include "common/text.h"
#include "core/log.h"
#include "etm/branch_stacks.h"
#include "etm/collector.h"
#include "etm/naming.h"
#include "etm/state.h"

#define DIGEST_LIMIT (1U << 18)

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

static struct decoder_options options_of(const struct etm *self)
{
	const char *root = self->environment->symfs ?: "";

	return (struct decoder_options){ false,
					 self->settings->deadline_ns,
					 self->settings->pid,
					 self->settings->quick,
					 { image_open_under, (void *)root, root } };
}

static void take_branch_stack(void *owner, const struct findings *findings, uint64_t time_ns)
{
	struct feed *feed = owner;

	feed->replay->events++;
	feed->replay->advance(feed->replay->owner, time_ns);
	etm_model_add_branch_stack(feed->self->model, findings, time_ns);
}

static int read_branch_stacks(struct etm *self, struct perf_file *file, struct etm_replay *replay)
{
	struct branch_stack_reader reader = { options_of(self), self->model->store,
					      take_branch_stack, &(struct feed){ self, replay } };

	branch_stacks_read(&reader, file);
	reader.summary.cut |= replay->cut;
	warn(replay->name, &reader.summary, &(struct etm_counts){ 0 });
	if (perf_file_facts(file)->branches_filtered)
		log_warning("%s holds only some kinds of branch, so what ran between them is "
			    "unknown; record with `perf record -b` for a compiler",
			    replay->name);
	self->lacks_names = true;
	set_running(self, "branch stacks in a perf.data");
	return 0;
}

static int read_trace(struct etm *self, struct perf_file *file, int fd, struct etm_replay *replay)
{
	struct recording_reader reader = { options_of(self), take, &(struct feed){ self, replay } };
	int result = recording_read_file(&reader, file, fd);

	reader.summary.cut |= replay->cut;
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
	/* Recordings of several hosts share no clock, so they have no duty cycle. */
	self->watched = self->recordings++ ? (struct interval){ 0 } : reader.summary.when;
	set_running(self, "perf.data, decoded by libopencsd");
	return 0;
}

int etm_replay_recording(void *collector, int fd, struct etm_replay *replay)
{
	const struct perf_facts *facts;
	struct perf_file *file;
	char error[256];
	int result = perf_file_open(fd, &file, error, sizeof(error));

	if (result && result != -ENOTSUP)
		log_error("%s: %s", replay->name, error);
	if (result)
		return result;
	facts = perf_file_facts(file);
	if (facts->branch_stacks && !(facts->has_trace && facts->cpu_count))
		result = read_branch_stacks(collector, file, replay);
	else if (facts->tracepoints && !facts->cpu_count && replay->read_tracepoints)
		result = replay->read_tracepoints(replay->owner, file, fd);
	else
		result = read_trace(collector, file, fd, replay);
	perf_file_free(file);
	return result;
}

void etm_replay_want(void *collector, const char *binary)
{
	TEXT_SET(((struct etm *)collector)->model->store->wanted, binary);
}

void etm_replay_end(void *collector)
{
	struct etm *self = collector;
	struct decoder_options options = options_of(self);

	if (self->lacks_names)
		naming_complete(&self->model->store, &options);
}

int etm_replay_profiles(void *collector, int fd, struct etm_replay *replay)
{
	struct etm *self = collector;
	struct profile_json_reader reader = { self->model->store };
	CLEANUP(cleanup_fclose) FILE *file = fdopen(dup(fd), "r");

	self->digests =
		self->digests ?: table_new(DIGEST_LIMIT, sizeof(uint64_t), sizeof(uint64_t));
	reader.digests = self->digests;
	if (file)
		profile_json_read(&reader, file, SIZE_MAX);
	if (!reader.lines) {
		log_error("%s holds no profile that this version reads", replay->name);
		return -ENODATA;
	}
	if (reader.malformed_lines)
		log_warning("%s: %" PRIu64 " lines are damaged, and their counts are missing",
			    replay->name, reader.malformed_lines);
	if (reader.cut)
		log_warning("%s: %" PRIu64 " of its profiles are cut short, and part of their "
			    "counts is missing; copy them again",
			    replay->name, reader.cut);
	if (reader.repeated)
		log_warning(
			"%s: %" PRIu64
			" of its profiles have come before, and are counted twice; give each once",
			replay->name, reader.repeated);
	self->lacks_names = true;
	replay->events = reader.lines;
	set_running(self, "saved profiles, which have no windows");
	return 0;
}
