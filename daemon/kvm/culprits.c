#include "kvm/culprits.h"

#include <string.h>

#include "common/order.h"
#include "common/text.h"
#include "kernel/proc.h"

/* Blame whose waiting is never given out, as after a gap, must not colour later seconds. */
#define PENDING_LIMIT_NS (250 * NS_PER_MS)

static const struct culprit_name others = { CAUSE_OTHER, .name = "(others)",
					    .words = "behind many threads" };
static const struct culprit_name wakeup = { CAUSE_WAKEUP, .name = "(idle CPU)",
					    .words = "for an idle CPU to wake" };

static void name_limit(struct culprit_name *limit, const struct thread *vcpu)
{
	const char *unit = strstr(vcpu->cgroup, ".scope/") ? NULL : strrchr(vcpu->cgroup, '/');

	*limit = (struct culprit_name){ CAUSE_LIMIT, .words = "on its own CPU limit" };
	TEXT_SET(limit->name, unit && unit[1] ? unit + 1 : "(its limit)");
	TEXT_SET(limit->cgroup, vcpu->cgroup);
}

static void name_task(struct culprit_name *out, const struct environment *environment,
		      const struct task_id *task, uint32_t own_pid)
{
	char name[THREAD_NAME_BYTES];
	const struct thread *thread;

	text_copy(name, sizeof(name), (const char *)task->name,
		  strnlen((const char *)task->name, sizeof(name)));
	threads_note(environment->threads, task->tid, task->pid, name);
	proc_find_cgroup(environment, task->tid);
	thread = threads_peek(environment->threads, task->tid);
	*out = (struct culprit_name){ thread->vm[0] ? CAUSE_VM : CAUSE_PROCESS,
				      thread->pid ?: task->tid };
	TEXT_SET(out->name, thread_owner(thread));
	TEXT_SET(out->cgroup, thread->cgroup);
	if (out->pid == own_pid)
		TEXT_SET(out->words, "behind its own threads");
	else
		snprintf(out->words, sizeof(out->words), "behind the %s %s",
			 out->kind == CAUSE_VM ? "VM" : "process", out->name);
}

static bool is_same(const struct culprit_name *one, const struct culprit_name *other)
{
	return one->kind == other->kind && strcmp(one->name, other->name) == 0;
}

static void fold_into_others(struct culprits *culprits, size_t index)
{
	for (size_t i = 0; i < ROLLING_ROWS; i++) {
		culprits->rows[i][BEHIND_OTHERS] += culprits->rows[i][index];
		culprits->rows[i][index] = 0;
	}
	culprits->pending_ns[BEHIND_OTHERS] += culprits->pending_ns[index];
	culprits->pending_ns[index] = 0;
}

/* The row that matters least, lately above all, if a newcomer with @ns matters more. */
static size_t make_room(struct culprits *culprits, uint64_t ns, uint64_t now_ns)
{
	uint64_t sums[WINDOW_COUNT][BEHIND_ROWS];
	uint64_t least_ns = UINT64_MAX;
	size_t least = BEHIND_NAMED;

	rolling_read(&culprits->rolling, now_ns + NS_PER_S, sums);
	for (size_t i = BEHIND_NAMED; i < BEHIND_ROWS; i++) {
		uint64_t weight_ns = sums[WINDOW_TOTAL][i] / 1024 + sums[WINDOW_60S][i] / 8 +
				     culprits->pending_ns[i];

		if (weight_ns < least_ns) {
			least_ns = weight_ns;
			least = i;
		}
	}
	if (least_ns >= ns)
		return BEHIND_OTHERS;
	fold_into_others(culprits, least);
	return least;
}

static size_t find_row(struct culprits *culprits, const struct culprit_name *name, uint64_t ns,
		       uint64_t now_ns)
{
	size_t index = BEHIND_NAMED;

	/* A VM gets its name a moment after it has first run. */
	while (index < BEHIND_ROWS && culprits->names[index].kind &&
	       !is_same(&culprits->names[index], name) &&
	       !(name->kind == CAUSE_VM && name->pid == culprits->names[index].pid))
		index++;
	if (index == BEHIND_ROWS)
		index = make_room(culprits, ns, now_ns);
	if (index != BEHIND_OTHERS)
		culprits->names[index] = *name;
	return index;
}

static void take_row(struct culprits *culprits, const struct environment *environment, uint32_t tid,
		     size_t row, const struct culprit *culprit, uint64_t now_ns)
{
	const struct thread *vcpu = threads_peek(environment->threads, tid);
	size_t index = row == CULPRIT_IDLE ? BEHIND_WAKEUP : BEHIND_OTHERS;
	struct culprit_name name;

	if (!culprits->rolling.rows) {
		rolling_init(&culprits->rolling, culprits->rows, sizeof(culprits->rows[0]), 0);
		culprits->names[BEHIND_OTHERS] = others;
		culprits->names[BEHIND_WAKEUP] = wakeup;
	}
	if (row == CULPRIT_LIMIT) {
		name_limit(&culprits->names[index = BEHIND_LIMIT], vcpu);
	} else if (row < WATCH_CULPRITS) {
		name_task(&name, environment, &culprit->task, vcpu->pid ?: tid);
		index = find_row(culprits, &name, culprit->ns, now_ns);
	}
	culprits->pending_ns[index] += culprit->ns;
}

