/* sources.h: says of each source whether it is there, and what is unknown without it. */
#pragma once

#include "fence/live.h"

struct source_list {
	struct source_status rows[SOURCE_COUNT];
	char reasons[SOURCE_COUNT][320];
};

/* @status points into @list afterwards. */
void sources_describe_live(const struct live *live, struct status *status,
			   struct source_list *list);
void sources_describe_capture(const struct fence_model *model, struct status *status,
			      struct source_list *list);
