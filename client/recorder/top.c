#include "verb.h"

static int run(const struct invocation *invocation)
{
	return fail("this build has no top");
}

const struct verb top_verb = { .name = "top", .usage = "", .summary = "", .run = run };
