#include "hyp/probes.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <string.h>

#include "common/clock.h"
#include "common/socket.h"
#include "common/text.h"
#include "core/log.h"
#include "core/memory.h"
#include "core/worker.h"
#include "hyp/call_lines.h"
#include "hyp/hvc_sites.h"
#include "kernel/opener.h"

#define KERNEL_BTF "/sys/kernel/btf/vmlinux"
#define DRAIN_NS (100 * NS_PER_MS)
/* More than the ring holds: a writer cannot keep us in one drain. */
#define RECORDS_PER_DRAIN 65536

struct reply {
	uint64_t sites;
	uint64_t probed;
	const char *unprobed;
};

struct hyp_probes {
	const struct environment *environment;
	const struct hyp_settings *settings;
	struct hyp_model *model;
	bool started;
	/* Open calls of ProbeHypercalls. */
	size_t holders;

	struct work naming;
	struct hypercall_names *read_names;
	int names_error;
	bool names_tried;

	struct opener_call *asking;
	/* Not empty after a failure, until the next start or request. */
	char fault[256];
	const char *remedy;
	/* NULL unless the probes are in place. */
	struct ring_buffer *ring;
	/* Each probe takes a grace period to remove, so that is the worker's job. */
	struct work closing;
	int fds[1 + 2 * HVC_SITE_LIMIT];
	size_t fd_count;
	unsigned int left;
	uint64_t lost;
	uint64_t calls;

	struct hvc_answer answer;
	struct reply reply;
	char provider[64];
	char unprobed[2048];
};

static const struct field reply_rows[] = {
	FIELD(struct reply, sites, NUMBER, "The kernel's call sites of hypercalls."),
	FIELD(struct reply, probed, NUMBER, "Those that have probes now."),
	FIELD(struct reply, unprobed, STRING, "The others, and why."),
};
const struct field_table hyp_probes_reply_fields =
	FIELD_TABLE("HypercallProbes", struct reply, reply_rows);

static void wake(const struct hyp_probes *probes)
{
	environment_wake(probes->environment, "hyp", 0);
}

static void read_names(void *self)
{
	struct hyp_probes *probes = self;

	probes->names_error = hypercall_names_read(probes->read_names, KERNEL_BTF);
}

static void have_names(void *self)
{
	struct hyp_probes *probes = self;

	probes->model->tally.names = *probes->read_names;
	free(TAKE_PTR(probes->read_names));
	hyp_probes_tap_changed(probes, clock_now_ns());
	if (probes->started)
		wake(probes);
}

static void close_probes(void *self)
{
	const struct hyp_probes *probes = self;

	close_all(probes->fds, probes->fd_count);
}

static void have_closed(void *self)
{
	struct hyp_probes *probes = self;

	probes->fd_count = 0;
	if (probes->started)
		wake(probes);
}

struct hyp_probes *hyp_probes_new(const struct environment *environment,
				  const struct hyp_settings *settings, struct hyp_model *model)
{
	struct hyp_probes *probes = memory_reserve(sizeof(*probes));

	probes->environment = environment;
	probes->settings = settings;
	probes->model = model;
	probes->naming = (struct work){ read_names, have_names, probes };
	probes->closing = (struct work){ close_probes, have_closed, probes, .serving = true };
	return probes;
}

void hyp_probes_free(struct hyp_probes *probes)
{
	if (!probes)
		return;
	hyp_probes_stop(probes);
	if (probes->naming.pending)
		worker_finish(probes->environment->worker, &probes->naming);
	if (probes->closing.pending)
		worker_finish(probes->environment->worker, &probes->closing);
	memory_release(probes, sizeof(*probes));
}

static void take_loss(struct hyp_probes *probes, uint64_t count, uint64_t time_ns)
{
	probes->model->lost_calls += count;
	call_line_tap_loss(probes->environment, count, time_ns);
}

static void take_call(struct hyp_probes *probes, const struct hvc_record *record)
{
	const struct thread *thread = threads_peek(probes->environment->threads, record->pid);
	char process[sizeof(record->process)];
	const struct hypercall call = { { record->start_ns, record->end_ns },
					record->number,
					record->cpu,
					record->tid,
					record->pid,
					probes->answer.sites[record->site].function,
					thread->vm[0] ? thread->vm : process };

	text_copy(process, sizeof(process), record->process, sizeof(process));
	probes->calls++;
	call_line_tap(probes->environment, &call);
	hypercalls_add(hyp_model_calls(probes->model), &call);
}

