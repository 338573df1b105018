#include "verb.h"

static int run(const struct invocation *invocation)
{
	return fail("this build has no incidents");
}

const struct verb incidents_verb = { .name = "incidents", .usage = "", .summary = "", .run = run };