void culprits_take(struct culprits *culprits, const struct environment *environment,
		   struct watch *watch, uint64_t now_ns)
{
	struct thread_clock clock;

	for (size_t i = 0; i < CULPRIT_ROWS; i++) {
		struct culprit *row = &watch->clock.culprits[i];
		struct culprit taken;
		bool is_known;

		if (!__atomic_load_n(&row->ns, __ATOMIC_ACQUIRE))
			continue;
		taken.task = row->task;
		taken.ns = __atomic_exchange_n(&row->ns, 0, __ATOMIC_ACQ_REL);
		/* If the row has just changed hands, the time may be either's. */
		is_known = memcmp(&taken.task, &row->task, sizeof(taken.task)) == 0;
		take_row(culprits, environment, watch->task.tid, is_known ? i : CULPRIT_OTHERS,
			 &taken, now_ns);
	}
	if (watch->clock.state != THREAD_WAITING ||
	    !sched_read_clock(environment->sched, watch, now_ns, &clock))
		return;
	watch->clock.blamed_from_ns = now_ns;
	for (size_t i = 0; i < CULPRIT_ROWS; i++)
		if (clock.culprits[i].ns)
			take_row(culprits, environment, watch->task.tid, i, &clock.culprits[i],
				 now_ns);
}

uint64_t culprits_give(struct culprits *culprits, uint64_t wait_ns, struct interval span)
{
	uint64_t shares[BEHIND_ROWS] = { 0 };
	uint64_t all_ns = 0, done_ns = 0, given_ns = 0;

	for (size_t i = 0; i < BEHIND_ROWS; i++)
		all_ns += culprits->pending_ns[i];
	if (!wait_ns || !culprits->rolling.rows)
		return 0;
	for (size_t i = 0; all_ns && i < BEHIND_ROWS; i++) {
		uint64_t left_ns = MIN(less(all_ns, wait_ns), PENDING_LIMIT_NS);

		done_ns += culprits->pending_ns[i];
		shares[i] = (unsigned __int128)wait_ns * done_ns / all_ns - given_ns;
		given_ns += shares[i];
		culprits->pending_ns[i] =
			(unsigned __int128)culprits->pending_ns[i] * left_ns / all_ns;
	}
	shares[BEHIND_OTHERS] += wait_ns - given_ns;
	rolling_spread(&culprits->rolling, shares, span);
	return shares[BEHIND_LIMIT];
}

static int by_wait(const void *left, const void *right)
{
	const struct culprit_figures *one = left, *other = right;

	return order(other->wait_ns[WINDOW_TOTAL], one->wait_ns[WINDOW_TOTAL]);
}

static struct culprit_figures figures_of(const struct culprit_name *who)
{
	return (struct culprit_figures){ cause_kind_name(who->kind), who, who->name, who->cgroup,
					 who->pid ?: UNKNOWN };
}

void culprit_sums_read(struct culprit_sums *sums, const struct culprits *culprits, uint64_t now_ns,
		       enum window widest)
{
	uint64_t read[WINDOW_COUNT][BEHIND_ROWS];

	sums->count = 0;
	if (!culprits->rolling.rows)
		return;
	rolling_read_within(&culprits->rolling, now_ns, widest, read);
	for (size_t i = 0; i < BEHIND_ROWS; i++) {
		struct culprit_figures *row = &sums->rows[sums->count];

		*row = figures_of(&culprits->names[i]);
		for (size_t window = 0; window < WINDOW_COUNT; window++)
			row->wait_ns[window] = read[window][i];
		sums->count += row->wait_ns[WINDOW_TOTAL] > 0;
	}
	qsort(sums->rows, sums->count, sizeof(*sums->rows), by_wait);
}

static void add_row(struct culprit_sums *sums, const struct culprit_figures *more)
{
	struct culprit_figures *row = sums->rows;

	while (row < sums->rows + sums->count && !is_same(row->who, more->who))
		row++;
	if (row == sums->rows + sums->count)
		sums->rows[sums->count++] = figures_of(more->who);
	for (size_t window = 0; window < WINDOW_COUNT; window++)
		row->wait_ns[window] += more->wait_ns[window];
}

void culprit_sums_add(struct culprit_sums *sums, const struct culprit_sums *more)
{
	for (size_t i = 0; i < more->count; i++)
		add_row(sums, &more->rows[i]);
	qsort(sums->rows, sums->count, sizeof(*sums->rows), by_wait);
	while (sums->count > VM_CULPRIT_LIMIT) {
		size_t last =
			sums->count - 1 - (sums->rows[sums->count - 1].who->kind == CAUSE_OTHER);
		struct culprit_figures least = sums->rows[last];

		sums->rows[last] = sums->rows[--sums->count];
		least.who = &others;
		add_row(sums, &least);
	}
}

const struct culprit_figures *culprit_sums_worst(const struct culprit_sums *sums,
						 enum window window)
{
	const struct culprit_figures *worst = NULL;

	for (const struct culprit_figures *row = sums->rows; row < sums->rows + sums->count; row++)
		if (row->wait_ns[window] > (worst ? worst->wait_ns[window] : 0))
			worst = row;
	return worst;
}