static int on_record(void *self, void *data, size_t size)
{
	struct hyp_probes *probes = self;
	const struct hvc_record *record = data;

	if (record->lost > probes->lost)
		take_loss(probes, record->lost - probes->lost, record->start_ns);
	probes->lost = MAX(probes->lost, record->lost);
	if (record->number < HYPERCALL_NUMBER_LIMIT && record->cpu < CPU_LIMIT &&
	    record->site < probes->answer.count && record->start_ns <= record->end_ns)
		take_call(probes, record);
	else
		take_loss(probes, 1, record->start_ns);
	return --probes->left ? 0 : -EAGAIN;
}

static void drain(void *self)
{
	struct hyp_probes *probes = self;

	probes->left = RECORDS_PER_DRAIN;
	if (probes->ring)
		ring_buffer__consume(probes->ring);
}

static void describe_sites(struct hyp_probes *probes)
{
	struct reply *reply = &probes->reply;

	*reply = (struct reply){ probes->answer.count, probes->answer.count, probes->unprobed };
	probes->unprobed[0] = '\0';
	for (size_t i = 0; i < probes->answer.count; i++) {
		const struct hvc_site *site = &probes->answer.sites[i];
		size_t used = strlen(probes->unprobed);

		if (site->obstacle == HVC_PROBED)
			continue;
		reply->probed--;
		snprintf(probes->unprobed + used, sizeof(probes->unprobed) - used, "%s%s+%#x (%s)",
			 used ? ", " : "not probed: ", site->function, site->offset,
			 hvc_obstacle_text(site->obstacle));
	}
	snprintf(probes->provider, sizeof(probes->provider), "kprobes on %u of %u call sites",
		 (unsigned int)reply->probed, (unsigned int)reply->sites);
}

static void fail(struct hyp_probes *probes, const char *fault, const char *remedy)
{
	TEXT_SET(probes->fault, fault);
	probes->remedy = remedy;
	log_warning("hypercalls are not probed: %s", fault);
}

static void take_probes(struct hyp_probes *probes, struct opener_answer *answer)
{
	memcpy(&probes->answer, answer->body, sizeof(probes->answer));
	probes->answer.count = MIN(probes->answer.count, HVC_SITE_LIMIT);
	probes->ring = ring_buffer__new(answer->fds[0], on_record, probes, NULL);
	if (!probes->ring) {
		fail(probes, "their ring cannot be mapped", "raise the unit's MemoryMax");
		return;
	}
	for (size_t i = 0; i < answer->fd_count; i++)
		probes->fds[probes->fd_count++] = TAKE_FD(answer->fds[i]);
	probes->lost = 0;
	describe_sites(probes);
	hypercalls_on_empty(hyp_model_calls(probes->model), drain, probes);
}

static void on_answer(void *self, struct opener_answer *answer)
{
	struct hyp_probes *probes = self;

	probes->asking = NULL;
	if (answer->error)
		fail(probes, answer->message, answer->unanswered ? OPENER_REMEDY : NULL);
	else if (answer->size != sizeof(probes->answer) || !answer->fd_count ||
		 answer->fd_count > ARRAY_SIZE(probes->fds))
		fail(probes, "the opener is of another version", "restart hyptraced");
	else
		take_probes(probes, answer);
	wake(probes);
}

static void remove_probes(struct hyp_probes *probes)
{
	opener_cancel(TAKE_PTR(probes->asking));
	if (!probes->ring)
		return;
	drain(probes);
	ring_buffer__free(TAKE_PTR(probes->ring));
	worker_give(probes->environment->worker, &probes->closing);
}

static bool are_wanted(const struct hyp_probes *probes)
{
	int setting = probes->settings->hypercalls;

	return probes->started && setting != HYPERCALLS_NEVER &&
	       (probes->holders || setting == HYPERCALLS_ALWAYS);
}

