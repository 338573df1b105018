/*
 * page.h: Android's raw ring pages. Its records have no padding, which
 * libtraceevent's page reader assumes, so only the formats are read with that.
 */
#pragma once

#include "hyp/event.h"

struct hyp_layout;

/* Reads these events' format files. NULL unless enter and exit are there. */
struct hyp_layout *hyp_layout_read(const int *formats, size_t count);
void hyp_layout_free(struct hyp_layout *layout);

/* Hands each event of @page to @take. False if it stopped at a record that makes no sense. */
bool hyp_page_read(const struct hyp_layout *layout, uint32_t cpu, const void *page, size_t size,
		   void (*take)(void *owner, const struct hyp_event *event), void *owner);
