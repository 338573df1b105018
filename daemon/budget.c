#include "budget.h"

#include <math.h>

#include "common/clock.h"
#include "core/memory.h"
#include "core/worker.h"
#include "duty.h"
#include "fence/collector.h"

#define CPUS_PER_PERCENT 8
/* What fence events may take of the budget; tracing has all that they leave. */
#define FENCE_PART 0.8
#define FENCE_MEMORY_NS (10.0 * NS_PER_S)

struct settings {
	bool enabled;
	double cpu;
};

struct usage {
	uint64_t charged_ns;
	uint64_t tracing_ns;
	uint64_t fence_ns;
};

struct budget {
	struct hub *hub;
	const struct settings *settings;
	struct duty tracing;
	struct duty fences;
	double automatic_share;
	struct usage usage;
	/* The part of charged_ns that is due to fence events. */
	uint64_t fence_ns;
	/* The share of a CPU that fence events have lately used. */
	double fence_use;
	bool paused[HUB_COLLECTOR_LIMIT];
};

static const struct setting setting_rows[] = {
	SETTING(struct settings, "enabled", enabled, BOOL, "yes",
		"With no, every event is taken whatever it costs."),
	SETTING(struct settings, "cpu", cpu, SHARE, "0%",
		"The share of one CPU that collecting may use; 0% means 1% for every 8 CPUs, "
		"rounded up. Ten seconds' worth may be spent at once."),
};
static const struct setting_table settings_table =
	SETTING_TABLE("budget", struct settings, setting_rows,
		      "Past its budget the daemon traces in turns, and every figure says how much "
		      "of the time it covers. The budget is lifted while someone records.");

static bool is_fence(const struct collector *collector)
{
	return collector->ops == &fence_collector;
}

static void apply(struct budget *budget, uint64_t now_ns)
{
	for (size_t i = 0; i < budget->hub->collector_count; i++) {
		struct collector *collector = &budget->hub->collectors[i];
		bool paused = (is_fence(collector) ? budget->fences : budget->tracing).resting;
		uint64_t before_ns;

		if (paused == budget->paused[i] || !collector->ops->pause)
			continue;
		/* Switching a tracepoint patches the kernel, which is part of a turn's cost. */
		before_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
		collector->ops->pause(collector->self, paused, now_ns);
		collector->tick_cpu_ns += clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - before_ns;
		budget->paused[i] = paused;
	}
}

/* Starting up is no part of the budget, and a recording has to be whole. */
static bool is_lifted(const struct budget *budget)
{
	const struct hub *hub = budget->hub;
	bool starting = !budget->tracing.last_ns || hub_is_starting(hub, HUB_ALL);

	return starting || !budget->settings->enabled || hub->environment.tap;
}

static struct usage read_usage(const struct hub *hub)
{
	uint64_t loop_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
	uint64_t all_ns = clock_read_ns(CLOCK_PROCESS_CPUTIME_ID) -
			  worker_serving_cpu_ns(hub->environment.worker);
	/* The other threads are the hypervisor's readers and the decoder's feeder. */
	struct usage usage = { .charged_ns = all_ns - hub->serving_cpu_ns,
			       .tracing_ns = all_ns - loop_ns };

	for (size_t i = 0; i < hub->collector_count; i++) {
		const struct collector *collector = &hub->collectors[i];
		uint64_t (*helper_cpu_ns)(void *self) = collector->ops->helper_cpu_ns;
		uint64_t helper_ns = helper_cpu_ns ? helper_cpu_ns(collector->self) : 0;

		usage.charged_ns += helper_ns;
		*(is_fence(collector) ? &usage.fence_ns : &usage.tracing_ns) +=
			collector->tick_cpu_ns + helper_ns;
	}
	return usage;
}

/* The loop and the views work for both, so what they use is split as the rest is. */
static void charge(struct budget *budget)
{
	struct usage now = read_usage(budget->hub);
	struct usage *last = &budget->usage;
	double fence_ns = (double)(now.fence_ns - last->fence_ns);
	double tracing_ns = (double)(now.tracing_ns - MIN(now.tracing_ns, last->tracing_ns));

	/* A client's round is booked as serving only at its end, so the sum can go back. */
	if (now.charged_ns <= last->charged_ns)
		return;
	budget->fence_ns += (uint64_t)((double)(now.charged_ns - last->charged_ns) * fence_ns /
				       fmax(fence_ns + tracing_ns, 1));
	budget->hub->budget.charged_ns = now.charged_ns;
	*last = now;
}

static uint64_t share_out(struct budget *budget, uint64_t now_ns, double share)
{
	uint64_t fence_ns = budget->fence_ns;
	double kept = exp(-(double)(now_ns - budget->fences.last_ns) / FENCE_MEMORY_NS);
	uint64_t fences_due_ns, tracing_due_ns;

	budget->fence_use = budget->fence_use * kept +
			    (double)(fence_ns - budget->fences.last_cpu_ns) / FENCE_MEMORY_NS;
	fences_due_ns = duty_update(&budget->fences, now_ns, fence_ns, share * FENCE_PART);
	tracing_due_ns =
		duty_update(&budget->tracing, now_ns, budget->hub->budget.charged_ns - fence_ns,
			    share - fmin(budget->fence_use, share * FENCE_PART));
	return MIN(fences_due_ns, tracing_due_ns);
}

static uint64_t tick(void *self, uint64_t now_ns)
{
	struct budget *budget = self;
	struct hub *hub = budget->hub;
	double share = budget->settings->cpu > 0 ? budget->settings->cpu : budget->automatic_share;
	uint64_t due_ns = NEVER;

	if (!hub->environment.live)
		return NEVER;
	charge(budget);
	if (is_lifted(budget)) {
		duty_reset(&budget->fences, now_ns, budget->fence_ns);
		duty_reset(&budget->tracing, now_ns, hub->budget.charged_ns - budget->fence_ns);
	} else {
		due_ns = share_out(budget, now_ns, share);
	}
	apply(budget, now_ns);
	hub->budget.cpu_share = budget->settings->enabled ? share : NAN;
	hub->budget.tracing_duty = budget->tracing.share;
	hub->budget.fence_duty = budget->fences.share;
	return due_ns;
}

static void *create(struct hub *hub, const void *settings)
{
	struct budget *budget = memory_new(1, sizeof(*budget));
	long percent = howmany(MAX(sysconf(_SC_NPROCESSORS_CONF), 1), CPUS_PER_PERCENT);

	budget->hub = hub;
	budget->settings = settings;
	budget->automatic_share = (double)percent / 100;
	budget->tracing.random = clock_read_ns(CLOCK_REALTIME);
	budget->fences.random = ~budget->tracing.random;
	return budget;
}

const struct view_ops budget_view = {
	.name = "budget",
	.settings = &settings_table,
	.create = create,
	.destroy = free,
	.tick = tick,
};
