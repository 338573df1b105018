/* What only a live source asks of the model: silence, pauses and readers that lag. */
#include "../support/check.h"
#include "hyp/ring_size.h"
#include "rig.h"

static int set_up(void **state)
{
	static struct model_rig rig;

	rig = model_rig_new();
	rig.model->names_reasons = true;
	hyp_model_watch(rig.model, 0, 100 * NS_PER_S);
	*state = &rig;
	return 0;
}

static int tear_down(void **state)
{
	model_rig_free(*state);
	return 0;
}

static void stay(struct model_rig *rig, uint64_t ms)
{
	struct hyp_event event = { .time_ns = ms * NS_PER_MS,
				   .resolution_ns = 1,
				   .type = HYP_ENTER,
				   .reason = HYP_REASON_HVC };

	hyp_model_feed(rig->model, &event);
	event.time_ns += 100 * NS_PER_US;
	event.type = HYP_EXIT;
	event.reason = HYP_REASON_ERET_HOST;
	hyp_model_feed(rig->model, &event);
}

static const struct hyp_residency *at(struct model_rig *rig, uint64_t ms, enum window window)
{
	hyp_model_settle(rig->model, ms * NS_PER_MS);
	return &model_rig_report(rig)->windows[window];
}

static void a_cpu_with_no_events_is_in_the_host(void **state)
{
	const struct hyp_residency *last = at(*state, 200500, WINDOW_10S);

	assert_int_equal(last->sums.host_ns, 10 * NS_PER_S);
	assert_true(last->hyp_share == 0 && last->stays_per_second == 0 && last->coverage == 1);
}

static void rates_are_of_the_time_that_was_traced(void **state)
{
	struct model_rig *rig = *state;
	const struct hyp_residency *last;

	/*
	 * 100 stays a second, traced for the first fifth of each; the events come late,
	 * and the write that switches tracing off returns 50 ms after it has done so.
	 */
	for (uint64_t second = 100; second < 120; second++) {
		uint64_t off_ns = second * NS_PER_S + 200 * NS_PER_MS;

		hyp_model_resume(rig->model, second * NS_PER_S);
		hyp_model_pause(rig->model, (struct interval){ off_ns, off_ns + 50 * NS_PER_MS },
				"budget");
		for (uint64_t ms = 5; ms < 200; ms += 10)
			stay(rig, second * 1000 + ms);
		at(rig, second * 1000 + 700, WINDOW_TOTAL);
	}
	last = at(rig, 120000, WINDOW_10S);
	assert_near(last->coverage, 0.2, 1e-9);
	assert_near(last->stays_per_second, 100, 1e-9);
	assert_near(last->hyp_share, 0.01, 1e-9);
	assert_int_equal(last->sums.gaps, 10);
	assert_true(__builtin_isnan(at(rig, 140000, WINDOW_10S)->hyp_share));
}

static uint64_t told_gap_ns(const struct span_ring *spans)
{
	uint64_t sum_ns = 0;

	for (uint64_t i = 0; i < spans->written; i++)
		if (span_ring_get(spans, i)->kind == HYP_SPAN_GAP)
			sum_ns += span_duration_ns(span_ring_get(spans, i));
	return sum_ns;
}

static void a_long_pause_has_spans_before_it_ends(void **state)
{
	struct model_rig *rig = *state;

	hyp_model_pause(rig->model, (struct interval){ 101 * NS_PER_S, 101 * NS_PER_S }, "budget");
	at(rig, 131000, WINDOW_TOTAL);
	assert_int_equal(told_gap_ns(rig->spans), 30 * NS_PER_S);
	hyp_model_resume(rig->model, 132 * NS_PER_S);
	at(rig, 140000, WINDOW_TOTAL);
	assert_int_equal(told_gap_ns(rig->spans), 31 * NS_PER_S);
}

static void time_that_was_shown_is_not_taken_back_by_a_loss(void **state)
{
	struct model_rig *rig = *state;
	uint64_t shown_ns = at(rig, 200000, WINDOW_TOTAL)->covered_ns;

	hyp_model_feed(rig->model, &(struct hyp_event){ .type = HYP_LOST, .value = 9 });
	stay(rig, 200400);
	assert_int_equal(at(rig, 200001, WINDOW_TOTAL)->covered_ns, shown_ns + 100 * NS_PER_US);
}

static void a_reader_that_lags_holds_the_windows_back(void **state)
{
	struct model_rig *rig = *state;

	stay(rig, 101000);
	hyp_model_expect_more(rig->model, 0, true);
	assert_int_equal(at(rig, 105000, WINDOW_TOTAL)->sums.host_ns, NS_PER_S);
	/* It had no more after all. */
	assert_true(at(rig, 106000, WINDOW_1S)->host_share == 1);
}

/* The kernel's two counts of pages, from hyp_trace.c and ring_buffer.c. */
static void every_ring_size_becomes_one_that_loads(void **state)
{
	for (uint64_t page = 4096; page <= 65536; page *= 4) {
		for (uint64_t kb = 1; kb < 40000; kb += 1 + kb / 500) {
			uint64_t size = hyp_safe_ring_kb(kb * 1024, page) * 1024;

			assert_int_equal(howmany(size, page - 16), howmany(size, page));
			assert_true(size > page && (size <= kb * 1024 || size < 2 * page));
		}
	}
	assert_int_equal(hyp_safe_ring_kb(96 << 10, 4096), 95);
	assert_int_equal(hyp_safe_ring_kb(510 << 10, 4096), 510);
	assert_int_equal(hyp_safe_ring_kb(1 << 30, 4096), 765);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(a_cpu_with_no_events_is_in_the_host),
		TEST(rates_are_of_the_time_that_was_traced),
		TEST(a_long_pause_has_spans_before_it_ends),
		TEST(time_that_was_shown_is_not_taken_back_by_a_loss),
		TEST(a_reader_that_lags_holds_the_windows_back),
		cmocka_unit_test(every_ring_size_becomes_one_that_loads),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
