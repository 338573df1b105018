/* The budget's controller, on loads of known size in simulated time. */
#include "../support/check.h"
#include "duty.h"

#define STEP_NS (10 * NS_PER_MS)
#define ALLOWANCE 0.01

/* It costs @cost of a CPU for @busy_ms of every @period_ms, while it is traced. */
struct load {
	double cost;
	uint64_t busy_ms;
	uint64_t period_ms;
};

struct run {
	struct duty duty;
	uint64_t now_ns;
	uint64_t cpu_ns;
	/* Of the last simulate(). */
	double cpu_share;
	double coverage;
	double busy_share_seen;
};

static void simulate(struct run *run, struct load load, uint64_t seconds)
{
	uint64_t steps = seconds * NS_PER_S / STEP_NS, on = 0, busy = 0, before_ns = run->cpu_ns;

	for (uint64_t step = 0; step < steps; step++) {
		bool is_busy = run->now_ns / NS_PER_MS % load.period_ms < load.busy_ms;

		on += !run->duty.resting;
		busy += !run->duty.resting && is_busy;
		if (!run->duty.resting && is_busy)
			run->cpu_ns += (uint64_t)(load.cost * STEP_NS);
		run->now_ns += STEP_NS;
		duty_update(&run->duty, run->now_ns, run->cpu_ns, ALLOWANCE);
	}
	run->cpu_share = ratio(run->cpu_ns - before_ns, seconds * NS_PER_S);
	run->coverage = ratio(on, steps);
	run->busy_share_seen = ratio(busy, on);
}

static struct run start(uint64_t seed)
{
	struct run run = { .duty = { seed, 50 * NS_PER_MS } };

	duty_reset(&run.duty, 0, 0);
	return run;
}

static void a_load_within_the_budget_is_seen_whole(void **state)
{
	struct run run = start(1);

	simulate(&run, (struct load){ 0.009, 1000, 1000 }, 600);
	assert_true(run.coverage == 1);
	simulate(&run, (struct load){ 0.08, 1000, 30000 }, 600);
	assert_true(run.coverage == 1);
}

static void the_budget_holds_at_any_cost(void **state)
{
	static const double costs[] = { 0.012, 0.02, 0.1, 0.5, 1 };

	for (size_t i = 0; i < ARRAY_SIZE(costs); i++) {
		struct run run = start(i);

		simulate(&run, (struct load){ costs[i], 1000, 1000 }, 1800);
		assert_true(run.cpu_share <= 1.03 * ALLOWANCE);
		assert_true(run.cpu_share >= 0.85 * ALLOWANCE);
	}
}

/* Among the periods are the turn's own length, and the mean length of a whole cycle. */
static void a_periodic_load_is_sampled_without_bias(void **state)
{
	static const uint64_t periods_ms[] = { 40, 200, 400, 1000, 2000, 5000 };

	for (size_t i = 0; i < ARRAY_SIZE(periods_ms); i++) {
		struct run run = start(i);

		simulate(&run, (struct load){ 0.2, periods_ms[i] / 4, periods_ms[i] }, 20000);
		assert_near(run.busy_share_seen, 0.25, 0.05);
		assert_near(run.cpu_share, ALLOWANCE, 0.06);
	}
}

static void a_cut_is_in_proportion(void **state)
{
	static const double needs[] = { 1.25, 2, 4, 10 };

	for (size_t i = 0; i < ARRAY_SIZE(needs); i++) {
		struct load load = { needs[i] * ALLOWANCE, 1000, 1000 };
		struct run run = start(i);

		simulate(&run, load, 60);
		simulate(&run, load, 120);
		assert_near(run.coverage, 1 / needs[i], 0.15);
	}
}

static void tracing_is_whole_within_5_s_of_a_storms_end(void **state)
{
	static const double costs[] = { 0.02, 0.04, 0.13, 0.4 };

	for (uint64_t seed = 0; seed < 200; seed++) {
		struct run run = start(seed);

		for (int storm = 0; storm < 2; storm++) {
			simulate(&run, (struct load){ costs[seed % ARRAY_SIZE(costs)], 1000, 1000 },
				 20 + seed % 23);
			assert_true(run.duty.share < 1);
			simulate(&run, (struct load){ 0.001, 1000, 1000 }, 5);
			simulate(&run, (struct load){ 0.001, 1000, 1000 }, 20);
			assert_true(run.coverage == 1);
			assert_true(run.duty.share == 1);
		}
	}
}

static void tracing_comes_back_after_a_load_that_came_and_went(void **state)
{
	struct run run = start(7);

	simulate(&run, (struct load){ 0.2, 250, 1000 }, 300);
	simulate(&run, (struct load){ 0.001, 1000, 1000 }, 60);
	assert_true(run.duty.share == 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_load_within_the_budget_is_seen_whole),
		cmocka_unit_test(the_budget_holds_at_any_cost),
		cmocka_unit_test(a_periodic_load_is_sampled_without_bias),
		cmocka_unit_test(a_cut_is_in_proportion),
		cmocka_unit_test(tracing_is_whole_within_5_s_of_a_storms_end),
		cmocka_unit_test(tracing_comes_back_after_a_load_that_came_and_went),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
