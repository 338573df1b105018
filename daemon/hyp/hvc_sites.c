#include "hyp/hvc_sites.h"

#define HVC_0 0xd4000002U
#define ZERO_REGISTER 31

static uint32_t bits(uint32_t word, unsigned int low, unsigned int count)
{
	return word >> low & ((1U << count) - 1);
}

static int64_t signed_bits(uint32_t word, unsigned int low, unsigned int count)
{
	int64_t sign = 1LL << (count - 1);

	return ((int64_t)bits(word, low, count) ^ sign) - sign;
}

static bool has(const uint32_t *code, size_t count, uint32_t mask, uint32_t wanted)
{
	for (size_t i = 0; i < count; i++)
		if ((code[i] & mask) == wanted)
			return true;
	return false;
}

/* A movz or movk of 0xc600 to bits 16 to 31. Calls to firmware use hvc too, and have none. */
static bool makes_kvm_number(const uint32_t *code, size_t count)
{
	return has(code, count, 0x5fffffe0, 0x52a00000 | HVC_KVM_BASE >> 16 << 5);
}

/* In instructions; 0 for what is no b, b.cond, cbz or tbz. */
static int64_t branch_distance(uint32_t word)
{
	if ((word & 0xfc000000) == 0x14000000)
		return signed_bits(word, 0, 26);
	if ((word & 0xff000000) == 0x54000000 || (word & 0x7e000000) == 0x34000000)
		return signed_bits(word, 5, 19);
	return (word & 0x7e000000) == 0x36000000 ? signed_bits(word, 5, 14) : 0;
}

static bool is_jumped_to(const uint32_t *code, size_t count, size_t index)
{
	for (size_t i = 0; i < count; i++)
		if (i != index && (int64_t)i + branch_distance(code[i]) == (int64_t)index)
			return true;
	return false;
}

static bool is_breakpoint(uint32_t word)
{
	return (word & 0xffe0001f) == 0xd4200000;
}

/* It errs towards yes. */
static bool may_write_x0(uint32_t word)
{
	bool is_pair = (word & 0x3a000000) == 0x28000000;
	bool is_store = (word & 0x3bc00000) == 0x39000000 || (word & 0x3be00c00) == 0x38000000 ||
			(is_pair && !bits(word, 22, 2));
	bool is_memory = (word & 0x0a000000) == 0x08000000;

	if (is_store || branch_distance(word))
		return false;
	if ((word & 0x7c000000) == 0x14000000 || (word & 0xfe000000) == 0xd6000000)
		return true; /* a call */
	return !bits(word, 0, 5) || (is_memory && !bits(word, 5, 5)) ||
	       (is_pair && !bits(word, 10, 5));
}

/* How x0 follows from the registers before @word, the last instruction before the hvc. */
static bool foresee_x0(uint32_t word, union hvc_cookie *cookie)
{
	uint32_t half = bits(word, 21, 2);
	bool is_movk = (word & 0x7f80001f) == 0x72800000;

	cookie->kept_halves = HVC_KEEP_LOW | HVC_KEEP_HIGH;
	if (is_movk || (word & 0x7f80001f) == 0x52800000) {
		cookie->value = half < 2 ? bits(word, 5, 16) << 16 * half : 0;
		cookie->kept_halves &= is_movk ? ~(1U << half) : 0;
		return true;
	}
	if ((word & 0x7fe0ffff) == 0x2a0003e0) { /* mov x0, xN */
		cookie->source = bits(word, 16, 5);
		return cookie->source != ZERO_REGISTER;
	}
	return !may_write_x0(word);
}

static enum hvc_obstacle examine(const uint32_t *code, size_t count, size_t index,
				 union hvc_cookie *cookie)
{
	if (!index || index + 1 == count)
		return HVC_AT_EDGE;
	if (is_breakpoint(code[index - 1]))
		return HVC_TAKEN;
	if (is_jumped_to(code, count, index))
		return HVC_JUMPED_TO;
	return foresee_x0(code[index - 1], cookie) ? HVC_PROBED : HVC_NUMBER_HIDDEN;
}

void hvc_sites_find(const uint32_t *code, size_t count, hvc_site_visit *visit, void *owner)
{
	for (size_t i = 0; i < count; i++) {
		union hvc_cookie cookie = { 0 };
		enum hvc_obstacle obstacle;

		if (code[i] != HVC_0)
			continue;
		if (!makes_kvm_number(code, count))
			return;
		obstacle = examine(code, count, i, &cookie);
		visit(owner, i, obstacle, cookie);
	}
}

const char *hvc_obstacle_text(enum hvc_obstacle obstacle)
{
	static const char *const texts[HVC_OBSTACLE_COUNT] = {
		[HVC_PROBED] = "probed",
		[HVC_AT_EDGE] = "the hvc is at the function's edge",
		[HVC_JUMPED_TO] = "a branch leads straight to the hvc",
		[HVC_NUMBER_HIDDEN] = "its number is made at the last moment",
		[HVC_TAKEN] = "another probe is there",
		[HVC_REFUSED] = "the kernel allows no kprobe there",
	};

	return obstacle < HVC_OBSTACLE_COUNT ? texts[obstacle] : "unknown";
}
