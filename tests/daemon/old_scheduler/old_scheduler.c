// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A stand-in for a GPU scheduler whose events hold a pointer to the ring's name, and
 * not the name. Any write to the parameter "run" runs two jobs on one ring and one on another.
 */
#include <linux/module.h>

#define CREATE_TRACE_POINTS
#include "old_events.h"

static int run(const char *value, const struct kernel_param *parameter)
{
	static const char rings[][64] = { "gfx", "sdma" };

	trace_drm_run_job(1, rings[0]);
	trace_drm_run_job(2, rings[1]);
	trace_drm_run_job(3, rings[0]);
	return 0;
}

module_param_call(run, run, NULL, NULL, 0200);
MODULE_DESCRIPTION("Events of an old GPU scheduler, for tests");
MODULE_LICENSE("GPL");
