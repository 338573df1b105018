#include <math.h>
#include <signal.h>
#include <string.h>
#include <sys/param.h>
#include <time.h>
#include <unistd.h>

#include "common/clock.h"
#include "connection.h"
#include "render/dashboard.h"
#include "render/format.h"
#include "reply.h"

/* The daemon's windows move on at each whole second of this clock; ask just after. */
#define ASK_AFTER_MS 100

static volatile sig_atomic_t quitting;

static void on_signal(int number)
{
	quitting = 1;
}

static int64_t now_ms(void)
{
	return (int64_t)(clock_now_ns() / NS_PER_MS);
}

static void refresh(struct dashboard *dashboard, struct connection *connection, int64_t seconds)
{
	json_decref(dashboard->snapshot);
	dashboard->snapshot = NULL;
	/* The seconds for which we were stopped stay blank. */
	for (int64_t i = 1; i < MIN(seconds, TREND_SECONDS); i++)
		dashboard_add_second(dashboard);
	dashboard->snapshot = connection_call(connection, "Snapshot", NULL);
	dashboard->trouble = connection_message(connection);
	dashboard_add_second(dashboard);
}

static void watch(struct dashboard *dashboard, struct connection *connection)
{
	int64_t shown = (now_ms() - ASK_AFTER_MS) / 1000;

	for (int key = 0; key != 'q' && key != 'Q' && !quitting && isatty(STDIN_FILENO);) {
		int64_t time_ms = now_ms() - ASK_AFTER_MS;

		if (!dashboard->replay && time_ms / 1000 > shown)
			refresh(dashboard, connection, time_ms / 1000 - shown);
		shown = time_ms / 1000;
		dashboard_draw(dashboard);
		key = screen_key((int)(1000 - (now_ms() - ASK_AFTER_MS) % 1000));
	}
}

static int run(const struct invocation *invocation)
{
	CLEANUP(connection_cleanup)
	struct connection *connection = connection_new(&invocation->target);
	struct dashboard dashboard;

	if (!isatty(STDOUT_FILENO) || !isatty(STDIN_FILENO))
		return fail_usage(invocation,
				  "top needs a terminal; in a pipe use snapshot or stream");
	dashboard_init(&dashboard, connection_call(connection, "Snapshot", NULL));
	if (!dashboard.snapshot)
		return EXIT_FAILURE;
	connection_set_quiet(connection, true);
	signal(SIGINT, on_signal);
	signal(SIGTERM, on_signal);
	if (!screen_open()) {
		json_decref(dashboard.snapshot);
		return fail("this terminal's type is unknown; set TERM, for example to xterm");
	}
	watch(&dashboard, connection);
	screen_close();
	json_decref(dashboard.snapshot);
	return EXIT_SUCCESS;
}

const struct verb top_verb = {
	.name = "top",
	.usage = "",
	.summary = "A live view of the hypervisor, VMs, frames and instruction trace",
	.description = "Shows the last second with bars, and the last minute as lines of history. "
		       "It keeps going while the daemon restarts, and leaves that time blank. Of a "
		       "capture it shows the totals. Press q to leave. NO_COLOR turns colour off.",
	.run = run,
};
