/* Random job graphs, whole, shuffled and with events lost, against the planted truth. */
#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include "fence/report.h"
#include "plant.h"

#include <cmocka.h>

#define SEEDS 200
#define ALL_SOURCES ((1U << SOURCE_COUNT) - 1)

static const struct fence_limits limits = { 2 * NS_PER_S, 100 * NS_PER_MS };
static struct plant plant;
static struct fence_report report;

static struct fence_model *new_model(void)
{
	struct fence_model *model = fence_model_new(&limits);
	struct fact sources = fact_new(FACT_SOURCES, 1);

	sources.value = ALL_SOURCES;
	fence_model_feed(model, &sources);
	return model;
}

static void conclude(struct fence_model *model)
{
	uint64_t now_ns = plant.end_ns + 3 * NS_PER_S;

	fence_model_judge(model, now_ns);
	fence_report_fill(&report, model, now_ns, true);
}

static struct fence_model *feed_all(void)
{
	struct fence_model *model = new_model();

	for (size_t i = 0; i < plant.fact_count; i++)
		fence_model_feed(model, &plant.facts[i]);
	conclude(model);
	return model;
}

static struct ring_counts naive_counts(unsigned int ring)
{
	struct ring_counts sums = { 0 };
	uint64_t *const results[] = { &sums.done, &sums.failed, &sums.timed_out, &sums.killed };

	for (const struct planted_job *job = plant.jobs; job < plant.jobs + PLANT_JOBS; job++) {
		if (job->ring != ring)
			continue;
		sums.queued++;
		sums.run += job->run_ns != NEVER;
		if (job->ended_ns == NEVER)
			continue;
		++*results[job->fate];
		if (job->fate == FATE_KILLED)
			continue;
		sums.dependency_ns += job->ready_ns - job->queued_ns;
		sums.queue_ns += job->began_ns - job->ready_ns;
		sums.executing_ns += job->ended_ns - job->began_ns;
	}
	return sums;
}

static uint64_t naive_hung(void)
{
	uint64_t count = 0;

	for (size_t i = 0; i < PLANT_JOBS; i++)
		count += plant.jobs[i].ended_ns == NEVER;
	return count;
}

static const struct planted_job *planted(const char *fence)
{
	for (size_t i = 0; i < PLANT_JOBS; i++) {
		char text[FENCE_TEXT_BYTES];

		fence_format(text, plant.jobs[i].id);
		if (strcmp(text, fence) == 0)
			return &plant.jobs[i];
	}
	return NULL;
}

/* The report lists rings by device and name, as the plant numbers them. */
static const struct ring_counts *reported(unsigned int ring)
{
	assert_int_equal(report.rings.count, PLANT_RINGS);
	assert_string_equal(report.ring_rows[ring].ring, plant_ring_name(ring));
	assert_string_equal(report.ring_rows[ring].device, plant_device_name(ring));
	return &report.ring_rows[ring].total.counts;
}

static void whole_graphs_give_exact_counts_and_times(void **state)
{
	uint64_t hung = 0;

	for (uint64_t seed = 0; seed < SEEDS; seed++) {
		struct fence_model *model;

		plant_grow(&plant, seed);
		model = feed_all();
		for (unsigned int ring = 0; ring < PLANT_RINGS; ring++) {
			struct ring_counts expected = naive_counts(ring);

			assert_memory_equal(reported(ring), &expected, sizeof(expected));
		}
		assert_int_equal(report.windows[WINDOW_TOTAL].stuck, naive_hung());
		for (size_t i = 0; i < report.stuck.count; i++)
			assert_int_equal(planted(report.stuck_rows[i].root.fence)->fate, FATE_HUNG);
		hung += naive_hung();
		fence_model_free(model);
	}
	assert_true(hung > SEEDS);
}

