/* A picture is drawn in steps, while a storm overwrites the rings. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>

#include "views/span_copy.h"

#define CAPACITY 4096

static const struct span_kind kind = { "stay" };

static void fill(struct span_ring *ring, uint8_t flags)
{
	for (uint64_t i = 0; i < CAPACITY; i++)
		*span_ring_add(ring) = (struct span){ 2 * i, 2 * i + 1, .flags = flags };
}

static void no_step_is_long_and_no_span_is_lost_meanwhile(void **state)
{
	struct span_ring *ring = span_ring_new(CAPACITY, &kind, 1);
	const struct history history = { .rings = { ring, ring, ring, ring } };
	struct picture *picture = picture_new();
	struct still *still = still_new(&history, (struct interval){ 0, NEVER }, picture);

	fill(ring, SPAN_TROUBLE);
	for (bool finished = false; !finished;) {
		uint64_t before = picture->spans;

		finished = still_step(still);
		assert_in_range(picture->spans - before, 0, STILL_STEP_SPANS);
		if (picture->spans)
			fill(ring, 0);
	}
	assert_int_equal(picture->spans, HISTORY_DOMAINS * CAPACITY);
	assert_int_equal(picture->troubles, HISTORY_DOMAINS * CAPACITY);
	still_free(still);
	picture_free(picture);
	span_ring_free(ring);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(no_step_is_long_and_no_span_is_lost_meanwhile),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
