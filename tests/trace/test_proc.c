/* The table of threads against this process's own /proc, while a thread changes its name. */
#include <sys/prctl.h>
#include <unistd.h>

#include "../support/check.h"
#include "common/clock.h"
#include "core/threads.h"
#include "kernel/proc.h"

static int set_up(void **state)
{
	static struct environment environment;

	environment.threads = threads_new();
	environment.proc = proc_new(&environment);
	*state = &environment;
	return 0;
}

static int tear_down(void **state)
{
	struct environment *environment = *state;

	proc_free(environment->proc);
	threads_free(environment->threads);
	return 0;
}

static const char *own_name(const struct environment *environment)
{
	if (!proc_is_usable(environment->proc))
		skip();
	return threads_get(environment->threads, getpid())->process;
}

static void a_name_from_just_before_exec_is_soon_replaced(void **state)
{
	uint64_t read_ns;

	prctl(PR_SET_NAME, "env");
	assert_string_equal(own_name(*state), "env");
	read_ns = clock_read_ns(CLOCK_MONOTONIC_COARSE);
	prctl(PR_SET_NAME, "game");
	while (clock_read_ns(CLOCK_MONOTONIC_COARSE) == read_ns)
		usleep(1000);
	assert_string_equal(own_name(*state), "game");
}

static void an_event_from_before_exec_does_not_bring_the_name_back(void **state)
{
	const struct environment *environment = *state;

	prctl(PR_SET_NAME, "game");
	assert_string_equal(own_name(environment), "game");
	threads_note(environment->threads, getpid(), getpid(), "env");
	assert_string_equal(own_name(environment), "game");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup_teardown(a_name_from_just_before_exec_is_soon_replaced,
						set_up, tear_down),
		cmocka_unit_test_setup_teardown(
			an_event_from_before_exec_does_not_bring_the_name_back, set_up, tear_down),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
