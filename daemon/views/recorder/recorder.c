#include "views/recorder/recorder.h"

static void *create(struct hub *hub, const void *settings)
{
	return NULL;
}

const struct view_ops recorder_view = { .name = "incidents", .create = create, .destroy = free };
