#include "sched/live.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <string.h>

#include "common/clock.h"
#include "common/file.h"
#include "common/text.h"
#include "core/memory.h"
#include "core/table.h"
#include "kernel/bpf_maps.h"
#include "sched_shared.h"

/* Besides the vCPUs: compositors, their clients and the kernel's workers. */
#define ASKED_THREADS 128
#define SWEEP_NS (10 * NS_PER_S)

struct asked {
	uint32_t tid;
	uint32_t index;
	uint64_t until_ns;
};

struct sched_live {
	const struct environment *environment;
	struct sched_model *model;
	struct status *status;
	uint32_t vcpus;
	struct opener_bpf *bpf;
	struct mapped_array control, watches, runs;
	struct notices *troubles;
	struct table *asked;
	uint64_t seen_lost;
	uint64_t drained_ns;
};

static const struct wanted_hook hooks[] = {
	{ "task_switch", SEES_SWITCHES },
	{ "task_wakeup", SEES_WAKEUPS, "waits for a CPU are unknown" },
	{ "task_waking", SEES_WAKERS, "who woke a thread is unknown" },
	{ "task_migration", 0, "a wait is put down to the first CPU that it was for" },
};

static const struct cpu_runs *runs_of(const void *source, uint32_t cpu)
{
	return mapped_array_at(&((struct sched_live *)source)->runs, cpu);
}

static struct sched_control *control_of(const struct sched_live *live)
{
	return live->control.values;
}

struct watch *sched_live_at(struct sched_live *live, uint32_t index)
{
	return mapped_array_at(&live->watches, index);
}

static int hash_of(const struct sched_live *live)
{
	return opener_bpf_map(live->bpf, "watch_of_tid");
}

struct watch *sched_live_find(struct sched_live *live, uint32_t tid)
{
	const struct asked *asked = table_find(live->asked, &tid);
	struct watch *watch;
	uint32_t index;

	if (!live->troubles)
		return NULL;
	if (asked)
		index = asked->index;
	else if (!control_of(live)->filter[tid % WATCH_FILTER] ||
		 bpf_map_lookup_elem(hash_of(live), &tid, &index) < 0)
		return NULL;
	watch = sched_live_at(live, index);
	return watch && watch->task.tid == tid ? watch : NULL;
}

static void end_watch(struct sched_live *live, uint32_t index, struct watch *watch)
{
	struct sched_control *control = control_of(live);
	uint32_t tid = watch->task.tid;

	if (watch->clock.state != THREAD_GONE && bpf_map_delete_elem(hash_of(live), &tid) == 0)
		__atomic_fetch_sub(&control->filter[tid % WATCH_FILTER], 1, __ATOMIC_RELEASE);
	slot_free(&control->slots, index);
}

/* The kernel takes the watches of vCPUs in the same way. */
static uint32_t begin_watch(struct sched_live *live, uint32_t tid, uint64_t now_ns)
{
	struct sched_control *control = control_of(live);
	struct watch *watch;
	uint32_t index;

	if (bpf_map_lookup_elem(hash_of(live), &tid, &index) == 0)
		return index;
	index = slot_take(&control->slots);
	watch = sched_live_at(live, index);
	if (watch) {
		watch_begin(watch, tid, now_ns, SCHED_LEAST_NS);
		if (bpf_map_update_elem(hash_of(live), &tid, &index, BPF_NOEXIST) == 0) {
			slot_make_ready(&control->slots, index);
			__atomic_fetch_add(&control->filter[tid % WATCH_FILTER], 1,
					   __ATOMIC_RELEASE);
			return index;
		}
	}
	if (index < SLOT_LIMIT)
		control->slots.states[index] = SLOT_FREE;
	return SLOT_LIMIT;
}

static void drop_asked(void *owner, void *entry)
{
	struct sched_live *live = owner;
	const struct asked *asked = entry;
	struct watch *watch = sched_live_at(live, asked->index);

	if (watch && slot_is_ready(&control_of(live)->slots, asked->index) &&
	    watch->task.tid == asked->tid && !watch->vcpu)
		end_watch(live, asked->index, watch);
}

void sched_live_watch(struct sched_live *live, uint32_t tid, uint64_t now_ns)
{
	struct asked *asked;
	bool added;

	if (!live->troubles)
		return;
	asked = table_get(live->asked, &tid, &added);
	asked->until_ns = now_ns + ACTIVITY_LINGER_NS;
	if (!added)
		return;
	asked->index = begin_watch(live, tid, clock_now_ns());
	if (asked->index == SLOT_LIMIT)
		table_remove(live->asked, asked);
	environment_wake(live->environment, "sched", SWEEP_NS);
}

static void sweep(struct sched_live *live, uint64_t now_ns)
{
	const struct slot_table *slots = &control_of(live)->slots;
	struct asked *asked;

	while ((asked = table_oldest(live->asked)) && asked->until_ns <= now_ns)
		table_remove(live->asked, asked);
	for (uint32_t i = 0; i < slots->count; i++) {
		struct watch *watch = slot_is_ready(slots, i) ? sched_live_at(live, i) : NULL;

		if (!watch || watch->vcpu)
			continue;
		asked = table_find(live->asked, &watch->task.tid);
		if (!asked || asked->index != i)
			end_watch(live, i, watch);
	}
}

static void on_trouble(void *owner, const void *record)
{
	struct sched_live *live = owner;
	const struct sched_listener *listener = &live->model->listener;
	const struct sched_notice *notice = record;

	sched_model_add(live->model, &notice->task, &notice->ended, notice->least_ns);
	if (notice->state == THREAD_GONE && listener->ended)
		listener->ended(listener->owner, notice->task.tid);
}