/* The names come first, so that the first stay has one; and old probes would hide the code. */
static void ask_for_probes(struct hyp_probes *probes)
{
	const struct opener_question question = { "hypercalls",
						  .command = probes->environment->opener };

	if (!probes->ring && !probes->asking && !probes->fault[0] && !probes->naming.pending &&
	    !probes->closing.pending)
		probes->asking =
			opener_ask(probes->environment->loop, &question, on_answer, probes);
}

/* The kernel's BTF is megabytes, so it is read only once there is something to name. */
static void ask_for_names(struct hyp_probes *probes)
{
	if (probes->names_tried || !probes->started ||
	    !(are_wanted(probes) || probes->model->tally.has_numbers))
		return;
	probes->names_tried = true;
	probes->read_names = memory_new(1, sizeof(*probes->read_names));
	worker_give(probes->environment->worker, &probes->naming);
}

uint64_t hyp_probes_tick(struct hyp_probes *probes, uint64_t now_ns)
{
	ask_for_names(probes);
	if (are_wanted(probes))
		ask_for_probes(probes);
	else
		remove_probes(probes);
	drain(probes);
	return probes->ring ? now_ns + DRAIN_NS : NEVER;
}

void hyp_probes_start(struct hyp_probes *probes)
{
	probes->started = true;
	probes->fault[0] = '\0';
	hyp_probes_tick(probes, clock_now_ns());
}

void hyp_probes_stop(struct hyp_probes *probes)
{
	probes->started = false;
	remove_probes(probes);
}

void hyp_probes_tap_changed(struct hyp_probes *probes, uint64_t now_ns)
{
	call_line_tap_names(probes->environment, &probes->model->tally.names, now_ns);
}

static struct source_status status_of_probes(const struct hyp_probes *probes)
{
	enum source_state state = probes->calls ? SOURCE_FLOWING : SOURCE_SILENT;

	return (struct source_status){
		.source = "hypercall_probes",
		.state = source_state_name(probes->ring ? state : SOURCE_MISSING),
		.provider = probes->ring ? probes->provider : NULL,
		.reason = probes->ring ? probes->unprobed : probes->fault,
		.remedy = probes->ring ? NULL : probes->remedy,
		.events = probes->calls,
	};
}

static struct source_status status_of_names(const struct hyp_probes *probes)
{
	return (struct source_status){
		.source = "hypercall_names",
		.state = source_state_name(SOURCE_MISSING),
		.provider = KERNEL_BTF,
		.reason = hypercall_names_fault(probes->names_error),
		.remedy = "build the kernel with CONFIG_DEBUG_INFO_BTF, or replay a recording "
			  "with --btf",
		.events = UNKNOWN,
	};
}

size_t hyp_probes_status(struct hyp_probes *probes, struct status *status,
			 struct source_status sources[HYP_PROBE_SOURCES])
{
	size_t count = 0;

	if (are_wanted(probes)) {
		status->starting |= !probes->ring && !probes->fault[0];
		status->unfinished |= probes->fault[0] && probes->remedy;
		if (probes->ring || probes->fault[0])
			sources[count++] = status_of_probes(probes);
	}
	if (!probes->naming.pending && probes->names_error)
		sources[count++] = status_of_names(probes);
	return count;
}

/* A call's state is the probes until it has had its reply, and then that reply. */
int hyp_probes_next(struct hyp_probes *probes, struct call *call)
{
	if (probes->fault[0])
		return call_fail(call, -EIO, "hypercalls cannot be probed: %s%s%s", probes->fault,
				 probes->remedy ? "; " : "", probes->remedy ?: "");
	if (!are_wanted(probes))
		return call_fail(call, -EINVAL,
				 "the configuration forbids probing hypercalls; see `enabled` and "
				 "`hypercalls` in the section [hyp]");
	if (!probes->ring || call->state != probes)
		return CALL_WAIT;
	call->reply = call->state = &probes->reply;
	return CALL_MORE;
}

int hyp_probes_call(struct hyp_probes *probes, struct call *call)
{
	if (!probes->environment->live)
		return call_fail(call, -EINVAL, "a replay has no kernel to probe");
	call->state = probes;
	probes->holders++;
	probes->fault[0] = '\0';
	wake(probes);
	return hyp_probes_next(probes, call);
}

void hyp_probes_close(struct hyp_probes *probes, struct call *call)
{
	if (!call->state)
		return;
	probes->holders--;
	wake(probes);
}
