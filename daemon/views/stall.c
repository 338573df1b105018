/* The method Stall: the longest time for which a VM wanted to run and could not. */
#include <errno.h>

#include "views/origin.h"
#include "views/recorder_parts.h"
#include "views/span_report.h"

#define RECENT_NS (60 * NS_PER_S)

struct parameters {
	char vm[SPAN_NAME_BYTES];
};

struct stall {
	struct span_report span;
	uint64_t stall_ns;
	uint64_t stalls;
	uint64_t wall_offset_ns;

	const char *vm;
	uint64_t tid;
	const struct span *worst;
	const struct span_ring *worst_ring;
	struct threads *threads;
};

static const struct field parameter_rows[] = {
	FIELD(struct parameters, vm, TEXT, "The VM's name, or the number of a vCPU's thread."),
};
const struct field_table stall_parameter_fields =
	FIELD_TABLE("StallParameters", struct parameters, parameter_rows);

static const struct field rows[] = {
	FIELD(struct stall, span, OBJECT, "A long_wait, a long_exit or a stay.",
	      .table = &span_report_fields),
	FIELD(struct stall, stall_ns, NUMBER, "Its length; for an exit, without halts and waits."),
	FIELD(struct stall, stalls, NUMBER,
	      "How many it was chosen from. Live, of the last minute."),
	FIELD(struct stall, wall_offset_ns, NUMBER, "Add this to a time for Unix time."),
};
const struct field_table stall_fields = FIELD_TABLE("Stall", struct stall, rows);

static void visit(void *self, const struct span_ring *ring, const struct span *span)
{
	struct stall *stall = self;
	uint64_t length_ns = span_role(ring, span) == ROLE_EXIT ? span->values[EXIT_HANDLING_NS] :
								  span_duration_ns(span);

	if (length_ns == UNKNOWN || !span->pid ||
	    (span->pid != stall->tid && !span_is_of(stall->threads, ring, span, stall->vm)))
		return;
	stall->stalls++;
	if (stall->worst && length_ns <= stall->stall_ns)
		return;
	stall->worst = span;
	stall->worst_ring = ring;
	stall->stall_ns = length_ns;
}

int stall_call(void *self, struct call *call)
{
	const struct parameters *parameters = call->parameters;
	const struct recorder *recorder = self;
	struct stall *stall = call->state = calloc(1, sizeof(*stall));
	struct interval when = { 0, NEVER };

	if (!stall)
		return call_fail(call, -ENOMEM, "the daemon is out of memory; try again");
	if (!parameters->vm[0])
		return call_fail(call, -EINVAL,
				 "name a VM; `hyptracectl snapshot --hyp` lists them");
	stall->vm = parameters->vm;
	if (!stall->vm[strspn(stall->vm, "0123456789")])
		stall->tid = strtoull(stall->vm, NULL, 10);
	stall->threads = recorder->hub->environment.threads;
	if (recorder->hub->environment.live)
		when.from_ns = call->now_ns - MIN(call->now_ns, RECENT_NS);

	history_each(&recorder->history, ROLE(STAY) | ROLE(EXIT) | ROLE(VCPU_WAIT), when, visit,
		     stall);
	if (!stall->worst)
		return call_fail(
			call, -ENOENT,
			"no recent stall of a VM named \"%s\" is in memory; `hyptracectl "
			"snapshot --hyp` lists the VMs, and a vCPU's thread number will do too",
			stall->vm);
	span_report_fill(&stall->span, stall->worst_ring, stall->worst);
	stall->wall_offset_ns = origin_wall_offset_ns(recorder->hub);
	call->reply = stall;
	return CALL_DONE;
}
