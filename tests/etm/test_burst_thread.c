/* A burst's thread and its hand-over to the loop, where there is nothing to trace. */
#include <errno.h>
#include <event2/event.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "etm/burst_thread.h"
#include "etm/machine.h"

struct outcome {
	struct burst_thread *thread;
	struct perf_session_report session;
	unsigned int endings;
};

static void on_ended(void *owner, const struct etm_capture *capture,
		     const struct recording_reader *reader)
{
	struct outcome *outcome = owner;

	assert_null(reader);
	outcome->session = capture->session;
	outcome->endings++;
	burst_thread_free(TAKE_PTR(outcome->thread));
}

static struct outcome run_burst(bool abandon)
{
	CLEANUP(cleanup_free) struct etm_settings *settings = settings_new(&etm_setting_table);
	struct event_base *loop = event_base_new();
	struct outcome outcome = { 0 };

	outcome.thread = burst_thread_start(
		loop, settings, -1, -1,
		&(struct burst_thread_listener){ .ended = on_ended, .owner = &outcome });
	assert_non_null(outcome.thread);
	burst_thread_interrupt(outcome.thread);
	if (abandon)
		burst_thread_free(TAKE_PTR(outcome.thread));
	event_base_dispatch(loop);
	event_base_free(loop);
	return outcome;
}

static void a_burst_that_cannot_open_ends_once_and_says_why(void **state)
{
	struct outcome outcome = run_burst(false);

	assert_int_equal(outcome.endings, 1);
	assert_int_equal(outcome.session.error, -ENODEV);
	assert_non_null(strstr(outcome.session.reason, "trace unit"));
}

static void an_abandoned_burst_is_never_heard_of(void **state)
{
	for (int i = 0; i < 50; i++)
		assert_int_equal(run_burst(true).endings, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_burst_that_cannot_open_ends_once_and_says_why),
		cmocka_unit_test(an_abandoned_burst_is_never_heard_of),
	};

	/* Native tests must not trace the machine that they run on. */
	return machine_has_coresight() ? 0 : cmocka_run_group_tests(tests, NULL, NULL);
}
