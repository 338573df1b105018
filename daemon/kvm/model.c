/* Who comes and goes. sample.c has the sums. */
#include "kvm/model.h"

#include <string.h>
#include <sys/mman.h>

#include "common/text.h"
#include "core/memory.h"
#include "core/table.h"
#include "kvm/span_kinds.h"

/* What a number stands for, as a thread's and as a process's. */
struct id {
	uint32_t number;
	uint32_t kept_vcpus;
	uint32_t running_vcpus;
	struct kvm_vcpu *vcpu;
};

/* Unlike memory_reserve(), this may fail: it runs long after the start. */
static void *map_pages(size_t bytes)
{
	void *pages = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (pages == MAP_FAILED)
		return NULL;
	madvise(pages, bytes, MADV_NOHUGEPAGE);
	return pages;
}

static unsigned int add_reason(struct kvm_model *model, struct kvm_reason *reason, const char *name)
{
	if (!reason)
		return 0;
	TEXT_SET(reason->name, name);
	reason->tally.reason = model->reason_count;
	rolling_init(&reason->tally.rolling, reason->tally.rows, sizeof(struct reason_row), 1);
	rolling_init(&reason->recent_times, reason->recent_rows, sizeof(struct exit_times), 0);
	model->reasons[model->reason_count] = reason;
	return model->reason_count++;
}

struct kvm_model *kvm_model_new(size_t ended_limit)
{
	struct kvm_model *model = memory_reserve(sizeof(*model));

	model->ended_limit = MIN(ended_limit, KVM_ENDED_LIMIT);
	model->ids = table_new(2 * ARRAY_SIZE(model->vcpus), sizeof(uint32_t), sizeof(struct id));
	model->resolution_ns = 1;
	model->observed.from_ns = NEVER;
	rolling_init(&model->rolling, model->rows, sizeof(struct vcpu_row), 2);
	add_reason(model, memory_must(map_pages(sizeof(struct kvm_reason))), "other");
	return model;
}

void kvm_model_free(struct kvm_model *model)
{
	if (!model)
		return;
	for (size_t i = 0; i < model->vcpu_count; i++)
		munmap(model->vcpus[i], sizeof(struct kvm_vcpu));
	for (size_t i = 0; i < model->reason_count; i++)
		munmap(model->reasons[i], sizeof(struct kvm_reason));
	table_free(model->ids);
	memory_release(model, sizeof(*model));
}

unsigned int kvm_model_reason(struct kvm_model *model, const char *name)
{
	for (unsigned int i = 0; i < model->reason_count; i++)
		if (strncmp(model->reasons[i]->name, name, KVM_REASON_BYTES - 1) == 0)
			return i;
	if (model->reason_count == KVM_REASON_LIMIT)
		return 0;
	return add_reason(model, map_pages(sizeof(struct kvm_reason)), name);
}

static struct id look_up(const struct kvm_model *model, uint32_t number)
{
	const struct id *id = table_find(model->ids, &number);

	return id ? *id : (struct id){ 0 };
}

static struct id *id_of(struct kvm_model *model, uint32_t number)
{
	return table_get(model->ids, &number, NULL);
}

struct kvm_vcpu *kvm_model_find(const struct kvm_model *model, uint32_t tid)
{
	return look_up(model, tid).vcpu;
}

bool kvm_model_runs(const struct kvm_model *model, uint32_t pid)
{
	return look_up(model, pid).running_vcpus;
}

bool kvm_model_has(const struct kvm_model *model, uint32_t pid)
{
	return look_up(model, pid).kept_vcpus;
}

static void drop_if_unused(struct kvm_model *model, struct id *id)
{
	if (!id->vcpu && !id->kept_vcpus)
		table_remove(model->ids, id);
}

/* Counts @vcpu in with its process, or with a @step of -1, out. */
static void count_in(struct kvm_model *model, const struct kvm_vcpu *vcpu, int step)
{
	struct id *process = id_of(model, vcpu->pid);

	process->kept_vcpus += step;
	process->running_vcpus += vcpu->ended_ns == NEVER ? step : 0;
	drop_if_unused(model, process);
}

void kvm_model_set_pid(struct kvm_model *model, struct kvm_vcpu *vcpu, uint32_t pid)
{
	count_in(model, vcpu, -1);
	vcpu->pid = pid;
	count_in(model, vcpu, 1);
}

static void free_vcpu(struct kvm_model *model, struct kvm_vcpu *vcpu)
{
	if (kvm_model_find(model, vcpu->tid) == vcpu)
		id_of(model, vcpu->tid)->vcpu = NULL;
	drop_if_unused(model, id_of(model, vcpu->tid));
	count_in(model, vcpu, -1);
	munmap(vcpu, sizeof(*vcpu));
}

/* Forgets the ended vCPUs of @vm, or if that is 0, @one alone. */
static void forget(struct kvm_model *model, uint32_t vm, const struct kvm_vcpu *one)
{
	size_t kept = 0;

	for (size_t i = 0; i < model->vcpu_count; i++) {
		struct kvm_vcpu *vcpu = model->vcpus[i];

		if (vcpu->ended_ns == NEVER || (vm ? kvm_vcpu_vm(vcpu) != vm : vcpu != one)) {
			model->vcpus[kept++] = vcpu;
			continue;
		}
		free_vcpu(model, vcpu);
		model->ended_count--;
		model->forgotten_vcpus++;
	}
	model->vcpu_count = kept;
}

