#include "verb.h"

static int run(const struct invocation *invocation)
{
	return fail("this build has no export");
}

const struct verb export_verb = { .name = "export", .usage = "", .summary = "", .run = run };
