/* The model under storms of names and contexts, pauses, and facts that make no sense. */
#include <malloc.h>
#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include "common/hash.h"
#include "fence/report.h"

#include <cmocka.h>

static const struct fence_limits limits = { 2 * NS_PER_S, 100 * NS_PER_MS };
static struct fence_report report;

static void feed(struct fence_model *model, enum fact_kind kind, uint64_t time_ns, uint64_t fence,
		 const char *name)
{
	struct fact fact = fact_new(kind, time_ns);

	fact.fence = fence;
	fact.value = WAIT_CPU;
	fact.driver = "sw_sync";
	fact.timeline = fact.comm = name;
	fact.tid = fence_context(fence);
	fence_model_feed(model, &fact);
}

static void set_sources(struct fence_model *model, uint64_t mask, uint64_t time_ns)
{
	struct fact fact = fact_new(FACT_SOURCES, time_ns);

	fact.value = mask;
	fence_model_feed(model, &fact);
}

static void storm(struct fence_model *model, uint32_t first, uint32_t count, bool new_names)
{
	for (uint32_t context = first; context < first + count; context++) {
		uint64_t time_ns = 2 * NS_PER_S + context;
		char name[32];

		snprintf(name, sizeof(name), "storm %u", new_names ? context : 0);
		feed(model, FACT_INIT, time_ns, fence_id(context, 1), name);
		feed(model, FACT_JOB_QUEUE, time_ns, fence_id(context, 1), name);
		feed(model, FACT_JOB_RUN, time_ns, fence_id(context, 1), name);
		feed(model, FACT_SIGNALED, time_ns, fence_id(context, 1), name);
	}
}

static void ever_new_names_allocate_nothing_and_are_all_counted(void **state)
{
	struct fence_model *model = fence_model_new(&limits);
	size_t heap_bytes = mallinfo2().uordblks;
	uint64_t done = 0;

	storm(model, 10, 50000, true);
	assert_int_equal(mallinfo2().uordblks, heap_bytes);
	fence_model_finish(model, 0, 10 * NS_PER_S);
	fence_report_fill(&report, model, 10 * NS_PER_S, true);
	assert_int_equal(report.rings.count, NAMED_ROW_LIMIT);
	for (size_t i = 0; i < report.rings.count; i++)
		done += report.ring_rows[i].total.counts.done;
	assert_int_equal(done, 50000);
	assert_string_equal(report.timeline_rows[0].timeline, NAMED_ROW_OTHER);
	fence_model_free(model);
}

static void a_storm_does_not_evict_a_stuck_fence(void **state)
{
	struct fence_model *model = fence_model_new(&limits);

	feed(model, FACT_INIT, NS_PER_S, fence_id(5, 1), "hung");
	feed(model, FACT_WAIT_BEGIN, NS_PER_S, fence_id(5, 1), "hung");
	storm(model, 10, 3 * FENCE_LIMIT, false);
	fence_model_judge(model, 4 * NS_PER_S);
	fence_report_fill(&report, model, 4 * NS_PER_S, false);
	assert_true(report.evicted_fences > FENCE_LIMIT);
	assert_int_equal(report.windows[WINDOW_TOTAL].stuck, 1);
	assert_string_equal(report.stuck_rows[0].root.timeline, "hung");
	fence_model_free(model);
}

