#include "kvm/live.h"

#include <string.h>

#include "common/clock.h"
#include "common/file.h"
#include "common/text.h"
#include "core/log.h"
#include "core/memory.h"
#include "kernel/source.h"
#include "kvm/slots.h"
#include "kvm_shared.h"

/* A gap in a recording goes to the collector of this name. */
#define DOMAIN "hyp"

struct kvm_live {
	const struct environment *environment;
	struct kvm_model *model;
	const struct kvm_limits *limits;
	struct status *status;
	uint32_t slot_count;
	struct opener_bpf *bpf;
	struct kvm_slots *slots;
	struct trace_source *tap;
	uint64_t retry_ns;
	uint64_t pause_ns;
};

static const struct hook {
	const char *name;
	unsigned int sight;
	/* What is lost without it; NULL if nothing works then. */
	const char *loss;
} hooks[] = {
	{ "guest_entry" },
	{ "guest_exit" },
	{ "task_switch", SEES_SWITCHES },
	{ "task_wakeup", SEES_WAKEUPS, "waits for a CPU are unknown" },
	{ "halt_end", SEES_HALTS, "polling counts as exit handling" },
	{ "vmm_return", SEES_RETURNS, "the VMM's time counts as the kernel's" },
	{ "vmm_run", 0, "the kernel's way back into the guest counts as the VMM's time" },
};

struct kvm_live *kvm_live_new(const struct environment *environment, struct kvm_model *model,
			      const struct kvm_limits *limits, struct status *status)
{
	struct kvm_live *live = memory_new(1, sizeof(*live));

	*live = (struct kvm_live){ environment, model, limits, status };
	return live;
}

static void unload(struct kvm_live *live)
{
	trace_source_free(TAKE_PTR(live->tap));
	kvm_slots_free(TAKE_PTR(live->slots));
	opener_bpf_free(TAKE_PTR(live->bpf));
	live->status->starting = false;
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

	if (!live->tap)
		return;
	event = kvm_naming_event(vcpu, vcpu->sampled_ns);
	trace_source_inject(live->tap, &event);
}

void kvm_live_tap_changed(struct kvm_live *live, uint64_t now_ns)
{
	const struct trace_source_config config = { .domain = DOMAIN, .shapes = kvm_shapes };

	if (!live->environment->tap || !live->slots)
		trace_source_free(TAKE_PTR(live->tap));
	if (!live->environment->tap || !live->slots || live->tap)
		return;

	kvm_slots_sample(live->slots, now_ns);
	live->tap = trace_source_new(live->environment, &config);
	if (trace_source_start(live->tap) < 0) {
		log_warning("KVM's events are not recorded: %s", trace_source_reason(live->tap));
		trace_tap_gap(live->environment, DOMAIN, 0, UNKNOWN, now_ns);
	}
	for (size_t i = 0; i < live->model->vcpu_count; i++)
		if (live->model->vcpus[i]->ended_ns == NEVER)
			tap_names(live, live->model->vcpus[i]);
}

void kvm_live_cpus_changed(struct kvm_live *live)
{
	if (live->tap)
		trace_source_refresh(live->tap);
}

void kvm_live_restore(const struct environment *environment)
{
	trace_source_restore(environment, DOMAIN);
}

/* Sets the status by the hooks, and returns whether the needed ones are there. */
static bool judge_hooks(struct kvm_live *live)
{
	status_set_running(live->status);
	live->model->sight = 0;
	for (const struct hook *hook = hooks; hook < hooks + ARRAY_SIZE(hooks); hook++) {
		const struct opener_hook *outcome = opener_bpf_hook(live->bpf, hook->name);

		if (outcome->state == HOOK_ATTACHED) {
			live->model->sight |= hook->sight;
			continue;
		}
		status_set(
			live->status, hook->loss ? STATE_DEGRADED : STATE_UNAVAILABLE,
			"Use Linux 6.1 or later, with BTF; see journalctl -u 'hyptraced-opener@*'.",
			"BPF cannot attach to %s (%s), so %s", outcome->section,
			strerror(-outcome->error), hook->loss ?: "no VM is seen");
		if (!hook->loss)
			return false;
	}
	return true;
}

static void on_attached(void *owner, int error, const char *message)
{
	struct kvm_live *live = owner;
	uint64_t now_ns = clock_now_ns();

	live->status->starting = false;
	live->environment->wake(live->environment->owner, 0);
	if (error) {
		status_set(live->status, STATE_UNAVAILABLE, OPENER_REMEDY, "no VM is seen: %s",
			   message);
	} else if (judge_hooks(live)) {
		live->slots = kvm_slots_new(live->environment, live->model, live->bpf, live->limits,
					    live->slot_count, tap_names, live);
		if (!live->slots)
			status_set(live->status, STATE_UNAVAILABLE, "Restart hyptraced.",
				   "the maps of the KVM programs cannot be read");
	}
	if (!live->slots) {
		live->pause_ns = opener_next_pause_ns(live->pause_ns);
		live->retry_ns = now_ns + live->pause_ns;
		unload(live);
		return;
	}
	TEXT_SET(live->status->provider, "BPF on KVM's tracepoints");
	live->model->observed.from_ns = MIN(live->model->observed.from_ns, now_ns);
	kvm_live_tap_changed(live, now_ns);
}

void kvm_live_start(struct kvm_live *live, uint32_t vcpu_limit)
{
	uint32_t cpus = MAX(sysconf(_SC_NPROCESSORS_CONF), 1);

	if (live->bpf || clock_now_ns() < live->retry_ns)
		return;
	/* On x86 this comes with the vendor's module, whose types the programs need. */
	if (!file_exists("/sys/class/misc/kvm")) {
		status_set(live->status, STATE_NOT_APPLICABLE, NULL, "KVM is not loaded");
		return;
	}

	if (live->status->state != STATE_UNAVAILABLE)
		status_set(live->status, STATE_UNAVAILABLE, NULL, "the KVM programs are loading");
	live->status->starting = true;
	live->slot_count = MIN(vcpu_limit ?: MAX(64, 4 * cpus), KVM_SLOT_LIMIT);
	live->bpf = opener_bpf_new(live->environment->loop, "kvm", on_attached, live);
	opener_bpf_size_map(live->bpf, "slots", live->slot_count);
	opener_bpf_size_map(live->bpf, "slot_of_task", live->slot_count);
	opener_bpf_attach(live->bpf, NULL);
}

void kvm_live_stop(struct kvm_live *live, uint64_t now_ns)
{
	if (live->slots) {
		kvm_live_tick(live, now_ns);
		live->model->gaps++;
	}
	live->retry_ns = live->pause_ns = 0;
	unload(live);
}

uint64_t kvm_live_tick(struct kvm_live *live, uint64_t now_ns)
{
	uint64_t next_ns = NEVER;

	if (!live->slots)
		return NEVER;
	live->model->observed.to_ns = now_ns;
	if (kvm_slots_sample(live->slots, now_ns))
		next_ns = now_ns - now_ns % NS_PER_S + NS_PER_S;
	if (live->tap) {
		uint64_t tap_ns = trace_source_drain(live->tap, now_ns).next_ns;

		next_ns = MIN(next_ns, tap_ns);
	}
	return next_ns;
}
