/* hooks.c: has the opener attach the BPF programs, and reads their ring. */
#include "fence/hooks.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <event2/event.h>
#include <string.h>
#include <sys/mman.h>

#include "common/clock.h"
#include "common/file.h"
#include "common/socket.h"
#include "common/text.h"
#include "core/log.h"
#include "core/memory.h"
#include "core/worker.h"
#include "fence/shapes.h"
#include "fence_record.h"
#include "kernel/opener_bpf.h"

/* Records gather for this long, so that a busy screen does not wake us for each. */
#define GATHER_NS (20 * NS_PER_MS)
#define SLICE_RECORDS 4096
#define HOOKS_WITHOUT_DRM                                                               \
	"error destroy wait_end wait find_sleepers find_polls array_create array_init " \
	"chain_begin chain_end poll poll_end"
#define CHECK_BATCH 128
/* What a healthy machine had under way at the search is over by then. */
#define SEARCH_AGAIN_US 250000

_Static_assert(EVENT_FLIP - EVENT_ERROR == RECORD_FLIP, "records and events are in one order");

/* The last is a second look, which is taken only if the others have found something. */
static const char *const searches[] = { "find_sleepers", "find_polls", "find_in_drm",
					"find_in_drm" };

struct hooks {
	struct hooks_config config;
	struct opener_bpf *bpf;
	struct ring_buffer *ring;
	struct fence_shared *shared;
	struct event *readable;
	const struct event_shape *shapes[RECORD_KIND_COUNT];
	struct hooks_losses lost;
	uint64_t untracked;
	uint64_t jiffy_ns;
	/* The search for waits older than the hooks, and its iterators. */
	struct work search;
	int iterators[ARRAY_SIZE(searches)];
	bool searched;
	/* A commit from before its flip could be seen would look stuck for good. */
	uint64_t display_since_ns;
	unsigned int budget;
	bool paused;
	char error[160];
	uint64_t sources;
	const char *providers[SOURCE_COUNT];
	const char *faults[SOURCE_COUNT];
};

/* The hooks that each source needs. Others only add to it. */
static const char *const needs[SOURCE_COUNT][4] = {
	[SOURCE_FLIPS] = { "flip", "swap" },
	[SOURCE_COMMITS] = { "swap", "flip", "nonblocking" },
	[SOURCE_MEMBERS] = { "array_create", "chain_begin", "chain_end" },
	[SOURCE_POLLS] = { "poll", "poll_end" },
	[SOURCE_ERRORS] = { "error" },
	[SOURCE_TIMEOUTS] = { "timeout", "push_job" },
};

static const char *const checks_need[] = { "error", "destroy",	"wait_end", "wait",
					   "poll",  "poll_end", NULL };

static bool has_all(const struct hooks *hooks, const char *const *names)
{
	for (const char *const *name = names; *name; name++)
		if (!opener_bpf_attached(hooks->bpf, *name))
			return false;
	return hooks->ring && *names;
}

static bool gives(const struct hooks *hooks, enum fence_source source)
{
	return has_all(hooks, needs[source]);
}

static const char *find_provider(const struct hooks *hooks, enum fence_source source)
{
	const char *section = opener_bpf_hook(hooks->bpf, needs[source][0])->section;

	if (strncmp(section, "fentry", strlen("fentry")) == 0)
		return "BPF fentry";
	return strncmp(section, "kprobe", strlen("kprobe")) == 0 ? "BPF kprobe" : "BPF tracepoint";
}

static const char *find_fault(const struct hooks *hooks, enum fence_source source)
{
	if (needs[source][0] && hooks->error[0])
		return hooks->error;
	for (const char *const *name = needs[source]; *name; name++)
		if (opener_bpf_hook(hooks->bpf, *name)->state == HOOK_FAILED)
			return "the kernel refused a BPF hook";
	return NULL;
}

/* Every tick asks for the status, and only an answer of the opener changes it. */
static void review_hooks(struct hooks *hooks)
{
	hooks->sources =
		gives(hooks, SOURCE_FLIPS) ? 1U << SOURCE_EXACT_FLIPS | 1U << SOURCE_SAFE_FLIPS : 0;
	if (has_all(hooks, checks_need))
		hooks->sources |= 1U << SOURCE_CHECKS;
	for (enum fence_source source = 0; source < SOURCE_COUNT; source++) {
		bool given = gives(hooks, source);

		hooks->sources |= (uint64_t)given << source;
		hooks->providers[source] = given ? find_provider(hooks, source) : NULL;
		hooks->faults[source] = given ? NULL : find_fault(hooks, source);
	}
}

