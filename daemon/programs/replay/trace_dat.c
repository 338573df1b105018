#include "programs/replay/replay.h"

static bool matches(const char *head, size_t length)
{
	return false;
}

const struct replay_format replay_trace_dat = { "trace_dat", matches };
