/* spin [ROUNDS]: a hot loop with two callers, of which the first gives it three times the work. */
#include <stdlib.h>

#define TURNS 1000000UL
#define APART __attribute__((noinline))

static volatile unsigned long sink;

APART static void hot_loop(unsigned long turns)
{
#pragma GCC unroll 1
	while (turns--)
		sink += turns;
}

APART static void often(unsigned long turns)
{
	hot_loop(3 * turns);
	sink++;
}

APART static void seldom(unsigned long turns)
{
	hot_loop(turns);
	sink--;
}

int main(int argc, char **argv)
{
	unsigned long rounds = argc > 1 ? strtoul(argv[1], NULL, 10) : -1UL;

	while (rounds--) {
		often(TURNS + argc);
		seldom(TURNS + argc);
	}
	return 0;
}
