#include "budget.h"

#include <math.h>
#include <string.h>

#include "common/clock.h"
#include "core/memory.h"
#include "core/worker.h"
#include "duty.h"

#define CPUS_PER_PERCENT 8
/* However much that which never rests takes, tracing has this part of the budget. */
#define TRACING_PART 0.5
#define MEMORY_NS (10.0 * NS_PER_S)
/* A collector that uses less than this part of what tracing has takes nothing from the others. */
#define IDLE_PART 0.05

/* The collectors that can be paused. A burst of instruction trace takes long to set up. */
static const struct costly {
	const char *name;
	uint64_t shortest_turn_ns;
	bool has_threads;
	size_t report_offset;
} costly[] = {
	{ "hyp", 50 * NS_PER_MS, true, offsetof(struct budget_report, hyp_duty) },
	{ "etm", 200 * NS_PER_MS, true, offsetof(struct budget_report, etm_duty) },
	{ "fence", 50 * NS_PER_MS, false, offsetof(struct budget_report, fence_duty) },
};

struct settings {
	bool enabled;
	double cpu;
};

/* CPU time, and the share of a CPU that it has lately been. */
struct meter {
	uint64_t total_ns;
	double use;
};

struct account {
	struct collector *collector;
	struct duty duty;
	bool paused;
	/* Its ticks, its switching and the processes that work for it; and with its threads. */
	struct meter direct;
	struct meter own;
	uint64_t threads_ns;
};

struct budget {
	struct hub *hub;
	const struct settings *settings;
	double automatic_share;
	uint64_t last_ns;
	uint64_t threads_ns;
	struct meter charged;
	struct account accounts[ARRAY_SIZE(costly)];
};

#define FOR_EACH_ACCOUNT(budget, item)                     \
	for (struct account * (item) = (budget)->accounts; \
	     (item) < (budget)->accounts + ARRAY_SIZE(costly); (item)++)

static const struct setting setting_rows[] = {
	SETTING(struct settings, "enabled", enabled, BOOL, "yes",
		"With no, every event is taken whatever it costs."),
	SETTING(struct settings, "cpu", cpu, SHARE, "0%",
		"The share of one CPU that collecting may use; 0% means 1% for every 8 CPUs, "
		"rounded up. Ten seconds' worth may be spent at once."),
};
static const struct setting_table settings_table = SETTING_TABLE(
	"budget", struct settings, setting_rows,
	"Past its part of the budget a collector runs a duty cycle, and every figure says how much "
	"of the time it covers. The budget is lifted while someone records.");

static void apply(struct account *account, uint64_t now_ns)
{
	struct collector *collector = account->collector;
	uint64_t before_ns;

	if (account->paused == account->duty.resting)
		return;
	account->paused = account->duty.resting;
	/* Switching is part of a turn's cost. */
	before_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
	collector->ops->pause(collector->self, account->paused, now_ns);
	collector->tick_cpu_ns += clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - before_ns;
}

/* Starting up is no part of the budget, and a recording has to be whole. */
static bool is_lifted(const struct budget *budget)
{
	const struct hub *hub = budget->hub;
	bool starting = !budget->last_ns || hub_is_starting(hub, HUB_ALL);

	return starting || !budget->settings->enabled || hub->environment.tap;
}

/* A client's round is booked as serving only at its end, so a total can go back. */
static void meter_read(struct meter *meter, uint64_t total_ns, double kept)
{
	meter->use = meter->use * kept + (double)(int64_t)(total_ns - meter->total_ns) / MEMORY_NS;
	meter->total_ns = total_ns;
}

/* The hypervisor's readers and the decoder's feeder: split as their owners' direct costs are. */
static void charge_threads(struct budget *budget, uint64_t threads_ns)
{
	double used_ns = (double)(threads_ns - MIN(threads_ns, budget->threads_ns)), direct = 0;

	budget->threads_ns = MAX(budget->threads_ns, threads_ns);
	for (size_t i = 0; i < ARRAY_SIZE(costly); i++)
		direct += costly[i].has_threads ? budget->accounts[i].direct.use : 0;
	for (size_t i = 0; direct > 0 && i < ARRAY_SIZE(costly); i++)
		if (costly[i].has_threads)
			budget->accounts[i].threads_ns +=
				(uint64_t)(used_ns * budget->accounts[i].direct.use / direct);
}

