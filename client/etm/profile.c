#include "verb.h"

static int run(const struct invocation *invocation)
{
	return fail("this build has no profile");
}

const struct verb profile_verb = { .name = "profile", .usage = "", .summary = "", .run = run };
