#include "kvm/live.h"

#include <string.h>

#include "common/clock.h"
#include "common/file.h"
#include "common/text.h"
#include "core/memory.h"
#include "kernel/recorded.h"
#include "kvm/slots.h"
#include "kvm_shared.h"

/* Reports and new VMs that come faster than this share one reading of many vCPUs. */
#define SAMPLE_NS_PER_VCPU (100 * NS_PER_US)

struct kvm_live {
	const struct environment *environment;
	struct kvm_model *model;
	const struct kvm_limits *limits;
	struct status *status;
	uint32_t slot_count;
	struct opener_bpf *bpf;
	struct kvm_slots *slots;
	struct recorded recorded;
	struct kvm_reasons *reasons;
	bool awaits_reasons;
	bool awaits_sched;
};

static const struct wanted_hook hooks[] = {
	{ "guest_entry", SEES_ENTRIES },
	{ "guest_exit" },
	{ "halt_end", SEES_HALTS, "polling counts as exit handling" },
	{ "vmm_return", SEES_RETURNS, "the VMM's time counts as the kernel's" },
	{ "mmio_access", SEES_DEVICES, "MMIO exits are not told from page faults" },
	{ "vmm_run", 0, "the kernel's way back into the guest counts as the VMM's time" },
};

struct kvm_live *kvm_live_new(const struct environment *environment, struct kvm_model *model,
			      const struct kvm_limits *limits, struct status *status)
{
	struct kvm_live *live = memory_new(1, sizeof(*live));

	*live = (struct kvm_live){ environment, model, limits, status };
	live->recorded = (struct recorded){ environment, "kvm", kvm_shapes };
	return live;
}

static void unload(struct kvm_live *live)
{
	recorded_follow(&live->recorded, false, 0);
	kvm_slots_free(TAKE_PTR(live->slots));
	opener_bpf_free(TAKE_PTR(live->bpf));
	kvm_reasons_free(TAKE_PTR(live->reasons));
	sched_drop_vcpus(live->environment->sched);
	live->awaits_sched = false;
}

void kvm_live_free(struct kvm_live *live)
{
	if (live)
		unload(live);
	free(live);
}

static void tap_names(void *owner, const struct kvm_vcpu *vcpu)
{
	const struct kvm_live *live = owner;
	struct trace_event event;

	if (!live->recorded.source)
		return;
	event = kvm_naming_event(vcpu, vcpu->sampled_ns);
	trace_source_inject(live->recorded.source, &event);
}

void kvm_live_tap_changed(struct kvm_live *live, uint64_t now_ns)
{
	if (!recorded_follow(&live->recorded, live->slots, now_ns))
		return;
	kvm_slots_sample(live->slots, now_ns);
	for (size_t i = 0; i < live->model->vcpu_count; i++)
		if (live->model->vcpus[i]->ended_ns == NEVER)
			tap_names(live, live->model->vcpus[i]);
}

void kvm_live_changed(struct kvm_live *live, const struct machine_change *change)
{
	recorded_changed(&live->recorded, change);
}

bool kvm_live_is_starting(const struct kvm_live *live)
{
	return live->awaits_sched || (live->bpf && !live->slots) ||
	       recorded_is_starting(&live->recorded);
}

/* Sets the status by the hooks, and returns whether the needed ones are there. */
static bool judge_hooks(struct kvm_live *live)
{
	live->model->sight = sched_sight(live->environment->sched);
	return opener_bpf_judge(live->bpf, hooks, ARRAY_SIZE(hooks), live->status,
				&live->model->sight);
}

static void on_attached(void *owner, int error, const char *message)
{
	struct kvm_live *live = owner;
	uint64_t now_ns = clock_now_ns();

	environment_wake(live->environment, "kvm", 0);
	if (error) {
		status_set(live->status, STATE_UNAVAILABLE, OPENER_REMEDY, "no VM is seen: %s",
			   message);
	} else if (judge_hooks(live)) {
		live->slots =
			kvm_slots_new(live->environment, live->model, live->bpf, live->reasons,
				      live->limits, live->slot_count, tap_names, live);
		if (!live->slots)
			status_set(live->status, STATE_UNAVAILABLE, "Restart hyptraced.",
				   "the maps of the KVM programs cannot be read");
	}
	if (!live->slots) {
		unload(live);
		return;
	}
	TEXT_SET(live->status->provider, "BPF on KVM's tracepoints");
	live->model->observed.from_ns = MIN(live->model->observed.from_ns, now_ns);
	kvm_live_tap_changed(live, now_ns);
}

