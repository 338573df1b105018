#include "verb.h"

static int run(const struct invocation *invocation)
{
	return fail("this build has no diff");
}

const struct verb diff_verb = { .name = "diff", .usage = "", .summary = "", .run = run };
