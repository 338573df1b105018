/* formats.h: the layout of Android's pages, from a folder of events. */
#pragma once

#include <fcntl.h>
#include <glob.h>

#include "common/socket.h"
#include "hyp/page.h"

static inline struct hyp_layout *layout_of_folder(const char *folder)
{
	CLEANUP(globfree) glob_t found = { 0 };
	struct hyp_layout *layout;
	char pattern[512];
	size_t count = 0;
	int fds[128];

	snprintf(pattern, sizeof(pattern), "%s/*/format", folder);
	glob(pattern, 0, NULL, &found);
	for (; count < MIN(found.gl_pathc, ARRAY_SIZE(fds)); count++)
		fds[count] = open(found.gl_pathv[count], O_RDONLY | O_CLOEXEC);
	layout = hyp_layout_read(fds, count);
	close_all(fds, count);
	return layout;
}
