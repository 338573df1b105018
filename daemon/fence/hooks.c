/* hooks.c: has the opener attach the BPF programs, and reads their ring. */
#include "fence/hooks.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <event2/event.h>
#include <string.h>
#include <sys/mman.h>

#include "common/clock.h"
#include "common/file.h"
#include "common/text.h"
#include "core/memory.h"
#include "fence/shapes.h"
#include "fence_record.h"
#include "kernel/opener_bpf.h"

/* Records gather for this long, so that a busy screen does not wake us for each. */
#define GATHER_NS (20 * NS_PER_MS)
#define SLICE_RECORDS 4096
#define HOOKS_WITHOUT_DRM "error array_create array_init chain_begin chain_end poll poll_end"

_Static_assert(EVENT_FLIP - EVENT_ERROR == RECORD_FLIP, "records and events are in one order");

struct hooks {
	struct hooks_config config;
	struct opener_bpf *bpf;
	struct ring_buffer *ring;
	struct fence_shared *shared;
	struct event *readable;
	const struct event_shape *shapes[RECORD_KIND_COUNT];
	uint64_t lost;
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
	[SOURCE_TIMEOUTS] = { "timeout" },
};

static bool gives(const struct hooks *hooks, enum fence_source source)
{
	if (!hooks->ring || !needs[source][0])
		return false;
	for (const char *const *name = needs[source]; *name; name++)
		if (!opener_bpf_attached(hooks->bpf, *name))
			return false;
	return true;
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
	hooks->sources = gives(hooks, SOURCE_FLIPS) ? 1U << SOURCE_EXACT_FLIPS : 0;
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

/* Each shape prints, and its fact uses, only the slots that concern it. */
static void fill_slots(struct trace_event *event, const struct fence_record *record)
{
	event_set_number(event, SLOT_CONTEXT, record->context);
	event_set_number(event, SLOT_SEQNO, record->seqno);
	event_set_number(event, SLOT_OTHER_CONTEXT, record->other_context);
	event_set_number(event, SLOT_OTHER_SEQNO, record->other_seqno);
	event_set_number(event, SLOT_VALUE, record->value);
	if (record->kind < RECORD_JOB_DEVICE || record->kind == RECORD_JOB_TIMEOUT)
		return;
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
	if (record.kind >= RECORD_KIND_COUNT ||
	    (record.kind >= RECORD_VBLANK_DEVICE && record.time_ns < hooks->display_since_ns))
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
	fill_slots(&event, &record);
	trace_source_inject(hooks->config.source, &event);
	return --hooks->budget ? 0 : -EAGAIN;
}

uint64_t hooks_drain(struct hooks *hooks)
{
	const struct environment *environment;
	uint64_t lost;

	if (!hooks || !hooks->ring)
		return 0;
	environment = hooks->config.environment;
	hooks->budget = SLICE_RECORDS;
	if (ring_buffer__consume(hooks->ring) == -EAGAIN)
		environment_wake(environment, "fence", 0);
	event_add(hooks->readable, NULL);
	lost = __atomic_load_n(&hooks->shared->lost, __ATOMIC_RELAXED) - hooks->lost;
	hooks->lost += lost;
	return lost;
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
	hooks->config.attached(hooks->config.owner);
}

struct hooks *hooks_new(const struct hooks_config *config)
{
	struct hooks *hooks = memory_new(1, sizeof(*hooks));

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
	return hooks && opener_bpf_busy(hooks->bpf);
}

void hooks_pause(struct hooks *hooks, bool paused)
{
	if (!hooks)
		return;
	hooks->paused = paused;
	if (hooks->shared)
		hooks->shared->paused = paused;
}
