/* check.h: cmocka with the headers that it needs first, and seeded random numbers. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

/* From 0 up to, not including, @bound. *@state is the seed, and must not be 0. */
static inline uint64_t random_below(uint64_t *state, uint64_t bound)
{
	*state ^= *state << 13;
	*state ^= *state >> 7;
	*state ^= *state << 17;
	return *state % bound;
}

#define assert_near(value, expected, tolerance)                                            \
	do {                                                                               \
		double got = (double)(value), wanted = (double)(expected);                 \
		if (!(__builtin_fabs(got - wanted) <= (tolerance)*__builtin_fabs(wanted))) \
			fail_msg("%s is %g, not %g", #value, got, wanted);                 \
	} while (0)
