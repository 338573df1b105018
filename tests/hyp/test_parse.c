/* From a pipe's bytes to the model: the cache beside the parser. */
#include <string.h>

#include "../support/check.h"
#include "core/memory.h"
#include "hyp/parse.h"
#include "rig.h"

/* Few forms, so that most lines meet one that the cache knows; some then have a byte changed. */
static void make_line(uint64_t *seed, char line[160])
{
	static const char *const bodies[] = { "hyp_enter reason=hvc", "hyp_exit reason=eret_guest",
					      "hyp_enter reason=guest_exit",
					      "hyp_exit reason=new" };
	static const uint64_t seconds[] = { 7, 99999, 100000, 12345678, 576460752 };
	static const char bytes[] = "0123456789 :./a\r\n\xfa\xff";
	size_t cpu = random_below(seed, 2), vcpu = random_below(seed, 2) * 4194303;
	size_t second = seconds[random_below(seed, ARRAY_SIZE(seconds))];
	size_t fraction = random_below(seed, 1000000);
	int length = snprintf(line, 96, "[%03zu]\t%5zu.%06zu: %s vcpu=%zu\n", cpu, second, fraction,
			      bodies[random_below(seed, ARRAY_SIZE(bodies))], vcpu);
	size_t place = random_below(seed, 4 * (size_t)length);

	line[length] = '\n';
	if (place < (size_t)length)
		line[place] = bytes[random_below(seed, sizeof(bytes) - 1)];
}

static void the_cache_agrees_with_the_parser(void **state)
{
	CLEANUP(cleanup_free) struct hyp_line_cache *cache = memory_new(1, sizeof(*cache));
	uint64_t seed = 1;
	size_t learnt = 0;
	char line[160] = "";

	for (int i = 0; i < 300000; i++) {
		make_line(&seed, line);
		if (!cache_agrees(cache, line))
			fail_msg("they differ on %.96s", line);
	}
	for (size_t i = 0; i < ARRAY_SIZE(cache->lines); i++)
		learnt += cache->lines[i].length > 0;
	assert_true(learnt > 20);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_cache_agrees_with_the_parser),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
