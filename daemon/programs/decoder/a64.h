/* a64.h: the A64 instructions at which trace has something to say. */
#pragma once

#include "common/util.h"

enum a64_kind {
	A64_PLAIN,
	A64_JUMP,
	A64_CALL,
	A64_CONDITIONAL,
	/* ISB, and on some CPUs WFI and WFE: traced, and then execution goes straight on. */
	A64_BARRIER,
	A64_INDIRECT_JUMP,
	A64_INDIRECT_CALL,
	A64_RETURN,
	A64_EXCEPTION_RETURN,
	/* No instruction, or one whose tracing depends on the library's version. */
	A64_DOUBTFUL,
};

static inline enum a64_kind a64_system_kind(uint32_t word, bool waits_are_traced)
{
	if ((word & 0xfffff0ff) == 0xd50330df)
		return A64_BARRIER;
	if ((word & 0xffffffdf) == 0xd503205f)
		return waits_are_traced ? A64_BARRIER : A64_PLAIN;
	/* WFIT, WFET and TSTART. */
	if ((word & 0xffffffc0) == 0xd5031000 || (word & 0xffffffe0) == 0xd5233060)
		return A64_DOUBTFUL;
	return A64_PLAIN;
}

static inline enum a64_kind a64_kind(uint32_t word, bool waits_are_traced)
{
	static const uint8_t by_register[] = { A64_INDIRECT_JUMP,    A64_INDIRECT_CALL,
					       A64_RETURN,	     A64_DOUBTFUL,
					       A64_EXCEPTION_RETURN, A64_DOUBTFUL,
					       A64_DOUBTFUL,	     A64_DOUBTFUL };

	if ((word & 0x1c000000) != 0x14000000)
		return word >> 16 ? A64_PLAIN : A64_DOUBTFUL;
	if ((word & 0x7c000000) == 0x14000000)
		return word >> 31 ? A64_CALL : A64_JUMP;
	if ((word & 0x7c000000) == 0x34000000 || (word & 0xff000010) == 0x54000000)
		return A64_CONDITIONAL;
	if ((word & 0xfe1ff000) == 0xd61f0000)
		return by_register[word >> 21 & 7];
	return (word & 0xfe000000) == 0xd4000000 ? a64_system_kind(word, waits_are_traced) :
						   A64_DOUBTFUL;
}

/* In bytes, of a branch that is not indirect: B and BL, TBZ and TBNZ, or the rest. */
static inline int64_t a64_distance(uint32_t word)
{
	if ((word & 0x7c000000) == 0x14000000)
		return (int32_t)(word << 6) >> 4;
	if ((word & 0x7e000000) == 0x36000000)
		return (int32_t)(word >> 5 << 18) >> 16;
	return (int32_t)(word >> 5 << 13) >> 11;
}
