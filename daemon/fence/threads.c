/* threads.c: names threads, and joins the events that only their thread connects. */
#include <string.h>

#include "common/text.h"
#include "fence/state.h"

/* Events of one system call lie closer together than this. */
#define SAME_CALL_NS (100 * NS_PER_MS)

static COLD void rename_thread(struct fence_model *model, struct fence_thread *thread,
			       const char *comm)
{
	if (strcmp(comm, "<...>") == 0)
		return;
	TEXT_SET(thread->comm, comm);
	thread->name = model_name(model, comm);
	thread->worker = strncmp(comm, "kworker/", strlen("kworker/")) == 0;
}

static inline struct fence_thread *named_thread(struct fence_model *model, uint32_t tid,
						const char *comm)
{
	struct fence_thread *thread = model->last_thread;

	if (!thread || thread->tid != tid)
		thread = model->last_thread = table_get(model->threads, &tid, NULL);
	if (*comm && (strncmp(thread->comm, comm, sizeof(thread->comm) - 1) != 0 ||
		      model->spans->last_handle - thread->name > NAME_REFRESH_AGE))
		rename_thread(model, thread, comm);
	return thread;
}

struct fence_thread *thread_of(struct fence_model *model, const struct fact *fact)
{
	return named_thread(model, fact->tid, fact->comm);
}

struct actor actor_of(struct fence_model *model, const struct fact *fact)
{
	const struct fence_thread *thread, *leader = NULL;

	if (!fact->tid || fact->flags & FACT_IN_INTERRUPT)
		return (struct actor){};
	thread = thread_of(model, fact);
	if (fact->tgid && fact->tgid != fact->tid)
		leader = table_find(model->threads, &fact->tgid);
	return (struct actor){
		.tid = fact->tid,
		.tgid = fact->tgid,
		.name = leader && leader->name ? leader->name : thread->name,
		.cpu = fact->cpu,
		.worker = thread->worker,
	};
}

static uint64_t weigh_process(const void *row)
{
	const struct process *process = row;

	return process->executing_ns + process->wait_ns + process->jobs;
}

void process_add(struct process *into, const struct process *from)
{
	into->jobs += from->jobs;
	into->dependency_ns += from->dependency_ns;
	into->queue_ns += from->queue_ns;
	into->executing_ns += from->executing_ns;
	into->waits += from->waits;
	into->wait_ns += from->wait_ns;
	into->dependencies_unknown |= from->dependencies_unknown;
}

static void add_process(void *into, const void *row)
{
	process_add(into, row);
}

void processes_init(struct named_rows *processes)
{
	named_rows_init_weighed(processes, sizeof(struct process), weigh_process, add_process);
}

struct process *process_of(struct fence_model *model, struct actor actor)
{
	if (!actor.tid)
		return NULL;
	if (actor.worker)
		return named_row(
			named_rows_get(&model->processes, "kworker", NULL, 0, model->now_ns));
	return named_row(named_rows_get(&model->processes, model_text(model, actor.name), NULL,
					actor.tgid ?: actor.tid, model->now_ns));
}

void threads_on_process(struct fence_model *model, const struct fact *fact)
{
	named_thread(model, fact->tgid, fact->comm);
}

static void forget_old_notes(struct fence_thread *thread, uint64_t time_ns)
{
	if (elapsed(thread->noted_ns, time_ns) > SAME_CALL_NS) {
		thread->edge_count = 0;
		thread->fill_bytes = 0;
	}
	thread->noted_ns = time_ns;
}

void threads_on_submit(struct fence_model *model, const struct fact *fact)
{
	struct fence_thread *thread = thread_of(model, fact);

	thread->submitted_ns = fact->time_ns;
	thread->commit_ns = 0;
	thread->edge_count = 0;
	model_totals(model, fact->time_ns)->submissions++;
}

void threads_on_fill(struct fence_model *model, const struct fact *fact)
{
	struct fence_thread *thread = thread_of(model, fact);

	forget_old_notes(thread, fact->time_ns);
	thread->fill_bytes = fact->value;
}

/* The event names no consumer: it is the commit before or the job after. */
void threads_on_used(struct fence_model *model, const struct fact *fact)
{
	struct fence_thread *thread = thread_of(model, fact);
	struct edge edge = { graph_named(model, fact)->id, model_name(model, fact->reason) };
	bool for_job = fact->reason && strstr(fact->reason, "sched");

	if (!for_job && thread->commit_ns &&
	    elapsed(thread->commit_ns, fact->time_ns) <= SAME_CALL_NS) {
		commits_add_used_fence(model, fact->tid, thread->commit_ns, edge);
		return;
	}
	forget_old_notes(thread, fact->time_ns);
	if (thread->edge_count < FENCE_EDGES)
		thread->edges[thread->edge_count++] = edge;
	else
		model->dropped_edges++;
}

void thread_prepare_job(struct fence_model *model, struct fence_thread *thread, struct fence *job)
{
	forget_old_notes(thread, job->queued_ns);
	if (elapsed(thread->submitted_ns, job->queued_ns) <= SAME_CALL_NS)
		job->submitted_ns = thread->submitted_ns;
	job->fill_bytes = thread->fill_bytes;
	for (unsigned int i = 0; i < thread->edge_count; i++)
		graph_add_edge(model, job, thread->edges[i]);
	thread->edge_count = 0;
	thread->fill_bytes = 0;
	thread->commit_ns = 0;
}