static void load(struct kvm_live *live, const struct opener_bpf *sched)
{
	live->bpf = opener_bpf_new(live->environment->loop, "kvm", on_attached, live);
	opener_bpf_size_map(live->bpf, "slots", live->slot_count);
	opener_bpf_borrow_map(live->bpf, sched, "watching");
	opener_bpf_borrow_map(live->bpf, sched, "watches");
	opener_bpf_borrow_map(live->bpf, sched, "watch_of_tid");
	opener_bpf_attach(live->bpf, NULL);
}

/* It cannot do without the scheduler's programs, so their fault is its own. */
static void share_fault(struct kvm_live *live)
{
	const struct status *sched = sched_status(live->environment->sched);

	status_set(live->status, sched->state, sched->remedy, "%s", sched->reason);
	live->awaits_sched = false;
}

void kvm_live_sched_loaded(struct kvm_live *live)
{
	struct sched *sched = live->environment->sched;

	if (!live->awaits_sched || live->awaits_reasons || sched_status(sched)->starting)
		return;
	live->awaits_sched = false;
	if (status_is_collecting(sched_status(sched)))
		load(live, sched_programs(sched, live->slot_count));
	else
		share_fault(live);
}

static void on_reasons(void *owner)
{
	struct kvm_live *live = owner;

	live->awaits_reasons = false;
	kvm_live_sched_loaded(live);
	environment_wake(live->environment, "kvm", 0);
}

void kvm_live_start(struct kvm_live *live, uint32_t vcpu_limit)
{
	uint32_t cpus = MAX(sysconf(_SC_NPROCESSORS_CONF), 1);

	if (live->bpf || live->awaits_sched)
		return;
	/* On x86 this comes with the vendor's module, whose types the programs need. */
	if (!file_exists("/sys/class/misc/kvm")) {
		status_set(live->status, STATE_NOT_APPLICABLE, NULL, "KVM is not loaded");
		return;
	}

	if (live->status->state != STATE_UNAVAILABLE)
		status_set(live->status, STATE_UNAVAILABLE, NULL, "the KVM programs are loading");
	live->awaits_sched = live->awaits_reasons = true;
	kvm_reasons_free(live->reasons);
	live->reasons = kvm_reasons_new(live->environment, on_reasons, live);
	live->slot_count = MIN(vcpu_limit ?: MAX(64, 4 * cpus), KVM_VCPU_LIMIT);
	sched_programs(live->environment->sched, live->slot_count);
}

/* Returns when the next sample is due. */
static uint64_t sample(struct kvm_live *live, uint64_t now_ns)
{
	uint64_t exits = live->model->exits;
	size_t vcpus;

	live->model->observed.to_ns = now_ns;
	vcpus = kvm_slots_sample(live->slots, now_ns);
	/* Its cycle counters are read while guests run. */
	if (live->model->exits != exits)
		environment_wake(live->environment, "hyp", NS_PER_S - now_ns % NS_PER_S);
	return vcpus ? now_ns - now_ns % NS_PER_S + NS_PER_S : NEVER;
}

void kvm_live_stop(struct kvm_live *live, uint64_t now_ns)
{
	if (live->slots) {
		sample(live, now_ns);
		recorded_drain(&live->recorded, now_ns);
		live->model->gaps++;
	}
	unload(live);
}

/* Until when the last sample will do. A window needs one from after its end. */
static uint64_t fresh_until_ns(const struct kvm_model *model)
{
	uint64_t last_ns = model->observed.to_ns;

	return last_ns + MIN((model->vcpu_count - model->ended_count) * SAMPLE_NS_PER_VCPU,
			     NS_PER_S - last_ns % NS_PER_S);
}

void kvm_live_sample(struct kvm_live *live, uint64_t now_ns)
{
	if (live->slots && now_ns >= fresh_until_ns(live->model))
		sample(live, now_ns);
}

uint64_t kvm_live_tick(struct kvm_live *live, uint64_t now_ns)
{
	uint64_t sample_ns = live->slots ? fresh_until_ns(live->model) : NEVER;
	uint64_t recorded_ns;

	if (now_ns >= sample_ns)
		sample_ns = sample(live, now_ns);
	recorded_ns = recorded_drain(&live->recorded, now_ns);
	return MIN(sample_ns, recorded_ns);
}
