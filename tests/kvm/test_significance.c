/* diff's statistics on seeded workloads: what is planted is found, and chance is not. */
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include "significance.h"

#include <cmocka.h>

#define THRESHOLD 0.2
#define MOST_EVENTS 3000

enum summary { ALL_QUANTILES, NO_P999, LONGEST_ALONE, SUMMARIES };

struct workload {
	int count;
	double sigma;
	/* Pareto's index, in place of a log-normal distribution. */
	double tail_index;
	double shift;
	int outliers;
	double outlier_ns;
	enum summary summary;
};

static double draw(const struct workload *workload)
{
	double normal = sqrt(-2 * log(1 - drand48())) * cos(2 * M_PI * drand48());

	if (workload->tail_index)
		return 3000 * pow(1 - drand48(), -1 / workload->tail_index);
	return 3000 * exp(workload->sigma * normal);
}

static int by_value(const void *left, const void *right)
{
	double a = *(const double *)left, b = *(const double *)right;

	return (a > b) - (a < b);
}

static struct sample run(const struct workload *workload)
{
	static double lengths[MOST_EVENTS];
	int count = workload->count;
	struct sample sample = { count, .seconds = 1, .resolution_ns = 1 };

	for (int i = 0; i < count; i++) {
		lengths[i] = draw(workload) * (1 + workload->shift);
		if (i < workload->outliers)
			lengths[i] = workload->outlier_ns * (1 + drand48());
		sample.time_ns += lengths[i];
	}
	qsort(lengths, count, sizeof(*lengths), by_value);
	sample.p50_ns = workload->summary == LONGEST_ALONE ? NAN : lengths[(count - 1) / 2];
	sample.p99_ns = workload->summary == LONGEST_ALONE ? NAN : lengths[count * 99 / 100];
	sample.p999_ns = workload->summary == ALL_QUANTILES ? lengths[count * 999 / 1000] : NAN;
	sample.max_ns = lengths[count - 1];
	return sample;
}

static struct workload some_workload(int trial)
{
	return (struct workload){ 300 + (int)(drand48() * (MOST_EVENTS - 300)),
				  0.1 + drand48() * 0.7, .summary = trial % SUMMARIES };
}

static bool is_found(const struct workload *before, const struct workload *after)
{
	struct sample a = run(before), b = run(after);

	return is_slower(&a, &b, THRESHOLD);
}

static void false_alarms_are_under_one_in_a_hundred(void **state)
{
	int alarms = 0;

	for (int trial = 0; trial < 1500; trial++) {
		struct workload before = some_workload(trial), after;

		before.sigma *= 1 + trial % 4;
		before.tail_index = trial % 5 ? 0 : 1 + drand48();
		after = before;
		after.count = 20 + (int)(drand48() * (MOST_EVENTS - 20));
		alarms += is_found(&before, &after);
	}
	assert_in_range(alarms, 0, 14);
}

static void a_doubling_is_found(void **state)
{
	for (int trial = 0; trial < 150; trial++) {
		struct workload before = some_workload(trial), after = before;

		after.shift = 1;
		assert_true(is_found(&before, &after));
	}
}

static void a_tail_that_leaves_the_median_alone_is_found(void **state)
{
	for (int trial = 0; trial < 150; trial++) {
		struct workload before = some_workload(trial), after = before;

		after.outliers = 5 + (int)(drand48() * drand48() * before.count / 5);
		after.outlier_ns = 5e6;
		assert_true(is_found(&before, &after));
	}
}

static void one_stray_event_is_chance(void **state)
{
	for (int trial = 0; trial < 150; trial++) {
		struct workload before = some_workload(trial), after = before;

		after.outliers = 1;
		after.outlier_ns = 5e6;
		assert_false(is_found(&before, &after));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(false_alarms_are_under_one_in_a_hundred),
		cmocka_unit_test(a_doubling_is_found),
		cmocka_unit_test(a_tail_that_leaves_the_median_alone_is_found),
		cmocka_unit_test(one_stray_event_is_chance),
	};

	srand48(1);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
