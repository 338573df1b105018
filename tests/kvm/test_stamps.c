/* Batches as bpf/hyp.bpf.c leaves them, beside the text of the same read. */
#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include "hyp/kvm/stamps.h"

#include <cmocka.h>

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

static void keep(void *owner, const struct hyp_event *event)
{
	*(*(struct hyp_event **)owner)++ = *event;
}

static void the_event_that_overflowed_is_left_for_the_next_read(void **state)
{
	struct stamp_batch batch = whole;
	struct hyp_event events[4], *next = events;
	char text[] = TEXT;

	batch.count = 3;
	stamps_read(text, stamp_batch_replace(&batch, text, strlen(text)), 2, keep, &next);
	assert_int_equal(next - events, 3);
	assert_int_equal(batch.count, 0);
	assert_int_equal(events[0].time_ns, 5000001234);
	assert_int_equal(events[0].reason, HYP_REASON_HVC);
	assert_int_equal(events[1].type, HYP_LOST);
	assert_int_equal(events[1].value, 9);
	assert_int_equal(events[2].type, HYP_EXIT);
	assert_int_equal(events[2].vcpu, 77);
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
