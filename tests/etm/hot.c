/* An AArch64 program with no libc: mix() is hot, and each caller takes its own path in it. */
#define APART __attribute__((noinline))

static volatile unsigned long sink;

APART static void mix(int odd, unsigned long turns)
{
#pragma clang loop unroll(disable)
	for (unsigned long i = 0; i < turns; i++) {
		if (odd ^ (sink == 1))
			sink += 6 * i;
		else
			sink ^= sink << 3 | 2;
	}
}

APART static void often(unsigned long turns)
{
	mix(1, turns);
	sink += 2;
}

APART static void seldom(unsigned long turns)
{
	mix(0, turns);
	sink += 4;
}

APART static void never(unsigned long turns)
{
	sink = turns;
}

static void (*volatile by_pointer)(unsigned long) = seldom;

void _start(void);
void _start(void)
{
#pragma clang loop unroll(disable)
	for (unsigned long round = 0; round < 120; round++) {
		often(20 + round % 7);
		if (round % 3 == 0)
			by_pointer(20 + round % 5);
		if (sink == 3)
			never(round);
	}
#ifdef __aarch64__
	__asm__ volatile("mov x0, #0; mov x8, #93; svc #0");
#endif
}