/* Neighbours on two CPUs change places, as when their clocks disagree. */
static void shuffle(void)
{
	for (size_t i = 0; i + 1 < plant.fact_count; i++) {
		struct fact *first = &plant.facts[i], *second = first + 1, moved = *first;

		/* One thread queues a job and tells of its dependencies, so those stay in order. */
		if (first->cpu == second->cpu || first->kind == FACT_JOB_DEVICE ||
		    (first->kind == FACT_JOB_QUEUE && plant.old_scheduler) ||
		    second->time_ns - first->time_ns > 100 * NS_PER_US || plant_random(&plant, 2))
			continue;
		*first = *second;
		*second = moved;
		second->time_ns = first->time_ns;
		first->time_ns = moved.time_ns;
		i++;
	}
}

static void shuffled_graphs_give_exact_counts(void **state)
{
	for (uint64_t seed = 0; seed < SEEDS; seed++) {
		struct fence_model *model;

		plant_grow(&plant, seed);
		shuffle();
		model = feed_all();
		for (unsigned int ring = 0; ring < PLANT_RINGS; ring++) {
			struct ring_counts want = naive_counts(ring);
			const struct ring_counts *got = reported(ring);

			assert_int_equal(got->queued, want.queued);
			assert_int_equal(got->run, want.run);
			assert_int_equal(got->killed, want.killed);
			assert_int_equal(got->done, want.done);
			assert_int_equal(got->failed + got->timed_out,
					 want.failed + want.timed_out);
		}
		assert_int_equal(report.windows[WINDOW_TOTAL].stuck, naive_hung());
		fence_model_free(model);
	}
}

/* A ring tells of its loss with its next event, as the kernel's do. Returns how many went. */
static uint64_t feed_with_losses(struct fence_model *model, uint64_t *queued)
{
	uint64_t lost[PLANT_CPUS] = { 0 }, dropping[PLANT_CPUS] = { 0 }, all_lost = 0;

	for (const struct fact *fact = plant.facts; fact < plant.facts + plant.fact_count; fact++) {
		if (!dropping[fact->cpu] && !plant_random(&plant, 300))
			dropping[fact->cpu] = 1 + plant_random(&plant, 30);
		if (dropping[fact->cpu]) {
			dropping[fact->cpu]--;
			lost[fact->cpu]++;
			all_lost++;
			continue;
		}
		if (lost[fact->cpu])
			fence_model_gap(model, fact->cpu, lost[fact->cpu], fact->time_ns);
		lost[fact->cpu] = 0;
		*queued += fact->kind == FACT_JOB_QUEUE;
		fence_model_feed(model, fact);
	}
	for (unsigned int cpu = 0; cpu < PLANT_CPUS; cpu++)
		if (lost[cpu])
			fence_model_gap(model, cpu, lost[cpu], plant.end_ns);
	return all_lost;
}

static void check_against_losses(uint64_t lost, uint64_t queued)
{
	const struct totals_report *total = &report.windows[WINDOW_TOTAL];
	uint64_t killed = 0, truly_killed = 0;

	assert_int_equal(total->counts.lost_events, lost);
	assert_int_equal(total->complete, !lost);
	assert_in_range(total->stuck, 0, naive_hung());
	for (size_t i = 0; i < report.stuck.count; i++) {
		const struct planted_job *job = planted(report.stuck_rows[i].owner.fence);

		assert_true(!job || job->ended_ns == NEVER);
	}
	for (size_t i = 0; i < report.rings.count; i++) {
		const struct ring_counts *got = &report.ring_rows[i].total.counts;

		queued -= got->queued;
		killed += got->killed == UNKNOWN ? 0 : got->killed;
	}
	for (unsigned int ring = 0; ring < PLANT_RINGS; ring++)
		truly_killed += naive_counts(ring).killed;
	assert_int_equal(queued, 0);
	assert_in_range(killed, 0, truly_killed);
}

static void lost_events_never_make_a_hang_or_a_kill(void **state)
{
	for (uint64_t seed = 0; seed < SEEDS; seed++) {
		struct fence_model *model = new_model();
		uint64_t queued = 0, lost;

		plant_grow(&plant, seed);
		lost = feed_with_losses(model, &queued);
		conclude(model);
		check_against_losses(lost, queued);
		fence_model_free(model);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(whole_graphs_give_exact_counts_and_times),
		cmocka_unit_test(shuffled_graphs_give_exact_counts),
		cmocka_unit_test(lost_events_never_make_a_hang_or_a_kill),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
