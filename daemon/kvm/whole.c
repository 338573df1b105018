#include "kvm/whole.h"

#include <string.h>

#include "common/clock.h"
#include "common/order.h"
#include "common/text.h"
#include "core/memory.h"
#include "core/table.h"
#include "core/worker.h"
#include "kernel/proc.h"
#include "kvm/vmm_proc.h"

#define ROUND_NS (2 * NS_PER_S)
#define ROUND_LIMIT 128
#define LONGEST_SEARCH_DELAY_NS (64 * NS_PER_S)

struct row {
	uint64_t threads_cpu_ns;
	uint64_t threads_wait_ns;
	uint64_t threads_seen_ns;
	uint64_t io_pressure_ns;
	uint64_t memory_pressure_ns;
	uint64_t pressure_seen_ns;
};

struct usage {
	uint32_t pid;
	size_t vcpus;
	struct vmm_reading last;
	struct rolling rolling;
	struct row rows[ROLLING_ROWS];
};

struct turn {
	uint32_t pid;
	size_t first_tid;
	size_t vcpus;
	char cgroup[CGROUP_BYTES];
	struct vmm_reading reading;
};

struct member {
	uint32_t pid;
	const struct kvm_vcpu *vcpu;
};

struct whole {
	const struct environment *environment;
	const struct kvm_model *model;
	struct table *usages;
	size_t round_size;

	struct work round;
	uint64_t round_ns;
	uint32_t last_pid;
	size_t turn_count;
	struct turn turns[ROUND_LIMIT];
	uint32_t tids[KVM_VCPU_LIMIT];
	struct member members[KVM_VCPU_LIMIT];

	struct work search;
	uint64_t search_ns;
	uint64_t search_delay_ns;
	size_t found_count, dormant_count;
	struct dormant_vm found[DORMANT_LIMIT], dormant[DORMANT_LIMIT];
};

static void read_round(void *self)
{
	struct whole *whole = self;

	for (struct turn *turn = whole->turns; turn < whole->turns + whole->turn_count; turn++)
		turn->reading = vmm_read(turn->pid, turn->cgroup, whole->tids + turn->first_tid,
					 turn->vcpus);
}

static bool both_known(uint64_t one, uint64_t other)
{
	return one != UNKNOWN && other != UNKNOWN;
}

static void add_reading(struct usage *usage, const struct turn *turn)
{
	const struct vmm_reading *now = &turn->reading, *last = &usage->last;
	struct row news = { 0 };

	/* A thread that has turned out to be a vCPU takes its time with it. */
	if (both_known(now->threads_cpu_ns, last->threads_cpu_ns) && turn->vcpus == usage->vcpus) {
		news.threads_cpu_ns = less(now->threads_cpu_ns, last->threads_cpu_ns);
		news.threads_wait_ns = less(now->threads_wait_ns, last->threads_wait_ns);
		news.threads_seen_ns = now->read_ns - last->read_ns;
	}
	if (both_known(now->io_pressure_ns, last->io_pressure_ns) &&
	    both_known(now->memory_pressure_ns, last->memory_pressure_ns)) {
		news.io_pressure_ns = less(now->io_pressure_ns, last->io_pressure_ns);
		news.memory_pressure_ns = less(now->memory_pressure_ns, last->memory_pressure_ns);
		news.pressure_seen_ns = now->read_ns - last->read_ns;
	}
	rolling_spread(&usage->rolling, &news, (struct interval){ last->read_ns, now->read_ns });
}

static void drop_forgotten(struct whole *whole)
{
	for (struct usage *next, *usage = table_oldest(whole->usages); usage; usage = next) {
		next = table_newer(whole->usages, usage);
		if (!kvm_model_has(whole->model, usage->pid))
			table_remove(whole->usages, usage);
	}
}

static void take_round(void *self)
{
	struct whole *whole = self;

	drop_forgotten(whole);
	for (struct turn *turn = whole->turns; turn < whole->turns + whole->turn_count; turn++) {
		bool added;
		struct usage *usage = table_get(whole->usages, &turn->pid, &added);

		if (added)
			rolling_init(&usage->rolling, usage->rows, sizeof(struct row), 0);
		else
			add_reading(usage, turn);
		usage->last = turn->reading;
		usage->vcpus = turn->vcpus;
	}
}

static int by_pid(const void *left, const void *right)
{
	return order(((const struct member *)left)->pid, ((const struct member *)right)->pid);
}

/* The running vCPUs of the processes past @last_pid, in their order. */
static size_t list_members(struct whole *whole, uint32_t last_pid)
{
	const struct kvm_model *model = whole->model;
	size_t count = 0;

	for (size_t i = 0; i < model->vcpu_count; i++)
		if (model->vcpus[i]->ended_ns == NEVER && model->vcpus[i]->pid > last_pid)
			whole->members[count++] =
				(struct member){ model->vcpus[i]->pid, model->vcpus[i] };
	qsort(whole->members, count, sizeof(*whole->members), by_pid);
	return count;
}