uint64_t hooks_sources(const struct hooks *hooks)
{
	return hooks ? hooks->sources : 0;
}

const char *hooks_provider(const struct hooks *hooks, enum fence_source source)
{
	return hooks ? hooks->providers[source] : NULL;
}

const char *hooks_fault(const struct hooks *hooks, enum fence_source source)
{
	return hooks ? hooks->faults[source] : NULL;
}

/* A scheduler with no timeout has LONG_MAX. */
static uint64_t timeout_ns(const struct hooks *hooks, uint64_t jiffies)
{
	return jiffies < INT64_MAX / hooks->jiffy_ns ? jiffies * hooks->jiffy_ns : INT64_MAX;
}

/* Each shape prints, and its fact uses, only the slots that concern it. */
static void fill_slots(const struct hooks *hooks, struct trace_event *event,
		       const struct fence_record *record, size_t size)
{
	event_set_number(event, SLOT_CONTEXT, record->context);
	event_set_number(event, SLOT_SEQNO, record->seqno);
	event_set_number(event, SLOT_OTHER_CONTEXT, record->other_context);
	event_set_number(event, SLOT_OTHER_SEQNO, record->other_seqno);
	event_set_number(event, SLOT_VALUE, record->value);
	if (record->kind == RECORD_JOB_LIMIT)
		event_set_number(event, SLOT_PERIOD, timeout_ns(hooks, record->value));
	if (size <= NO_DEVICE_BYTES)
		return;
	if (size > NO_NAME_BYTES)
		event_set_text(event, record->kind == RECORD_SCREEN ? SLOT_REASON : SLOT_TIMELINE,
			       record->name);
	event_set_number(event, SLOT_HANDLE, record->commit);
	event_set_number(event, SLOT_CRTC, record->crtc);
	event_set_number(event, SLOT_SEQ, record->seq);
	event_set_number(event, SLOT_FLAGS, record->flags);
	event_set_number(event, SLOT_PERIOD, record->period_ns);
	event_set_text(event, SLOT_DEVICE, record->device);
}

static int take_record(void *owner, void *data, size_t size)
{
	struct hooks *hooks = owner;
	struct fence_record record = { 0 };
	struct trace_event event;

	memcpy(&record, data, MIN(size, sizeof(record)));
	record.comm[sizeof(record.comm) - 1] = record.device[sizeof(record.device) - 1] = '\0';
	record.name[sizeof(record.name) - 1] = '\0';
	if (record.kind >= RECORD_KIND_COUNT ||
	    (record.kind >= RECORD_VBLANK_DEVICE && record.kind != RECORD_SCREEN &&
	     record.time_ns < hooks->display_since_ns))
		return 0;
	event = (struct trace_event){
		.shape = hooks->shapes[record.kind],
		.time_ns = record.time_ns,
		.resolution_ns = 1,
		.cpu = record.cpu,
		.pid = record.tid,
		.tgid = record.tgid,
		.comm = record.comm,
	};
	fill_slots(hooks, &event, &record, size);
	trace_source_inject(hooks->config.source, &event);
	return --hooks->budget ? 0 : -EAGAIN;
}

/* How far the kernel's @counter has grown past *@seen. */
static uint64_t take_growth(const uint64_t *counter, uint64_t *seen)
{
	uint64_t growth = __atomic_load_n(counter, __ATOMIC_RELAXED) - *seen;

	*seen += growth;
	return growth;
}

struct hooks_losses hooks_drain(struct hooks *hooks)
{
	if (!hooks || !hooks->ring)
		return (struct hooks_losses){ 0 };
	hooks->budget = SLICE_RECORDS;
	if (ring_buffer__consume(hooks->ring) == -EAGAIN)
		environment_wake(hooks->config.environment, "fence", 0);
	event_add(hooks->readable, NULL);
	return (struct hooks_losses){ take_growth(&hooks->shared->lost, &hooks->lost.detail),
				      take_growth(&hooks->shared->lost_vital, &hooks->lost.vital) };
}

