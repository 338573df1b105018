/* A health rule's delay and hysteresis. */
#include <math.h>

#include "../support/check.h"
#include "views/rule_state.h"

static const struct rule high = { .unknown = NAN,
				  .warning = 10,
				  .critical = 20,
				  .margin = 0.2,
				  .after_ns = 2 * NS_PER_S,
				  .clear_after_ns = 3 * NS_PER_S };

/* One value a second; @expected has the first letter of each verdict. */
static void expect(const struct rule *rule, const double *values, const char *expected)
{
	struct rule_state state = { 0 };
	char found[32] = "";

	for (size_t i = 0; expected[i]; i++) {
		rule_state_update(&state, rule, values[i], i * NS_PER_S);
		found[i] = verdict_name(state.level)[0];
	}
	assert_string_equal(found, expected);
}

#define VALUES(...) ((const double[]){ __VA_ARGS__ })

static void a_short_spike_breaks_nothing(void **state)
{
	expect(&high, VALUES(50, 50, 0, 50, 50, 0), "oooooo");
}

static void a_value_that_hovers_at_the_level_does_not_flap(void **state)
{
	expect(&high, VALUES(10, 11, 10, 9, 10, 8.5, 9, 9, 9, 8), "oowwwwwwww");
}

static void it_recovers_level_by_level_after_the_delay(void **state)
{
	expect(&high, VALUES(25, 25, 25, 15, 15, 15, 15, 7, 7, 7, 7), "ooccccwwwwo");
}

static void a_warning_holds_while_critical_comes_and_goes(void **state)
{
	expect(&high, VALUES(25, 12, 25, 12, 25, 25, 25), "oowwwwc");
}

static void a_figure_that_is_unknown_reaches_no_level(void **state)
{
	expect(&high, VALUES(NAN, NAN, NAN, NAN), "oooo");
}

static void low_values_can_be_the_bad_ones(void **state)
{
	const struct rule low = {
		.direction = 1, .unknown = NAN, .warning = 0.5, .critical = NAN, .margin = 0.2
	};

	expect(&low, VALUES(1, 0.55, 0.5, 0, 0.55, 0.7), "oowwwo");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_short_spike_breaks_nothing),
		cmocka_unit_test(a_value_that_hovers_at_the_level_does_not_flap),
		cmocka_unit_test(it_recovers_level_by_level_after_the_delay),
		cmocka_unit_test(a_warning_holds_while_critical_comes_and_goes),
		cmocka_unit_test(a_figure_that_is_unknown_reaches_no_level),
		cmocka_unit_test(low_values_can_be_the_bad_ones),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
