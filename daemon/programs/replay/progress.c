#include "programs/replay/progress.h"

#include <math.h>

#include "common/clock.h"

#define QUIET_NS NS_PER_S
#define PERIOD_NS (200 * NS_PER_MS)
/* Shorter than any message that may be written over it. */
#define LINE_COLUMNS 32

/* There is one standard error, as there is one log. */
static struct {
	uint64_t next_ns;
	double share;
	bool shown;
} line = { .share = NAN };

void progress_set(double share)
{
	line.share = share;
}

void progress_show(const struct replay *replay)
{
	uint64_t now_ns = clock_read_ns(CLOCK_MONOTONIC_COARSE);
	char text[64];
	double share;

	if (!line.next_ns)
		line.next_ns = isatty(STDERR_FILENO) ? now_ns + QUIET_NS : NEVER;
	if (now_ns < line.next_ns)
		return;
	line.next_ns = now_ns + PERIOD_NS;
	line.shown = true;
	share = isnan(line.share) ? capture_progress(replay->capture) : line.share;
	if (isnan(share))
		snprintf(text, sizeof(text), "Replaying: %.1f M events",
			 (double)replay->events / 1e6);
	else
		snprintf(text, sizeof(text), "Replaying: %.0f%%", floor(share * 100));
	fprintf(stderr, "%-*s\r", LINE_COLUMNS, text);
}

void progress_end(void)
{
	if (line.shown)
		fprintf(stderr, "%*s\r", LINE_COLUMNS, "");
	line.shown = false;
}