/* A job's own; of an array or a chain, the longest of its jobs that are still pending. */
static uint64_t timeout_of(int map, const struct fence_pending *entry)
{
	uint64_t jiffies = entry->timeout_jiffies;

	for (size_t i = 0; i < MIN(entry->job_count, PENDING_JOBS); i++) {
		struct fence_pending job;

		if (bpf_map_lookup_elem(map, &entry->jobs[i], &job) == 0)
			jiffies = MAX(jiffies, job.timeout_jiffies);
	}
	return jiffies;
}

static void inject_pending(struct hooks *hooks, struct trace_event event, int map, uint64_t id,
			   struct fence_pending *entry)
{
	uint64_t now_ns = event.time_ns;
	bool waited = entry->waiters > 0 || entry->left_ns + WAIT_AGAIN_NS > now_ns;

	if (!waited && !entry->timeout_jiffies && !entry->vital)
		return;
	entry->comm[sizeof(entry->comm) - 1] = '\0';
	event.pid = entry->tid;
	event.tgid = entry->tgid;
	event.comm = entry->comm;
	event_set_number(&event, SLOT_CONTEXT, fence_context(id));
	event_set_number(&event, SLOT_SEQNO, fence_seqno(id));
	event_set_number(&event, SLOT_HANDLE,
			 waited ? MIN(entry->waiter, WAITER_NONE) : WAITER_NONE);
	event_set_number(&event, SLOT_VALUE, now_ns - MIN(entry->since_ns, now_ns));
	event_set_number(&event, SLOT_PERIOD, timeout_ns(hooks, timeout_of(map, entry)));
	event_set_number(&event, SLOT_FLAGS, entry->found);
	trace_source_inject(hooks->config.source, &event);
}

static void give_up_checks(struct hooks *hooks, int error)
{
	log_warning("the kernel's pending fences cannot be read (%s), so a gap leaves them unknown",
		    strerror(-error));
	hooks->sources &= ~(1ULL << SOURCE_CHECKS);
	hooks->config.attached(hooks->config.owner);
}

/* It bears the time before the reading: whatever is missing had ended by then, or soon after. */
void hooks_check(struct hooks *hooks)
{
	struct trace_event event = { .shape = fence_shape(EVENT_PENDING),
				     .time_ns = clock_now_ns(),
				     .resolution_ns = 1,
				     .comm = "" };
	int map = opener_bpf_map(hooks->bpf, "pending"), result = 0;
	struct fence_pending entries[CHECK_BATCH];
	uint64_t ids[CHECK_BATCH];
	uint32_t bucket;

	for (void *from = NULL; !result; from = &bucket) {
		uint32_t count = CHECK_BATCH;

		result = bpf_map_lookup_batch(map, from, &bucket, ids, entries, &count, NULL);
		if (result && result != -ENOENT) {
			give_up_checks(hooks, result);
			return;
		}
		for (uint32_t i = 0; i < count; i++)
			inject_pending(hooks, event, map, ids[i], &entries[i]);
	}
	event.shape = fence_shape(EVENT_CHECKED);
	event_set_number(&event, SLOT_VALUE,
			 take_growth(&hooks->shared->untracked, &hooks->untracked));
	trace_source_inject(hooks->config.source, &event);
}

void hooks_repeat_screens(struct hooks *hooks)
{
	if (hooks && hooks->shared)
		hooks->shared->screen_round++;
}

/* The iterators write nothing, and a read returns after each million objects. */
static void iterate(int iterator)
{
	char none;

	while (read(iterator, &none, 1) < 0 && errno == EAGAIN)
		continue;
}

static void run_search(void *owner)
{
	struct hooks *hooks = owner;
	size_t last = ARRAY_SIZE(searches) - 1;

	for (size_t i = 0; i < last; i++)
		iterate(hooks->iterators[i]);
	if (!hooks->shared->found)
		return;
	usleep(SEARCH_AGAIN_US);
	hooks->shared->searches++;
	iterate(hooks->iterators[last]);
}

static void after_search(void *owner)
{
	struct hooks *hooks = owner;

	close_all(hooks->iterators, ARRAY_SIZE(hooks->iterators));
	if (hooks->config.attached)
		hooks->config.attached(hooks->config.owner);
}