static void charge(struct budget *budget, double kept)
{
	struct hub *hub = budget->hub;
	const struct worker *worker = hub->environment.worker;
	uint64_t all_ns = clock_read_ns(CLOCK_PROCESS_CPUTIME_ID);
	uint64_t known_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) + worker_cpu_ns(worker);
	uint64_t charged_ns =
		all_ns - MIN(all_ns, worker_serving_cpu_ns(worker) + hub->serving_cpu_ns);

	FOR_EACH_ACCOUNT(budget, account)
	{
		const struct collector *collector = account->collector;
		uint64_t (*helper_cpu_ns)(void *self) = collector->ops->helper_cpu_ns;
		uint64_t helper_ns = helper_cpu_ns ? helper_cpu_ns(collector->self) : 0;

		charged_ns += helper_ns;
		meter_read(&account->direct, collector->tick_cpu_ns + helper_ns, kept);
	}
	charge_threads(budget, all_ns - MIN(all_ns, known_ns));
	FOR_EACH_ACCOUNT(budget, account)
	meter_read(&account->own, account->direct.total_ns + account->threads_ns, kept);
	meter_read(&budget->charged, charged_ns, kept);
	hub->budget.charged_ns = MAX(hub->budget.charged_ns, charged_ns);
}

/* All that the others leave, and at least an equal part among those that are busy. */
static double allowance_of(struct budget *budget, const struct account *account, double share)
{
	double tracing = 0, available;
	unsigned int busy = 1;

	FOR_EACH_ACCOUNT(budget, other)
	tracing += other->own.use;
	available = fmax(share - fmax(budget->charged.use - tracing, 0), share * TRACING_PART);
	FOR_EACH_ACCOUNT(budget, other)
	busy += other != account && other->own.use > available * IDLE_PART;
	return fmax(available - (tracing - account->own.use), available / busy);
}

static void report(struct budget *budget, double share)
{
	struct hub *hub = budget->hub;

	for (size_t i = 0; i < ARRAY_SIZE(costly); i++) {
		const struct account *account = &budget->accounts[i];

		memcpy((char *)&hub->budget + costly[i].report_offset, &account->duty.share,
		       sizeof(account->duty.share));
		hub->budget.cycling[account->collector - hub->collectors] = account->duty.cycling;
	}
	hub->budget.cpu_share = budget->settings->enabled ? share : NAN;
	hub->budget.tracing_duty = fmin(hub->budget.hyp_duty, hub->budget.etm_duty);
}

static uint64_t tick(void *self, uint64_t now_ns)
{
	struct budget *budget = self;
	double share = budget->settings->cpu > 0 ? budget->settings->cpu : budget->automatic_share;
	uint64_t next_ns = NEVER;
	bool lifted;

	if (!budget->hub->environment.live)
		return NEVER;
	lifted = is_lifted(budget);
	charge(budget, exp(-(double)(now_ns - budget->last_ns) / MEMORY_NS));
	budget->last_ns = now_ns;
	FOR_EACH_ACCOUNT(budget, account)
	{
		uint64_t due_ns = NEVER;

		if (lifted) {
			duty_reset(&account->duty, now_ns, account->own.total_ns);
			budget->charged.use = account->own.use = 0;
		} else {
			due_ns = duty_update(&account->duty, now_ns, account->own.total_ns,
					     allowance_of(budget, account, share));
		}
		apply(account, now_ns);
		next_ns = MIN(next_ns, due_ns);
	}
	report(budget, share);
	return next_ns;
}

static void *create(struct hub *hub, const void *settings)
{
	struct budget *budget = memory_new(1, sizeof(*budget));
	long percent = howmany(MAX(sysconf(_SC_NPROCESSORS_CONF), 1), CPUS_PER_PERCENT);

	budget->hub = hub;
	budget->settings = settings;
	budget->automatic_share = (double)percent / 100;
	for (size_t i = 0; i < ARRAY_SIZE(costly); i++)
		budget->accounts[i] = (struct account){
			hub_find_collector(hub, costly[i].name),
			{ clock_read_ns(CLOCK_REALTIME) * (i + 1), costly[i].shortest_turn_ns },
		};
	return budget;
}

const struct view_ops budget_view = {
	.name = "budget",
	.settings = &settings_table,
	.create = create,
	.destroy = free,
	.tick = tick,
};