static void begin_round(struct whole *whole)
{
	size_t count = list_members(whole, whole->last_pid) ?: list_members(whole, 0);

	whole->turn_count = 0;
	for (size_t i = 0; i < count && whole->turn_count < whole->round_size;) {
		struct turn *turn = &whole->turns[whole->turn_count++];

		*turn = (struct turn){ whole->members[i].pid, i };
		TEXT_SET(turn->cgroup, whole->members[i].vcpu->vm.cgroup);
		for (; i < count && whole->members[i].pid == turn->pid; i++, turn->vcpus++)
			whole->tids[i] = whole->members[i].vcpu->tid;
		whole->last_pid = turn->pid;
	}
	if (whole->turn_count)
		worker_give(whole->environment->worker, &whole->round);
}

static void search(void *self)
{
	struct whole *whole = self;

	whole->found_count = vmm_find_all(whole->found);
}

/* A VMM makes its vCPUs after the VM, and long after if it first fills the VM's memory. */
static void take_found(void *self)
{
	struct whole *whole = self;
	bool unfinished = false;

	whole->dormant_count = 0;
	for (size_t i = 0; i < whole->found_count; i++) {
		if (kvm_model_runs(whole->model, whole->found[i].pid))
			continue;
		unfinished |= !whole->found[i].vcpus;
		if (!whole->found[i].vcpus)
			continue;
		proc_name_vm(whole->environment, whole->found[i].pid);
		whole->dormant[whole->dormant_count++] = whole->found[i];
	}
	if (unfinished && whole->search_ns == NEVER &&
	    whole->search_delay_ns < LONGEST_SEARCH_DELAY_NS) {
		whole->search_delay_ns *= 2;
		whole->search_ns = clock_now_ns() + whole->search_delay_ns;
	}
	if (whole->search_ns != NEVER)
		environment_wake(whole->environment, "kvm", 0);
}

void whole_look_for_vms(struct whole *whole, uint64_t now_ns)
{
	whole->search_delay_ns = NS_PER_S;
	whole->search_ns = MIN(whole->search_ns, now_ns + NS_PER_S);
}

static void drop_awoken(struct whole *whole)
{
	for (size_t i = whole->dormant_count; i-- > 0;)
		if (kvm_model_runs(whole->model, whole->dormant[i].pid))
			whole->dormant[i] = whole->dormant[--whole->dormant_count];
}

uint64_t whole_tick(struct whole *whole, uint64_t now_ns)
{
	if (!proc_is_usable(whole->environment->proc))
		return NEVER;
	drop_awoken(whole);
	if (now_ns >= whole->round_ns && !whole->round.pending) {
		whole->round_ns = now_ns - now_ns % NS_PER_S + ROUND_NS;
		begin_round(whole);
	}
	if (whole->search.pending)
		return NEVER;
	if (now_ns >= whole->search_ns) {
		whole->search_ns = NEVER;
		worker_give(whole->environment->worker, &whole->search);
	}
	return whole->search_ns;
}

bool whole_read(const struct whole *whole, uint32_t pid, uint64_t now_ns,
		struct whole_window windows[WINDOW_COUNT])
{
	const struct usage *usage = whole ? table_find(whole->usages, &pid) : NULL;
	struct row rows[WINDOW_COUNT];

	if (!usage)
		return false;
	rolling_read(&usage->rolling, now_ns, rows);
	for (const struct row *row = rows; row < rows + WINDOW_COUNT; row++)
		*windows++ = (struct whole_window){
			row->threads_seen_ns ? row->threads_cpu_ns : UNKNOWN,
			row->threads_seen_ns ? row->threads_wait_ns : UNKNOWN,
			row->pressure_seen_ns ? row->io_pressure_ns : UNKNOWN,
			row->pressure_seen_ns ? row->memory_pressure_ns : UNKNOWN,
			ratio(MIN(row->io_pressure_ns, row->pressure_seen_ns),
			      row->pressure_seen_ns),
			ratio(MIN(row->memory_pressure_ns, row->pressure_seen_ns),
			      row->pressure_seen_ns),
		};
	return true;
}

size_t whole_dormant(const struct whole *whole, const struct dormant_vm **vms)
{
	*vms = whole ? whole->dormant : NULL;
	return whole ? whole->dormant_count : 0;
}

struct whole *whole_new(const struct environment *environment, const struct kvm_model *model)
{
	struct whole *whole = memory_reserve(sizeof(*whole));

	whole->environment = environment;
	whole->model = model;
	whole->usages = table_new(KVM_VCPU_LIMIT, sizeof(uint32_t), sizeof(struct usage));
	/* The budget grows with the CPUs. */
	whole->round_size = MIN(MAX(2 * sysconf(_SC_NPROCESSORS_CONF), 8), ROUND_LIMIT);
	whole->round = (struct work){ read_round, take_round, whole };
	whole->search = (struct work){ search, take_found, whole };
	whole->search_ns = NEVER;
	return whole;
}

void whole_free(struct whole *whole)
{
	if (!whole)
		return;
	worker_finish(whole->environment->worker, &whole->round);
	worker_finish(whole->environment->worker, &whole->search);
	table_free(whole->usages);
	memory_release(whole, sizeof(*whole));
}