static void start_search(struct hooks *hooks)
{
	bool refused = false;

	hooks->searched = true;
	for (size_t i = 0; i < ARRAY_SIZE(searches); i++) {
		int link = opener_bpf_link(hooks->bpf, searches[i]);

		hooks->iterators[i] = link < 0 ? -1 : bpf_iter_create(link);
		refused |= hooks->iterators[i] < 0 &&
			   opener_bpf_hook(hooks->bpf, searches[i])->state != HOOK_UNTRIED;
	}
	if (refused)
		log_warning("BPF cannot search the threads and their files, so a wait for a fence "
			    "that began before now may not be seen");
	hooks->search = (struct work){ run_search, after_search, hooks };
	worker_give(hooks->config.environment->worker, &hooks->search);
}

static void on_readable(evutil_socket_t fd, short what, void *owner)
{
	const struct environment *environment = ((struct hooks *)owner)->config.environment;

	environment_wake(environment, "fence", GATHER_NS);
}

static bool open_ring(struct hooks *hooks)
{
	int fd = opener_bpf_map(hooks->bpf, "records");

	if (!hooks->shared)
		hooks->shared = opener_bpf_mmap(hooks->bpf, ".bss", sizeof(*hooks->shared), 1);
	if (!hooks->shared || fd < 0)
		return false;
	hooks->shared->paused = hooks->paused;
	hooks->ring = ring_buffer__new(fd, take_record, hooks, NULL);
	if (!hooks->ring)
		return false;
	hooks->readable = memory_must(
		event_new(hooks->config.environment->loop, fd, EV_READ, on_readable, hooks));
	event_add(hooks->readable, NULL);
	return true;
}

static void on_attached(void *owner, int error, const char *message)
{
	struct hooks *hooks = owner;

	TEXT_SET(hooks->error, error ? message : NULL);
	if (!error && !hooks->ring && !open_ring(hooks))
		TEXT_SET(hooks->error, "the ring of the BPF programs cannot be mapped");
	review_hooks(hooks);
	if (hooks->display_since_ns == NEVER && gives(hooks, SOURCE_FLIPS))
		hooks->display_since_ns = clock_now_ns();
	if (!hooks->searched && hooks->sources >> SOURCE_CHECKS & 1)
		start_search(hooks);
	else
		hooks->config.attached(hooks->config.owner);
}

struct hooks *hooks_new(const struct hooks_config *config)
{
	struct hooks *hooks = memory_new(1, sizeof(*hooks));
	struct timespec jiffy;

	clock_getres(CLOCK_MONOTONIC_COARSE, &jiffy);
	hooks->jiffy_ns = MAX(jiffy.tv_nsec, 1);
	hooks->config = *config;
	hooks->display_since_ns = NEVER;
	hooks->bpf = opener_bpf_new(config->environment->loop, "fence", on_attached, hooks);
	for (int kind = 0; kind < RECORD_KIND_COUNT; kind++)
		hooks->shapes[kind] = fence_shape(EVENT_ERROR + kind);
	return hooks;
}

void hooks_free(struct hooks *hooks)
{
	if (!hooks)
		return;
	hooks->config.attached = NULL;
	worker_finish(hooks->config.environment->worker, &hooks->search);
	if (hooks->readable)
		event_free(hooks->readable);
	ring_buffer__free(hooks->ring);
	if (hooks->shared)
		munmap(hooks->shared, sizeof(*hooks->shared));
	opener_bpf_free(hooks->bpf);
	free(hooks);
}

/* The syncobj hooks would attach without DRM, but with none of its types to look for. */
void hooks_attach(struct hooks *hooks)
{
	bool has_drm = file_exists("/sys/class/drm");

	opener_bpf_attach(hooks->bpf, has_drm ? NULL : HOOKS_WITHOUT_DRM);
}

bool hooks_busy(const struct hooks *hooks)
{
	return hooks && (opener_bpf_busy(hooks->bpf) || hooks->search.pending);
}

void hooks_pause(struct hooks *hooks, bool paused)
{
	if (!hooks)
		return;
	hooks->paused = paused;
	if (hooks->shared)
		hooks->shared->paused = paused;
}
