#include "kvm/losses.h"

#include <math.h>
#include <string.h>

#include "common/order.h"
#include "common/text.h"

#define BAD_SHARE 0.1

static struct loss *add_loss(struct vm_loss *out, enum cause_kind kind, const char *name,
			     uint64_t ns)
{
	struct loss *loss = &out->losses[out->count];

	*loss = (struct loss){ .cause.owner = NO_OWNER, .lost_ns = ns };
	loss->share = ratio(ns, out->wall_ns);
	cause_set(&loss->cause, kind, name);
	out->count += ns && ns != UNKNOWN;
	return loss;
}

static void add_waits(struct vm_loss *out, const struct vm_figures *vm)
{
	const struct culprit_figures *rows = vm->waited_behind.items;

	for (const struct culprit_figures *row = rows; row < rows + vm->waited_behind.count;
	     row++) {
		struct loss *loss =
			add_loss(out, row->who->kind, row->name, row->wait_ns[out->window]);

		snprintf(loss->words, sizeof(loss->words), "waiting %s", row->who->words);
		TEXT_SET(loss->cgroup, row->cgroup);
		loss->cause.owner.pid = row->pid;
		if (row->who->kind == CAUSE_PROCESS)
			TEXT_SET(loss->cause.owner.process, row->name);
	}
}

static void add_blocks(struct vm_loss *out, const struct vm_figures *vm)
{
	static const struct {
		enum vcpu_sum sum;
		enum cause_kind kind;
		const char *name;
	} blocks[] = {
		{ SUM_MEMORY, CAUSE_MEMORY, "page faults" }, { SUM_FROZEN, CAUSE_PAUSED, "frozen" },
		{ SUM_PAUSED, CAUSE_PAUSED, "paused" },	     { SUM_IN_VMM, CAUSE_VMM, "VMM" },
		{ SUM_IN_KERNEL, CAUSE_KERNEL, "kernel" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(blocks); i++) {
		struct loss *loss = add_loss(out, blocks[i].kind, blocks[i].name,
					     vm->windows[out->window].times[blocks[i].sum]);

		TEXT_SET(loss->words, kvm_hold_words(blocks[i].sum));
		TEXT_SET(loss->cgroup, vm->cgroup);
	}
}

static void add_disk(struct vm_loss *out, const struct vm_figures *vm)
{
	struct loss *loss = add_loss(out, CAUSE_DISK, "disk",
				     vm->whole ? vm->whole[out->window].disk_wait_ns : 0);

	TEXT_SET(loss->words, "halted while its VMM waited for disk I/O");
	TEXT_SET(loss->cgroup, vm->cgroup);
}

/* Their time on a CPU, under the costliest reason. */
static void add_exits(struct vm_loss *out, const struct vm_figures *vm)
{
	const struct kvm_window *figures = &vm->windows[out->window];
	const struct exit_figures *rows = vm->exits.items, *worst = rows;
	struct loss *loss;

	if (!vm->exits.count || isnan(figures->overhead_share))
		return;
	for (const struct exit_figures *row = rows; row < rows + vm->exits.count; row++)
		if (row->windows[out->window].time_ns > worst->windows[out->window].time_ns)
			worst = row;
	loss = add_loss(out, CAUSE_EXIT, worst->reason,
			(uint64_t)(figures->overhead_share * (double)figures->wall_ns));
	snprintf(loss->words, sizeof(loss->words), "in the host's handling of exits, %s above all",
		 worst->reason);
}

static void find_held(struct vm_loss *out, const struct vm_figures *vm,
		      const struct vcpu_figures *vcpus)
{
	for (const struct vcpu_figures *vcpu = vcpus; vcpu < vcpus + vm->vcpus; vcpu++) {
		if (!vcpu->hold.since_ns || vcpu->hold.sum == SUM_OFFLINE ||
		    (out->held_tid && out->held_since_ns <= vcpu->hold.since_ns))
			continue;
		out->held_tid = vcpu->tid;
		out->held_since_ns = vcpu->hold.since_ns;
		out->held_words = kvm_hold_words(vcpu->hold.sum);
	}
}

static int by_length(const void *left, const void *right)
{
	return order(((const struct loss *)right)->lost_ns, ((const struct loss *)left)->lost_ns);
}

static bool is_bad(const struct vm_figures *vm, enum window window)
{
	const struct kvm_window *figures = &vm->windows[window];

	return figures->lost_share >= BAD_SHARE ||
	       ratio(figures->times[SUM_PAUSED], figures->wall_ns) >= BAD_SHARE ||
	       (vm->whole && vm->whole[window].disk_wait_share >= BAD_SHARE);
}

/* A VM that is younger than the window has its running second counted too. */
static enum window choose_window(const struct vm_figures *vm, bool live)
{
	if (!live || vm->ended || vm->age_ns < 11 * NS_PER_S)
		return WINDOW_TOTAL;
	if (is_bad(vm, WINDOW_10S))
		return WINDOW_10S;
	return vm->age_ns < 61 * NS_PER_S ? WINDOW_TOTAL : WINDOW_60S;
}

void losses_rank(struct vm_loss *out, const struct vm_figures *vm, const struct vcpu_figures *vcpus,
		 bool live)
{
	TEXT_SET(out->name, vm->name);
	out->pid = vm->pid == UNKNOWN ? vcpus->tid : vm->pid;
	out->dormant = strcmp(vm->state, "dormant") == 0;
	out->window = choose_window(vm, live);
	if (vm->windows[out->window].lost_ns == UNKNOWN)
		return;
	out->wall_ns = vm->windows[out->window].wall_ns;
	out->lost_ns = vm->windows[out->window].lost_ns;
	add_waits(out, vm);
	add_blocks(out, vm);
	add_disk(out, vm);
	add_exits(out, vm);
	qsort(out->losses, out->count, sizeof(*out->losses), by_length);
	find_held(out, vm, vcpus);
}
