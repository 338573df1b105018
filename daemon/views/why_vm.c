/* Why for a VM: where most of its lost time went, and its worst single stall. */
#include <errno.h>
#include <string.h>

#include "common/words.h"
#include "views/why_parts.h"

/* An incident names the VM that fared worst only if it lost this much. */
#define NOTABLE_SHARE 0.1

struct search {
	struct threads *threads;
	const char *vm;
	uint64_t tid;
	/* Of the VM that the KVM collector knows by that name; else 0. */
	uint32_t pid;
	const struct span_ring *ring;
	const struct span *worst;
	uint64_t stall_ns;
	uint64_t stalls;
};

static bool is_wanted(const struct search *search, const struct span_ring *ring,
		      const struct span *span)
{
	if (!span->pid)
		return false;
	if (search->pid)
		return (threads_peek(search->threads, span->pid)->pid ?: span->pid) == search->pid;
	return !search->vm[0] || span->pid == search->tid ||
	       span_is_of(search->threads, ring, span, search->vm);
}

static void visit(void *self, const struct span_ring *ring, const struct span *span)
{
	struct search *search = self;
	uint64_t length_ns = span_role(ring, span) == ROLE_EXIT ? span->values[EXIT_HANDLING_NS] :
								  span_duration_ns(span);

	if (length_ns == UNKNOWN || !is_wanted(search, ring, span))
		return;
	search->stalls++;
	if (search->worst && length_ns <= search->stall_ns)
		return;
	search->ring = ring;
	search->worst = span;
	search->stall_ns = length_ns;
}

static void give_verdict(const struct hub *hub, const char *asked, struct why *why)
{
	const struct span_report *span = why->span;
	const char *vm = threads_get(hub->environment.threads, span->pid)->vm;
	const char *among = hub->environment.live ? "in memory from the last minute" :
						    "in memory at the capture's end";

	if (!vm[0])
		vm = span->process ?: asked[0] ? asked : "A VM";
	SAY(why->explanation.verdict, "%s stalled for %s at %s, the worst of %s %s.", vm,
	    format_duration(ratio(why->stall_ns, 1)).text,
	    format_time(ratio(span->start_ns, 1), ratio(why->wall_offset_ns, 1)).text,
	    format_count(ratio(why->stalls, 1)).text, asked[0] ? among : "of all VMs in that time");
}

/* Only what took most of the wait is named. */
static void blame_wait(const struct environment *environment, const struct span *span,
		       struct explanation *out)
{
	uint64_t half_ns = span_duration_ns(span) / 2;
	struct activity_sum sum;

	activity_sum(&environment->activity, span->pid, span_interval(span), &sum);
	if (sum.ns[ACTIVITY_THROTTLED] > half_ns) {
		cause_set(&out->cause, CAUSE_LIMIT,
			  threads_get(environment->threads, span->pid)->cgroup);
		out->inferred = sum.longest[ACTIVITY_THROTTLED].inferred;
		SAY(out->because, ", %s by its cgroup's limit",
		    out->inferred ? "probably held" : "held");
	} else if (sum.behind_ns > half_ns) {
		cause_set_thread(&out->cause, environment->threads, &sum.behind);
		SAY(out->because, ", behind %s", out->cause.name);
	}
}

static void blame(const struct hub *hub, const struct search *search, struct why *why)
{
	struct explanation *out = &why->explanation;
	const struct span_report *span = why->span;
	enum span_role role = span_role(search->ring, search->worst);
	const char *reason = span->label ?: "unknown";
	struct word cpu = format_id(ratio(span->cpu, 1));

	SAY(out->because, "thread %u ", search->worst->pid);
	if (role == ROLE_VCPU_WAIT) {
		SAY(out->because, "was ready to run, and waited that long for CPU %s", cpu.text);
		blame_wait(&hub->environment, search->worst, out);
	} else if (role == ROLE_EXIT) {
		cause_set(&out->cause, CAUSE_EXIT, span->label);
		SAY(out->because,
		    "left the guest for %s, and the host took that long to handle it on CPU %s",
		    reason, cpu.text);
	} else {
		cause_set(&out->cause, CAUSE_HYPERVISOR, span->label);
		SAY(out->because, "stayed that long in the hypervisor, for %s, on CPU %s", reason,
		    cpu.text);
	}
	SAY(out->because, ".");
	if (span->duration_ns != UNKNOWN && span->duration_ns > why->stall_ns)
		SAY(out->because, " It was halted or without a CPU for %s more.",
		    format_duration(ratio(span->duration_ns - why->stall_ns, 1)).text);
}

static void explain_stall(const struct hub *hub, const struct search *search, struct why *why)
{
	span_report_fill(&why->span_item, search->ring, search->worst);
	why->span = &why->span_item;
	why->stall_ns = search->stall_ns;
	why->stalls = search->stalls;
	why->overlapped.when = span_interval(search->worst);
	why->explanation.start_ns = why->overlapped.when.from_ns;
	why->explanation.end_ns = why->overlapped.when.to_ns;
	overlap_add_cpu(&why->overlapped, why->span->cpu);
	give_verdict(hub, search->vm, why);
	blame(hub, search, why);
}

static bool find_loss(const struct hub *hub, const char *vm, struct vm_loss *loss)
{
	const struct collector *collector = hub->collectors;

	while (!collector->ops->explain_vm)
		collector++;
	if (!collector->ops->explain_vm(collector->self, vm[0] ? vm : NULL, hub->now_ns, loss))
		return false;
	if (!vm[0] && !(ratio(loss->lost_ns, loss->wall_ns) >= NOTABLE_SHARE))
		*loss = (struct vm_loss){ 0 };
	return loss->pid;
}

static int refuse(struct call *call, const char *vm, const struct vm_loss *loss)
{
	if (loss->dormant)
		return call_fail(call, -ENOENT,
				 "no vCPU of %s has run since the daemon started: it is paused, or "
				 "wholly idle",
				 loss->name);
	if (loss->pid)
		return call_fail(
			call, -ENOENT, "%s has lost no time that is known%s", loss->name,
			loss->wall_ns ? "" : "; record sched_switch and sched_wakeup to see waits");
	return call_fail(
		call, -ENOENT, "no recent stall of a VM named \"%.60s\" is in memory; %s%s", vm,
		loss->known[0] ? "the VMs are " : "`hyptracectl snapshot --hyp` lists the VMs",
		loss->known);
}

int why_vm(const struct hub *hub, struct call *call, uint64_t from_ns, struct why *why)
{
	const struct why_request *asked = call->parameters;
	struct search search = { hub->environment.threads, asked->vm };
	const struct vm_loss *loss = &why->loss;

	if (find_loss(hub, asked->vm, &why->loss))
		search.pid = loss->pid;
	if (!asked->vm[strspn(asked->vm, "0123456789")])
		search.tid = strtoull(asked->vm, NULL, 10);
	history_each(hub_view(hub, history_view.name), ROLE(STAY) | ROLE(EXIT) | ROLE(VCPU_WAIT),
		     (struct interval){ from_ns, NEVER }, visit, &search);
	if (!search.worst && !loss->count)
		return refuse(call, asked->vm, loss);
	why->explanation.kind = "stall";
	if (search.worst)
		explain_stall(hub, &search, why);
	if (loss->count)
		why_say_losses(why, hub);
	why_say_vm_remedy(why);
	return CALL_DONE;
}
