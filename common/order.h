/* order.h: the comparison that qsort() wants, without overflow. */
#pragma once

#include <stdint.h>

static inline int order(uint64_t a, uint64_t b)
{
	return (a > b) - (a < b);
}
