/* What the collector answers of constructed schedules. Times are milliseconds after START_NS. */
#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include "core/memory.h"
#include "formats/line.h"
#include "kernel/pattern.h"
#include "sched/collector.h"
#include "sched/sched.h"

#include <cmocka.h>

#define START_NS (100 * NS_PER_S)
#define MS NS_PER_MS

enum { IDLE, GAME = 10, HOG = 20, HOG_THREAD, WORKER = 30 };

static struct environment environment;
static void *sched;

static int set_up(void **state)
{
	environment = (struct environment){ .threads = threads_new() };
	sched = sched_collector.create(&environment, NULL);
	sched_collector.connect(sched, &environment);
	return 0;
}

static int tear_down(void **state)
{
	sched_collector.destroy(sched);
	threads_free(environment.threads);
	return 0;
}

/* @tid fires it on @cpu, with ftrace's @flags. */
static PRINTF(5, 6) void feed(int ms, int cpu, int tid, const char *flags, const char *format, ...)
{
	static struct trace_line parts;
	static struct event_strings strings;
	struct trace_event event;
	char line[400];
	va_list arguments;
	int length = snprintf(line, sizeof(line), " t%d-%d (%d) [%03d] %s %.6f: ", tid, tid,
			      tid / 10 * 10, cpu, flags, 100 + ms / 1000.0);

	va_start(arguments, format);
	vsnprintf(line + length, sizeof(line) - length, format, arguments);
	va_end(arguments);
	assert_true(line_parse_event(line, &parts, &event));
	for (const struct event_shape *shape = sched_collector.shapes; shape->name; shape++)
		if (!strcmp(shape->name, parts.name) &&
		    pattern_match(shape, parts.text, &event, &strings)) {
			sched_collector.feed(sched, &event);
			return;
		}
	fail_msg("no shape fits %s", line);
}

static void hand_over(int ms, int cpu, int from, const char *state, int to)
{
	feed(ms, cpu, from, "d..2.",
	     "sched_switch: prev_comm=t%d prev_pid=%d prev_prio=120 prev_state=%s ==> "
	     "next_comm=t%d next_pid=%d next_prio=120",
	     from, from, state, to, to);
}

static void wake(int ms, const char *event, int by, const char *flags, int tid, int cpu)
{
	feed(ms, 1, by, flags, "%s: comm=t%d pid=%d prio=120 target_cpu=%03d", event, tid, tid,
	     cpu);
}

static struct activity_sum ask(int tid, int from_ms, int to_ms)
{
	struct activity_sum sum;

	activity_sum(&environment.activity, tid,
		     (struct interval){ START_NS + from_ms * MS, START_NS + to_ms * MS }, &sum);
	return sum;
}

static void each_state_has_its_time_and_the_rest_is_unknown(void **state)
{
	const uint64_t expected[ACTIVITY_COUNT] = {
		[ACTIVITY_UNKNOWN] = 5 * MS,  [ACTIVITY_RUNNING] = 4 * MS,
		[ACTIVITY_WAITING] = 3 * MS,  [ACTIVITY_BLOCKED] = 10 * MS,
		[ACTIVITY_STOPPED] = 20 * MS, [ACTIVITY_ASLEEP] = 30 * MS,
	};
	const char *const states[] = { "D", "T", "S" };
	int ms = 5;

	hand_over(ms, 0, HOG, "R", GAME);
	for (int i = 0; i < 3; i++) {
		hand_over(ms += 1, 0, GAME, states[i], HOG);
		wake(ms += 10 * (i + 1), "sched_wakeup", WORKER, "d..3.", GAME, 0);
		hand_over(ms += 1, 0, HOG, "R", GAME);
	}
	assert_memory_equal(ask(GAME, 0, ms + 1).ns, expected, sizeof(expected));
}

static void a_wait_is_behind_who_ran_most_and_not_who_ran_last(void **state)
{
	struct activity_sum sum;

	hand_over(0, 0, WORKER, "S", GAME);
	hand_over(1, 0, GAME, "R+", HOG);
	hand_over(5, 0, HOG, "R", WORKER);
	hand_over(11, 0, WORKER, "R", HOG_THREAD);
	hand_over(16, 0, HOG_THREAD, "R", WORKER);
	hand_over(17, 0, WORKER, "S", GAME);
	sum = ask(GAME, 0, 17);
	assert_int_equal(sum.ns[ACTIVITY_WAITING], 16 * MS);
	assert_int_equal(sum.behind.pid, HOG);
}

static void a_thread_that_called_exec_goes_by_its_new_name(void **state)
{
	hand_over(0, 0, WORKER, "S", GAME);
	hand_over(1, 0, GAME, "R+", HOG);
	feed(50, 0, HOG, "d..2.",
	     "sched_switch: prev_comm=md5sum prev_pid=%d prev_prio=120 prev_state=R ==> "
	     "next_comm=t%d next_pid=%d next_prio=120",
	     HOG, GAME, GAME);
	assert_string_equal(ask(GAME, 0, 50).behind.name, "md5sum");
	assert_string_equal(threads_get(environment.threads, HOG)->name, "md5sum");
}