static struct kvm_vcpu *add_vcpu(struct kvm_model *model, uint32_t tid, uint32_t pid)
{
	struct kvm_vcpu *vcpu;

	if (model->vcpu_count - model->ended_count >= KVM_VCPU_LIMIT)
		return NULL;
	vcpu = map_pages(sizeof(*vcpu));
	if (!vcpu)
		return NULL;
	vcpu->tid = tid;
	vcpu->pid = pid;
	vcpu->number = UNKNOWN;
	id_of(model, tid)->vcpu = vcpu;
	id_of(model, pid)->kept_vcpus++;
	rolling_init(&vcpu->rolling, vcpu->rows, sizeof(struct vcpu_row), 2);
	return model->vcpus[model->vcpu_count++] = vcpu;
}

static void resume(struct kvm_model *model, struct kvm_vcpu *vcpu)
{
	model->ended_count--;
	memset(vcpu->seen, 0, sizeof(vcpu->seen));
	for (size_t i = 0; i < vcpu->row_count; i++)
		memset(&vcpu->exits[i].seen, 0, sizeof(vcpu->exits[i].seen));
	vcpu->row_count = 0;
}

struct kvm_vcpu *kvm_model_begin(struct kvm_model *model, uint32_t tid, uint32_t pid,
				 uint64_t now_ns)
{
	struct kvm_vcpu *vcpu = kvm_model_find(model, tid);
	bool ended = vcpu && vcpu->ended_ns != NEVER;

	if (ended && vcpu->pid == pid) {
		resume(model, vcpu);
	} else {
		if (ended)
			forget(model, 0, vcpu);
		vcpu = add_vcpu(model, tid, pid);
	}
	if (!vcpu)
		return NULL;
	vcpu->began_ns = vcpu->sampled_ns ? vcpu->began_ns : now_ns;
	vcpu->ended_ns = NEVER;
	id_of(model, pid)->running_vcpus++;
	model->named = UNKNOWN;
	vcpu->sampled_ns = now_ns;
	model->observed.from_ns = MIN(model->observed.from_ns, now_ns);
	return vcpu;
}

void kvm_model_end(struct kvm_model *model, struct kvm_vcpu *vcpu)
{
	const struct kvm_vcpu *oldest = vcpu;

	vcpu->hold.since_ns = 0;
	vcpu->ended_ns = vcpu->sampled_ns;
	id_of(model, vcpu->pid)->running_vcpus--;
	if (++model->ended_count <= model->ended_limit)
		return;
	for (size_t i = 0; i < model->vcpu_count; i++)
		if (model->vcpus[i]->ended_ns < oldest->ended_ns)
			oldest = model->vcpus[i];
	forget(model, kvm_vcpu_vm(oldest), NULL);
}

bool kvm_vcpu_name(struct kvm_vcpu *vcpu, const struct thread *thread)
{
	bool changed = strcmp(vcpu->vm.name, thread->vm) != 0;

	/* The table has dropped it, or its number is another's. */
	if (!thread->vm[0] || (vcpu->pid && thread->pid != vcpu->pid))
		return false;
	TEXT_SET(vcpu->thread, thread->name);
	TEXT_SET(vcpu->vm.name, thread->vm);
	TEXT_SET(vcpu->vm.process, thread->process);
	TEXT_SET(vcpu->vm.cgroup, thread->cgroup);
	TEXT_SET(vcpu->vm.uuid, thread->uuid);
	vcpu->vm.vmm = thread->vmm;
	return changed;
}

void kvm_model_name(struct kvm_model *model, struct threads *threads,
		    void (*named)(void *owner, const struct kvm_vcpu *vcpu), void *owner)
{
	if (model->named == threads_generation(threads))
		return;
	model->named = threads_generation(threads);
	for (size_t i = 0; i < model->vcpu_count; i++) {
		struct kvm_vcpu *vcpu = model->vcpus[i];

		if (kvm_vcpu_name(vcpu, threads_peek(threads, vcpu->tid)) && named)
			named(owner, vcpu);
	}
}

static struct span *add_span(struct kvm_model *model, const struct kvm_vcpu *vcpu,
			     struct interval when, unsigned int cpu, const char *label)
{
	struct span *span = span_ring_add(model->spans);

	*span = (struct span){
		.start_ns = when.from_ns,
		.end_ns = when.to_ns,
		.values = { vcpu->number },
		.pid = vcpu->tid,
		.process = span_ring_name(model->spans, vcpu->vm.name),
		.label = span_ring_name(model->spans, label),
		.cpu = cpu,
	};
	return span;
}

void kvm_model_exit(struct kvm_model *model, const struct kvm_vcpu *vcpu, const struct stall *stall,
		    unsigned int cpu, uint64_t now_ns)
{
	const char *reason = model->reasons[model->reason_of(model->source, stall->code)]->name;
	struct span *span =
		add_span(model, vcpu, (struct interval){ stall->began_ns, now_ns }, cpu, reason);

	span->kind = KVM_SPAN_LONG_EXIT;
	span->values[EXIT_HANDLING_NS] = stall->length_ns;
}

void kvm_model_wait(struct kvm_model *model, const struct kvm_vcpu *vcpu, struct interval when,
		    unsigned int cpu)
{
	add_span(model, vcpu, when, cpu, "wait")->kind = KVM_SPAN_LONG_WAIT;
}