void sched_live_drain(struct sched_live *live)
{
	uint64_t now_ns, lost;

	if (!live->troubles)
		return;
	now_ns = clock_now_ns();
	notices_drain(live->troubles);
	lost = __atomic_load_n(&control_of(live)->lost_notices, __ATOMIC_RELAXED);
	if (lost != live->seen_lost)
		sched_model_lose(live->model, (struct interval){ live->drained_ns, now_ns });
	live->model->lost_spans += lost - live->seen_lost;
	live->seen_lost = lost;
	live->drained_ns = now_ns;
}

uint64_t sched_live_tick(struct sched_live *live, uint64_t now_ns)
{
	if (!live->troubles)
		return NEVER;
	sched_live_drain(live);
	sweep(live, now_ns);
	return control_of(live)->slots.used ? now_ns + SWEEP_NS : NEVER;
}

uint64_t sched_live_watching_since_ns(struct sched_live *live)
{
	uint64_t since_ns = NEVER;

	for (uint32_t i = 0; live->troubles && i < control_of(live)->slots.count; i++)
		if (slot_is_ready(&control_of(live)->slots, i) && sched_live_at(live, i))
			since_ns = MIN(since_ns, sched_live_at(live, i)->began_ns);
	return since_ns;
}

void sched_live_drop_vcpus(struct sched_live *live)
{
	for (uint32_t i = 0; live->troubles && i < control_of(live)->slots.count; i++)
		if (slot_is_ready(&control_of(live)->slots, i) && sched_live_at(live, i))
			sched_live_at(live, i)->vcpu = 0;
}

void sched_live_stop(struct sched_live *live)
{
	while (table_count(live->asked))
		table_remove(live->asked, table_oldest(live->asked));
	notices_free(TAKE_PTR(live->troubles));
	mapped_array_release(&live->control);
	mapped_array_release(&live->watches);
	mapped_array_release(&live->runs);
	opener_bpf_free(TAKE_PTR(live->bpf));
	live->seen_lost = live->model->sight = 0;
	live->status->starting = false;
}

static void map_all(struct sched_live *live)
{
	mapped_array_init(&live->control, live->bpf, "watching", sizeof(struct sched_control));
	mapped_array_init(&live->watches, live->bpf, "watches", sizeof(struct watch));
	mapped_array_init(&live->runs, live->bpf, "runs", sizeof(struct cpu_runs));
	if (mapped_array_at(&live->control, 0))
		live->troubles = notices_new(live->environment, "sched", live->bpf, "troubles",
					     on_trouble, live);
	if (live->troubles)
		control_of(live)->slots.count = live->vcpus + ASKED_THREADS;
	else
		status_set(live->status, STATE_UNAVAILABLE, "Restart hyptraced.",
			   "the maps of the scheduler's programs cannot be read");
}

static void on_attached(void *owner, int error, const char *message)
{
	struct sched_live *live = owner;
	const struct sched_listener *listener = &live->model->listener;

	live->status->starting = false;
	if (error)
		status_set(live->status, STATE_UNAVAILABLE, OPENER_REMEDY, "no thread is seen: %s",
			   message);
	else if (opener_bpf_judge(live->bpf, hooks, ARRAY_SIZE(hooks), live->status,
				  &live->model->sight))
		map_all(live);
	if (live->troubles)
		TEXT_SET(live->status->provider, "BPF on the scheduler's tracepoints");
	else
		sched_live_stop(live);
	live->drained_ns = clock_now_ns();
	environment_wake(live->environment, NULL, 0);
	if (listener->loaded)
		listener->loaded(listener->owner);
}

static void load(struct sched_live *live)
{
	if (!file_exists("/sys/kernel/btf/vmlinux")) {
		status_set(live->status, STATE_NOT_APPLICABLE,
			   "Use a kernel that was built with CONFIG_DEBUG_INFO_BTF.",
			   "this kernel has no BTF, which BPF needs");
		return;
	}
	if (live->status->state != STATE_UNAVAILABLE)
		status_set(live->status, STATE_UNAVAILABLE, NULL, "its programs are loading");
	live->status->starting = true;
	live->bpf = opener_bpf_new(live->environment->loop, "sched", on_attached, live);
	opener_bpf_size_map(live->bpf, "watches", live->vcpus + ASKED_THREADS);
	opener_bpf_size_map(live->bpf, "watch_of_tid", live->vcpus + ASKED_THREADS);
	opener_bpf_size_map(live->bpf, "runs", MAX(libbpf_num_possible_cpus(), 1));
	opener_bpf_attach(live->bpf, NULL);
}

const struct opener_bpf *sched_live_start(struct sched_live *live, uint32_t vcpus)
{
	if (vcpus > live->vcpus)
		sched_live_stop(live);
	live->vcpus = MAX(live->vcpus, vcpus);
	if (!live->bpf)
		load(live);
	return live->troubles ? live->bpf : NULL;
}

struct sched_live *sched_live_new(const struct environment *environment, struct sched_model *model,
				  struct status *status)
{
	struct sched_live *live = memory_new(1, sizeof(*live));

	*live = (struct sched_live){ environment, model, status };
	live->asked = table_new(ASKED_THREADS, sizeof(uint32_t), sizeof(struct asked));
	table_on_evict(live->asked, drop_asked, live);
	model->runs_of = runs_of;
	model->source = live;
	return live;
}

void sched_live_free(struct sched_live *live)
{
	if (!live)
		return;
	sched_live_stop(live);
	table_free(live->asked);
	free(live);
}