static void a_pause_is_a_gap_with_unknown_figures(void **state)
{
	struct fence_model *model = fence_model_new(&limits);
	const struct totals_report *total = &report.windows[WINDOW_TOTAL];
	uint64_t on = 1 << SOURCE_FENCES | 1 << SOURCE_FLIPS;

	set_sources(model, on, 10 * NS_PER_S);
	feed(model, FACT_WAIT_BEGIN, 11 * NS_PER_S, fence_id(5, 1), "waiter");
	set_sources(model, on | 1 << SOURCE_BLIND, 12 * NS_PER_S);
	feed(model, FACT_WAIT_BEGIN, 12 * NS_PER_S + 9, fence_id(6, 1), "straggler");
	fence_model_judge(model, 15 * NS_PER_S);
	fence_report_fill(&report, model, 15 * NS_PER_S, false);
	assert_int_equal(total->stuck, UNKNOWN);
	assert_int_equal(report.windows[WINDOW_1S].counts.late_frames, UNKNOWN);

	set_sources(model, on, 17 * NS_PER_S);
	assert_int_equal(fence_model_judge(model, 20 * NS_PER_S), NEVER);
	fence_report_fill(&report, model, 20 * NS_PER_S, false);
	assert_int_equal(total->stuck, 0);
	assert_int_equal(total->counts.stuck_episodes, 0);
	assert_int_equal(report.unjudged, 2);
	assert_float_equal(total->coverage, 0.5, 1e-9);
	assert_false(total->complete);
	assert_true(report.windows[WINDOW_1S].complete);
	assert_int_equal(report.windows[WINDOW_1S].counts.late_frames, 0);
	fence_model_free(model);
}

static uint64_t draw(uint64_t below)
{
	static uint64_t count;

	return hash_mix(hash_mix(0, ++count), 1) % below;
}

static struct fact random_fact(uint64_t time_ns)
{
	static const char *const drivers[] = { "drm_sched", "dma_fence_array", "sw_sync", "i915" };
	static const char *const names[] = { "kworker/0:1", "a", "b", "" };
	struct fact fact = fact_new(draw(FACT_SOURCES), time_ns - draw(NS_PER_MS));

	fact.fence = draw(8) ? fence_id(draw(6), draw(4)) : UNKNOWN;
	fact.other = fence_id(draw(6), draw(4));
	fact.flags = draw(4) ? 0 : draw(128);
	fact.cpu = draw(2);
	fact.tid = fact.tgid = draw(4);
	fact.value = draw(8) ? draw(4) : draw(UINT64_MAX);
	fact.handle = draw(3);
	fact.crtc = draw(2);
	fact.seq = time_ns / (16 * NS_PER_MS);
	fact.period_ns = draw(8) ? 16 * NS_PER_MS : draw(UINT64_MAX);
	fact.driver = drivers[draw(4)];
	fact.comm = names[draw(4)];
	fact.timeline = fact.reason = names[draw(4)];
	fact.device = draw(2) ? names[draw(4)] : NULL;
	return fact;
}

static void check_invariants(struct fence_model *model)
{
	uint64_t watched = 0, stuck = 0, kept = 0;
	static struct explanation explanation;
	const struct fence *fence;

	TABLE_FOR_EACH(model->fences, fence) {
		watched += !!fence->watched_ns;
		stuck += !!(fence->flags & FENCE_STUCK);
		kept += !!(fence->flags & FENCE_KEPT);
		assert_true(!fence->watched_ns || fence_is_pending(fence));
		explain_fence(model, fence, &explanation);
		for (size_t i = 0; i < explanation.path.count; i++)
			assert_true(explanation.steps[i].start_ns <= explanation.steps[i].end_ns);
	}
	assert_int_equal(model->watched.count, watched);
	assert_int_equal(model->watched.stuck, stuck);
	assert_int_equal(model->kept, kept);
}

static void senseless_facts_keep_the_books_straight(void **state)
{
	static const struct fence_limits hasty = { 20 * NS_PER_MS, 100 * NS_PER_MS };
	struct fence_model *model = fence_model_new(&hasty);
	uint64_t time_ns = NS_PER_S;

	for (int i = 0; i < 200000; i++) {
		struct fact fact = random_fact(time_ns += draw(NS_PER_MS));

		fence_model_feed(model, &fact);
		if (!draw(2000))
			fence_model_gap(model, 0, 1, time_ns);
		if (draw(100))
			continue;
		fence_model_judge(model, time_ns);
		fence_report_fill(&report, model, time_ns, true);
		check_invariants(model);
	}
	fence_model_free(model);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(ever_new_names_allocate_nothing_and_are_all_counted),
		cmocka_unit_test(a_storm_does_not_evict_a_stuck_fence),
		cmocka_unit_test(a_pause_is_a_gap_with_unknown_figures),
		cmocka_unit_test(senseless_facts_keep_the_books_straight),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
