/* Batches as bpf/hyp.bpf.c leaves them, beside the text of the same read. */
#include <string.h>

#include "../support/check.h"
#include "hyp/stamps.h"

#define ENTER "[002]\t    5.000001: hyp_enter reason=hvc vcpu=0\n"
#define LOSS "CPU:2 [LOST 9 EVENTS]\n"
#define EXIT "[002]\t    5.000002: hyp_exit reason=eret_guest vcpu=77\n"
#define TEXT ENTER LOSS EXIT

static const struct stamp_batch whole = {
	.count = 2,
	.stamps = { { 5000001234, 0, 0, 20, STAMP_HVC, false },
		    { 5000002345, 9, 77, sizeof(ENTER LOSS) + 19, STAMP_ERET_GUEST, true },
		    { 5000003456, 0, 77, sizeof(TEXT) + 19, STAMP_GUEST_EXIT, false } },
};

static void the_event_that_overflowed_is_left_for_the_next_read(void **state)
{
	struct stamp_batch batch = whole;
	char text[] = TEXT;

	batch.count = 3;
	assert_int_equal(stamp_batch_replace(&batch, text, strlen(text)), 2 * sizeof(struct stamp));
	assert_memory_equal(text, whole.stamps, 2 * sizeof(struct stamp));
	assert_int_equal(batch.count, 0);
}

static void the_text_stands_if_bpf_missed_a_line(void **state)
{
	struct stamp_batch batch = whole;
	char text[] = TEXT;

	batch.stamps[1] = batch.stamps[2];
	assert_int_equal(stamp_batch_replace(&batch, text, strlen(text)), 0);
	assert_string_equal(text, TEXT);
	assert_int_equal(batch.count, 0);
}

static void the_text_stands_if_a_reason_is_new(void **state)
{
	struct stamp_batch batch = whole;
	char text[] = TEXT;

	batch.stamps[0].reason = STAMP_OTHER;
	assert_int_equal(stamp_batch_replace(&batch, text, strlen(text)), 0);
	assert_string_equal(text, TEXT);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_event_that_overflowed_is_left_for_the_next_read),
		cmocka_unit_test(the_text_stands_if_bpf_missed_a_line),
		cmocka_unit_test(the_text_stands_if_a_reason_is_new),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
