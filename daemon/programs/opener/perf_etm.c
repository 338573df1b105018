/* The item "etm": the perf events of the ETM collector. */
#include <errno.h>

#include "programs/opener/menu.h"

static int serve(struct order *order)
{
	return order_fail(order, -ENOSYS, "this build opens no ETM events");
}

const struct menu_item etm_item = { "etm", 0, serve };