static void a_wait_that_goes_on_is_seen(void **state)
{
	struct activity_sum sum;

	hand_over(0, 0, WORKER, "S", GAME);
	hand_over(1, 0, GAME, "R+", HOG);
	sum = ask(GAME, 0, 501);
	assert_int_equal(sum.behind_ns, 500 * MS);
	assert_string_equal(sum.behind.name, "t20");
	assert_true(sum.longest[ACTIVITY_WAITING].open);
}

static void waiting_beside_an_idle_cpu_is_throttling_whoever_ran_before(void **state)
{
	struct activity_sum sum;

	hand_over(0, 0, WORKER, "S", GAME);
	hand_over(20, 0, GAME, "R", HOG);
	hand_over(70, 0, HOG, "S", IDLE);
	hand_over(98, 0, IDLE, "R", WORKER);
	hand_over(100, 0, WORKER, "S", GAME);
	sum = ask(GAME, 0, 100);
	assert_int_equal(sum.ns[ACTIVITY_THROTTLED], 78 * MS);
	assert_true(sum.longest[ACTIVITY_THROTTLED].inferred);
	assert_int_equal(sum.behind.tid, WORKER);
}

static void a_cpu_that_wakes_or_was_left_throttles_nobody(void **state)
{
	hand_over(0, 0, GAME, "S", IDLE);
	wake(10, "sched_wakeup", WORKER, "d..3.", GAME, 0);
	hand_over(11, 0, IDLE, "R", GAME);
	hand_over(12, 0, GAME, "R", HOG);
	hand_over(13, 0, HOG, "S", IDLE);
	hand_over(30, 1, WORKER, "S", GAME);
	assert_int_equal(ask(GAME, 0, 30).ns[ACTIVITY_THROTTLED], 0);
}

static void a_wait_follows_its_thread_to_another_cpu(void **state)
{
	hand_over(0, 1, IDLE, "R", HOG);
	hand_over(0, 0, GAME, "R", WORKER);
	feed(2, 0, WORKER, "d..2.",
	     "sched_migrate_task: comm=t10 pid=10 prio=120 orig_cpu=0 dest_cpu=1");
	hand_over(50, 1, HOG, "R", GAME);
	assert_int_equal(ask(GAME, 0, 50).behind.tid, HOG);
	assert_int_equal(ask(GAME, 0, 50).behind_ns, 48 * MS);
}

static void the_waker_is_of_sched_waking_and_an_interrupt_is_nobody(void **state)
{
	hand_over(0, 0, GAME, "S", HOG);
	wake(10, "sched_waking", WORKER, "d..3.", GAME, 0);
	wake(10, "sched_wakeup", HOG, "dNh3.", GAME, 0);
	hand_over(11, 0, HOG, "R", GAME);
	hand_over(12, 0, GAME, "S", HOG);
	wake(30, "sched_waking", WORKER, "d.h3.", GAME, 0);
	wake(30, "sched_wakeup", WORKER, "d.h3.", GAME, 0);

	assert_int_equal(ask(GAME, 0, 10).longest[ACTIVITY_ASLEEP].other.tid, WORKER);
	assert_int_equal(ask(GAME, 12, 30).longest[ACTIVITY_ASLEEP].other.tid, 0);
	assert_true(ask(GAME, 12, 30).longest[ACTIVITY_ASLEEP].by_interrupt);
}

static void trouble_outlasts_the_history(void **state)
{
	hand_over(0, 0, GAME, "D", HOG);
	wake(50, "sched_wakeup", WORKER, "d..3.", GAME, 0);
	for (int i = 0; i < WATCH_STRETCHES; i++) {
		hand_over(50 + 2 * i, 0, HOG, "R", GAME);
		hand_over(51 + 2 * i, 0, GAME, "S", HOG);
	}
	assert_int_equal(ask(GAME, 0, 60).ns[ACTIVITY_BLOCKED], 50 * MS);
	assert_int_equal(ask(GAME, 0, 60).ns[ACTIVITY_UNKNOWN], 10 * MS);
	assert_true(ask(GAME, 0, 60).trouble_known);
}

static void a_loss_reaches_whoever_asks(void **state)
{
	hand_over(0, 0, GAME, "S", HOG);
	wake(1, "sched_wakeup", WORKER, "d..3.", GAME, 0);
	sched_collector.gap(sched, 0, 7, START_NS + 40 * MS);
	hand_over(50, 0, HOG, "R", GAME);
	assert_int_equal(ask(GAME, 1, 50).ns[ACTIVITY_UNKNOWN], 49 * MS);
	assert_false(ask(GAME, 1, 50).trouble_known);
	assert_true(ask(GAME, 45, 50).trouble_known);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(each_state_has_its_time_and_the_rest_is_unknown),
		TEST(a_wait_is_behind_who_ran_most_and_not_who_ran_last),
		TEST(a_thread_that_called_exec_goes_by_its_new_name),
		TEST(a_wait_that_goes_on_is_seen),
		TEST(waiting_beside_an_idle_cpu_is_throttling_whoever_ran_before),
		TEST(a_cpu_that_wakes_or_was_left_throttles_nobody),
		TEST(a_wait_follows_its_thread_to_another_cpu),
		TEST(the_waker_is_of_sched_waking_and_an_interrupt_is_nobody),
		TEST(trouble_outlasts_the_history),
		TEST(a_loss_reaches_whoever_asks),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
