/* The search for hypercalls. The words are those of an assembler, for the code in the comments. */
#include "../support/check.h"
#include "hyp/hvc_sites.h"

#define HVC 0xd4000002U
#define RET 0xd65f03c0U
#define MOV_X0_32 0xd2800400U /* mov x0, #32 */
#define MOVK_X0_KVM 0xf2b8c000U /* movk x0, #0xc600, lsl #16 */
#define MOVK_X25_KVM 0xf2b8c019U
#define STP_ZEROS 0xa9077fffU /* stp xzr, xzr, [sp, #112] */

struct found {
	size_t count;
	size_t index;
	enum hvc_obstacle obstacle;
	union hvc_cookie cookie;
};

static void keep(void *owner, size_t index, enum hvc_obstacle obstacle, union hvc_cookie cookie)
{
	struct found *found = owner;

	*found = (struct found){ found->count + 1, index, obstacle, cookie };
}

static struct found find(const uint32_t *code, size_t count)
{
	struct found found = { 0 };

	hvc_sites_find(code, count, keep, &found);
	return found;
}

#define FIND(...) \
	find((const uint32_t[]){ __VA_ARGS__ }, ARRAY_SIZE(((const uint32_t[]){ __VA_ARGS__ })))

/* @value is what the register @source holds at the first probe. */
static void expect_number(struct found found, uint8_t source, uint64_t value)
{
	assert_int_equal(found.count, 1);
	assert_int_equal(found.obstacle, HVC_PROBED);
	assert_int_equal(found.cookie.source, source);
	assert_int_equal(hvc_function_id(found.cookie, value), 0xc6000020);
}

static void the_number_is_foreseen_whatever_comes_last(void **state)
{
	expect_number(FIND(MOV_X0_32, MOVK_X0_KVM, STP_ZEROS, HVC, RET), 0, 0xc6000020);
	expect_number(FIND(MOV_X0_32, MOVK_X0_KVM, HVC, RET), 0, 32);
	/* mov w0, #32; movk w0, #0xc600, lsl #16 */
	expect_number(FIND(0x52800400, 0x72b8c000, HVC, RET), 0, 32);
	/* mov x0, #0xc6000000; movk x0, #32 */
	expect_number(FIND(0xd2b8c000, 0xf2800400, HVC, RET), 0, 0xc6000000);
	/* mov x0, x25 */
	expect_number(FIND(MOVK_X25_KVM, 0xaa1903e0, HVC, RET), 25, 0xc6000020);
	/* str x0, [sp, #8] */
	expect_number(FIND(MOV_X0_32, MOVK_X0_KVM, 0xf90007e0, HVC, RET), 0, 0xc6000020);
}

static void a_number_that_cannot_be_foreseen_is_not_guessed(void **state)
{
	/* ldr x0, [sp, #8]; add x0, x25, #1; ldp x1, x0, [sp]; bl .+64; blr x2 */
	static const uint32_t writers[] = { 0xf94007e0, 0x91000720, 0xa94003e1, 0x94000010,
					    0xd63f0040 };

	for (size_t i = 0; i < ARRAY_SIZE(writers); i++)
		assert_int_equal(FIND(MOVK_X25_KVM, writers[i], HVC, RET).obstacle,
				 HVC_NUMBER_HIDDEN);
	/* brk #4 */
	assert_int_equal(FIND(MOVK_X0_KVM, 0xd4200080, HVC, RET).obstacle, HVC_TAKEN);
}

static void a_site_whose_first_probe_could_be_passed_by_is_left_out(void **state)
{
	/* cbz x1, .+8; b.ne .-8; tbz w1, #0, .+8; b .-8 */
	assert_int_equal(FIND(MOVK_X0_KVM, 0xb4000041, STP_ZEROS, HVC, RET).obstacle,
			 HVC_JUMPED_TO);
	assert_int_equal(FIND(MOVK_X0_KVM, HVC, STP_ZEROS, 0x54ffffc1).obstacle, HVC_JUMPED_TO);
	assert_int_equal(FIND(MOVK_X0_KVM, 0x36000041, STP_ZEROS, HVC, RET).obstacle,
			 HVC_JUMPED_TO);
	assert_int_equal(FIND(MOVK_X0_KVM, HVC, STP_ZEROS, 0x17fffffe).obstacle, HVC_JUMPED_TO);
	assert_int_equal(FIND(HVC, MOVK_X0_KVM).obstacle, HVC_AT_EDGE);
	assert_int_equal(FIND(MOVK_X0_KVM, HVC).obstacle, HVC_AT_EDGE);
}

static void calls_to_firmware_are_no_sites(void **state)
{
	/* mov w0, #0x80008000 */
	assert_int_equal(FIND(0x320183e0, HVC, RET).count, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_number_is_foreseen_whatever_comes_last),
		cmocka_unit_test(a_number_that_cannot_be_foreseen_is_not_guessed),
		cmocka_unit_test(a_site_whose_first_probe_could_be_passed_by_is_left_out),
		cmocka_unit_test(calls_to_firmware_are_no_sites),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
