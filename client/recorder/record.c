#include "verb.h"

static int run(const struct invocation *invocation)
{
	return fail("this build has no record");
}

const struct verb record_verb = { .name = "record", .usage = "", .summary = "", .run = run };
