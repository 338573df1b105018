#include "verb.h"

static int run(const struct invocation *invocation)
{
	return fail("this build has no mark");
}

const struct verb mark_verb = { .name = "mark", .usage = "", .summary = "", .run = run };
