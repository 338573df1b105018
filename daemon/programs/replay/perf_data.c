#include "programs/replay/replay.h"

static bool matches(const char *head, size_t length)
{
	return false;
}

const struct replay_format replay_perf_data = { "perf_data", matches };
