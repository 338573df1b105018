/* A picture is drawn in steps, while a storm overwrites the rings. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>

#include "views/span_copy.h"

#define CAPACITY 4096
#define RINGS 4

static const struct span_kind kind = { "stay", .track = { "Hypervisor", "Stays" } };

static void fill(struct span_ring *ring, uint8_t flags)
{
	for (uint64_t i = 0; i < CAPACITY; i++)
		*span_ring_add(ring) = (struct span){ 2 * i, 2 * i + 1, .flags = flags };
}

static void no_step_is_long_and_no_span_is_lost_meanwhile(void **state)
{
	struct span_ring *ring = span_ring_new(CAPACITY, &kind, 1);
	const struct history history = { { { ring }, { ring }, { ring }, { ring } }, RINGS };
	struct perfetto_export *perfetto_export = perfetto_export_new();
	struct span_copy *copy =
		span_copy_new(&history, (struct interval){ 0, NEVER }, perfetto_export);

	fill(ring, SPAN_TROUBLE);
	for (bool finished = false; !finished;) {
		uint64_t before = perfetto_export->spans;

		finished = span_copy_step(copy);
		assert_in_range(perfetto_export->spans - before, 0, SPAN_COPY_STEP_SPANS);
		if (perfetto_export->spans)
			fill(ring, 0);
	}
	assert_int_equal(perfetto_export->spans, RINGS * CAPACITY);
	assert_int_equal(perfetto_export->troubles, RINGS * CAPACITY);
	span_copy_free(copy);
	perfetto_export_free(perfetto_export);
	span_ring_free(ring);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(no_step_is_long_and_no_span_is_lost_meanwhile),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
