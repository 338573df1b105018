/* What is asked of CoreSight on machines and kernels that the guests cannot be. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "etm/machine.h"
#include "etm/state.h"

static void a_ring_has_eight_pages_at_least(void **state)
{
	assert_int_equal(machine_ring_bytes(4 << 10, 4096), 32 << 10);
	assert_int_equal(machine_ring_bytes(128 << 10, 4096), 128 << 10);
	assert_int_equal(machine_ring_bytes(129 << 10, 16384), 256 << 10);
	assert_int_equal(machine_ring_bytes(128 << 10, 65536), 512 << 10);
	assert_int_equal(machine_ring_bytes(UINT64_MAX, 4096), 16 << 20);
}

static void cpu_48_has_no_trace_id_on_linux_6_1(void **state)
{
	assert_true(kernel_has_trace_id("6.1.0-37-arm64", 47));
	assert_false(kernel_has_trace_id("6.1.0-37-arm64", 48));
	assert_true(kernel_has_trace_id("6.12.117+deb13-arm64", 48));
}

static void build_ids_are_asked_only_of_kernels_that_keep_them_from_other_listeners(void **state)
{
	assert_false(kernel_gives_build_ids("6.1.0-37-arm64"));
	assert_false(kernel_gives_build_ids("6.12.38+deb13-arm64"));
	assert_true(kernel_gives_build_ids("6.12.117+deb13-arm64"));
	assert_true(kernel_gives_build_ids("7.3-arm64"));
}

static void lists_of_cpus_read_as_the_kernels(void **state)
{
	assert_int_equal(cpu_list_has("0-3, 8,10-11", 8), 1);
	assert_int_equal(cpu_list_has("0-3,8,10-11", 11), 1);
	assert_int_equal(cpu_list_has("0-3,8,10-11", 9), 0);
	assert_int_equal(cpu_list_has("", 0), 0);
	assert_true(cpu_list_has("0-3,big", 1) < 0);
	assert_true(cpu_list_has("3-1", 2) < 0);
}

/* Each letter is a burst in which a CPU refused, or not; the result has what each used. */
static void assert_strobings(const char *refusals, const char *expected)
{
	struct pulse_trial trial = { 0 };

	for (; *refusals; refusals++, expected++) {
		assert_int_equal(trial.skipped_bursts ? 'c' : 'p', *expected);
		pulse_trial_note(&trial, trial.skipped_bursts ? STROBING_CYCLES : STROBING_PULSE,
				 *refusals == 'R');
	}
}

static void pulse_is_given_up_where_it_cannot_start_and_not_for_a_busy_sink(void **state)
{
	assert_strobings("R.R.....", "pcpccccc");
	assert_strobings("RRRRR...", "pcpcpcpp");
	assert_strobings("RRRR....", "pcpcpppp");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_ring_has_eight_pages_at_least),
		cmocka_unit_test(cpu_48_has_no_trace_id_on_linux_6_1),
		cmocka_unit_test(
			build_ids_are_asked_only_of_kernels_that_keep_them_from_other_listeners),
		cmocka_unit_test(lists_of_cpus_read_as_the_kernels),
		cmocka_unit_test(pulse_is_given_up_where_it_cannot_start_and_not_for_a_busy_sink),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
