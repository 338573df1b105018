#include "verb.h"

static int run(const struct invocation *invocation)
{
	return fail("this build has no why");
}

const struct verb why_verb = { .name = "why", .usage = "", .summary = "", .run = run };
