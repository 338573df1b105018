/* The hottest binaries, functions and branches of a snapshot. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "core/memory.h"
#include "etm/report.h"
#include "profile/address_spaces.h"

#define LOOP_INSTRUCTIONS 4

static const struct store_limits two_binaries = { 2, 64, 16, 16, 8192 };
static const char *const paths[] = { "/bin/a", "/bin/b", "/bin/c" };

struct fixture {
	struct etm_model *model;
	struct address_spaces *spaces;
	struct etm_report report;
};

static int set_up(void **state)
{
	struct fixture *fixture = *state = memory_new(1, sizeof(*fixture));

	fixture->model = etm_model_new(&two_binaries);
	fixture->spaces = address_spaces_new();
	for (size_t i = 0; i < ARRAY_SIZE(paths); i++)
		address_spaces_map(fixture->spaces, &(struct code_mapping){ 1, .path = paths[i] },
				   0);
	return 0;
}

static int tear_down(void **state)
{
	struct fixture *fixture = *state;

	etm_model_free(fixture->model);
	address_spaces_free(fixture->spaces);
	free(fixture);
	return 0;
}

static const struct etm_report *snapshot(struct fixture *fixture)
{
	if (etm_ranking_is_due(&fixture->report.ranking, fixture->model))
		etm_rank(&fixture->report.ranking, fixture->model->store);
	etm_report_fill(&fixture->report, fixture->model, &(struct report_request){ 0 },
			(struct interval){ 0 });
	return &fixture->report;
}

/* A window with @turns of a loop in paths[@image], and then a snapshot. */
static const struct etm_report *run_loop(struct fixture *fixture, uint16_t image, uint32_t turns)
{
	struct step step = { 16, 28, 16, image, image, turns, STEP_TAKEN, LOOP_INSTRUCTIONS };
	struct function_share share = { (uint64_t)turns * LOOP_INSTRUCTIONS, image, 0, 32, "loop" };
	struct etm_window window = { .findings = { .steps = { &step, 1 },
						   .functions = { &share, 1 },
						   .spaces = fixture->spaces } };

	etm_model_add_window(fixture->model, &window, 0);
	return snapshot(fixture);
}

static void a_window_is_ranked_before_its_burst_has_ended(void **state)
{
	const struct etm_report *report = run_loop(*state, 0, 10);

	assert_int_equal(report->binaries.count, 1);
	assert_int_equal(report->functions.count, 1);
	assert_int_equal(report->branches.count, 1);

	report = run_loop(*state, 1, 30);
	assert_string_equal(report->ranking.function_rows[0].binary, "/bin/b");
	assert_true(report->ranking.function_rows[0].share == 0.75);
	assert_int_equal(report->ranking.branch_rows[0].count, 30);
}

static void a_small_addition_is_ranked_once_its_burst_has_ended(void **state)
{
	struct fixture *fixture = *state;

	run_loop(fixture, 0, 800);
	assert_int_equal(run_loop(fixture, 0, 100)->ranking.branch_rows[0].count, 800);
	assert_int_equal(run_loop(fixture, 0, 1)->ranking.branch_rows[0].count, 901);
	run_loop(fixture, 0, 1);
	etm_model_end_recording(fixture->model, &(struct recording_summary){ 0 }, 0);
	assert_int_equal(snapshot(fixture)->ranking.branch_rows[0].count, 902);
}

static void a_binary_that_is_pushed_out_is_counted_and_stays_in_the_whole(void **state)
{
	const struct etm_report *report;

	run_loop(*state, 0, 50);
	run_loop(*state, 1, 25);
	report = run_loop(*state, 2, 25);

	assert_int_equal(report->evictions, 1);
	assert_true(report->ranking.binary_rows[0].share == 0.25);
	assert_true(report->ranking.function_rows[0].share == 0.5);
	assert_string_equal(report->ranking.function_rows[0].binary, "");
	assert_true(report->ranking.branch_rows[0].from == UNKNOWN);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup_teardown(a_window_is_ranked_before_its_burst_has_ended,
						set_up, tear_down),
		cmocka_unit_test_setup_teardown(a_small_addition_is_ranked_once_its_burst_has_ended,
						set_up, tear_down),
		cmocka_unit_test_setup_teardown(
			a_binary_that_is_pushed_out_is_counted_and_stays_in_the_whole, set_up,
			tear_down),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
