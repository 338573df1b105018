/* Puts a VM's losses into words, and says what would help. */
#include <string.h>

#include "common/text.h"
#include "common/words.h"
#include "views/why_parts.h"

/* Every VM loses less than this to wake-ups and exits. */
#define LITTLE_SHARE 0.02
#define LESSER_LOSSES 3

static struct word duration(uint64_t ns)
{
	return format_duration(ratio(ns, 1));
}

static const char *period_of(const struct vm_loss *loss, bool live)
{
	if (!live)
		return "in the capture";
	return loss->window == WINDOW_10S ? "in the last 10 s" :
	       loss->window == WINDOW_60S ? "in the last minute" :
					    "since it was first seen";
}

/* The stall's own sentences move down, below the sum of all. */
static void say_worst_stall(struct why *why)
{
	struct evidence *worst = why_add_evidence(why, "worst");

	SAY(worst->text, "%s Its %s", why->explanation.verdict, why->explanation.because);
}

static void say_lesser(struct why *why)
{
	const struct vm_loss *loss = &why->loss;
	struct evidence *also = NULL;

	for (size_t i = 1; i < MIN(loss->count, 1 + LESSER_LOSSES); i++) {
		if (loss->losses[i].lost_ns < loss->losses[0].lost_ns / 50)
			break;
		also = also ?: why_add_evidence(why, "also");
		SAY(also->text, "%s%s %s", i > 1 ? "; " : "",
		    duration(loss->losses[i].lost_ns).text, loss->losses[i].words);
	}
	if (also)
		SAY(also->text, ".");
}

static void give_verdict(struct why *why, bool live)
{
	const struct vm_loss *loss = &why->loss;
	const struct loss *most = loss->losses;
	struct explanation *out = &why->explanation;
	const char *period = period_of(loss, live);

	out->verdict[0] = out->because[0] = '\0';
	if (why->lost_share >= LITTLE_SHARE && loss->lost_ns >= most->lost_ns)
		SAY(out->verdict, "%s lost %s of its vCPUs' time %s: %s.", loss->name,
		    format_share(why->lost_share).text, period, duration(loss->lost_ns).text);
	else if (most->share >= LITTLE_SHARE)
		SAY(out->verdict, "%s spent %s of its vCPUs' time %s %s.", loss->name,
		    format_share(most->share).text, period, most->words);
	else
		SAY(out->verdict, "%s lost little %s: %s of its vCPUs' time.", loss->name, period,
		    format_share(why->lost_share).text);
	SAY(out->because, "%s %s", duration(most->lost_ns).text, most->words);
	if (most->cause.owner.process[0] && most->cgroup[0])
		SAY(out->because, ", in the cgroup %s", most->cgroup);
	SAY(out->because, ".");
}

static bool is_kind(const struct cause *cause, enum cause_kind kind)
{
	return cause->kind == cause_kind_name(kind);
}

void why_say_losses(struct why *why, const struct hub *hub)
{
	const struct vm_loss *loss = &why->loss;
	struct explanation *out = &why->explanation;
	bool live = hub->environment.live;

	why->lost_ns = loss->lost_ns;
	why->lost_share = ratio(loss->lost_ns, loss->wall_ns);
	why->losses = (struct field_list){ loss->losses, loss->count };
	say_lesser(why);
	if (loss->held_tid)
		SAY(why_add_evidence(why, "now")->text, "thread %u has been %s for %s%s.",
		    loss->held_tid, loss->held_words,
		    duration(hub->now_ns - MIN(hub->now_ns, loss->held_since_ns)).text,
		    live ? "" : ", at the capture's end");
	if (why->span)
		say_worst_stall(why);
	give_verdict(why, live);
	out->cause = loss->losses[0].cause;
	out->inferred =
		is_kind(&out->cause, CAUSE_DISK) || (!live && is_kind(&out->cause, CAUSE_LIMIT));
	if (out->inferred)
		SAY(why_add_evidence(why, "inferred")->text, "%s.",
		    live ? "from its cgroup's I/O pressure" :
			   "the limit, from waiting beside an idle CPU");
	out->end_ns = hub->now_ns;
	out->start_ns = hub->started_ns;
	if (loss->window != WINDOW_TOTAL) {
		out->end_ns -= out->end_ns % NS_PER_S;
		out->start_ns = out->end_ns - window_seconds(loss->window) * NS_PER_S;
	}
}

static const char *remedy_for(const struct cause *cause, const struct vm_loss *loss)
{
	static const struct {
		enum cause_kind kind;
		const char *remedy;
	} remedies[] = {
		{ CAUSE_VM, "give the two VMs CPUs of their own (AllowedCPUs=, virsh vcpupin), "
			    "raise this one's CPUWeight=, or move one to another host." },
		{ CAUSE_PROCESS, "keep that process off this VM's CPUs (AllowedCPUs=, taskset), or "
				 "lower its weight or real-time priority." },
		{ CAUSE_LIMIT,
		  "raise the cgroup's CPU limit (CPUQuota=, cpu.max, libvirt's quota)." },
		{ CAUSE_MEMORY, "give it more of the host's memory (MemoryHigh=, MemoryMax=), keep "
				"it out of swap (MemorySwapMax=0), or preallocate its memory." },
		{ CAUSE_DISK, "raise the cgroup's I/O limit (io.max), or look at the device's "
			      "latency with iostat -x." },
		{ CAUSE_VMM, "look at what the VMM waits for: its main thread, a device's back "
			     "end, or its own memory." },
		{ CAUSE_OTHER, "the host has more to run than CPUs: move some of it elsewhere." },
		{ CAUSE_WAKEUP,
		  "limit how deeply its CPUs sleep (cpuidle), or raise halt_poll_ns." },
		{ CAUSE_EXIT,
		  "`hyptracectl snapshot --vm NAME` ranks its exits; virtio in place of "
		  "an emulated device, and huge pages, make fewer." },
	};

	if (is_kind(cause, CAUSE_PAUSED))
		return strcmp(cause->name, "frozen") != 0 ?
			       "if nobody meant it, resume it (virsh resume, the monitor's cont)." :
			       "thaw it (systemctl thaw, cgroup.freeze, kill -CONT).";
	if (is_kind(cause, CAUSE_VM) && cause->owner.pid == loss->pid)
		return "give it a CPU for each busy vCPU and one for its VMM, or fewer vCPUs.";
	for (size_t i = 0; i < ARRAY_SIZE(remedies); i++)
		if (is_kind(cause, remedies[i].kind))
			return remedies[i].remedy;
	return NULL;
}

void why_say_vm_remedy(struct why *why)
{
	if (why->loss.count && why->loss.losses[0].share >= LITTLE_SHARE)
		TEXT_SET(why->remedy, remedy_for(&why->explanation.cause, &why->loss));
}
