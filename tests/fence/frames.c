/*
 * frames: a compositor that flips on the merged fences of "overlay" and "game",
 * where "game" is sometimes late. It prints each flip's own vblank.
 */
#include <drm.h>
#include <err.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "screen.h"
#include "workload.h"

#define USAGE                                                                                 \
	"usage: frames [-d DRIVER] [-n FRAMES] [-r HZ] [-e LATE_EVERY] [-l LATE_MS]\n"        \
	"              [-i IDLE_MS] [-m fence|blocking|poll|plain]\n"                         \
	"poll waits for the fences and then commits; plain has none, and needs no sw_sync.\n" \
	"-i rests that long half way."

struct plan {
	const char *driver;
	const char *mode;
	long frames, hz, late_every, late_ms, idle_ms;
};

struct clients {
	struct signaller overlay, game;
};

static struct plan read_plan(int count, char **words)
{
	struct plan plan = { "vkms", "fence", 120, 60, 10, 40, 0 };
	long *const numbers[] = { &plan.frames, &plan.hz, &plan.late_every, &plan.late_ms,
				  &plan.idle_ms };
	static const char letters[] = "nreli";

	for (int letter; (letter = getopt(count, words, "d:m:n:r:e:l:i:")) != -1;) {
		if (letter == 'd')
			plan.driver = optarg;
		else if (letter == 'm')
			plan.mode = optarg;
		else if (strchr(letters, letter))
			*numbers[strchr(letters, letter) - letters] = strtol(optarg, NULL, 10);
		else
			errx(2, USAGE);
	}
	if (!strstr("fence blocking poll plain", plan.mode) || optind < count)
		errx(2, USAGE);
	return plan;
}

static bool in_mode(const struct plan *plan, const char *mode)
{
	return strcmp(plan->mode, mode) == 0;
}

static int draw(struct clients *clients, long game_ms)
{
	int fence = merge_fences(signaller_next_fence(&clients->overlay),
				 signaller_next_fence(&clients->game));

	signaller_signal_in(&clients->game, game_ms);
	signaller_signal_in(&clients->overlay, 3);
	return fence;
}

/* As real compositors do, it tests each commit first. */
static uint32_t present(struct screen *screen, const struct plan *plan, int fence)
{
	uint32_t flags = DRM_MODE_PAGE_FLIP_EVENT;

	screen_commit(screen, -1, DRM_MODE_ATOMIC_TEST_ONLY);
	if (in_mode(plan, "poll"))
		poll_readable(fence);
	if (!in_mode(plan, "blocking"))
		flags |= DRM_MODE_ATOMIC_NONBLOCK;
	screen_commit(screen, in_mode(plan, "poll") ? -1 : fence, flags);
	if (fence >= 0)
		close(fence);
	return screen_await_flip(screen);
}

int main(int count, char **words)
{
	static char output[1 << 20];
	struct plan plan = read_plan(count, words);
	bool fenced = !in_mode(&plan, "plain");
	struct clients clients = { 0 };
	struct screen screen;
	uint32_t last = 0;

	refuse_outside_guest();
	set_name("compositor");
	if (fenced)
		clients = (struct clients){ signaller_start("overlay"), signaller_start("game") };
	setvbuf(stdout, output, _IOFBF, sizeof(output));
	screen = screen_open(plan.driver, plan.hz);
	for (long frame = 1; frame <= plan.frames; frame++) {
		bool late = fenced && plan.late_every && frame % plan.late_every == 0;
		bool rested = plan.idle_ms && frame == plan.frames / 2 + 1;
		uint32_t vblank;

		if (rested)
			sleep_ms(plan.idle_ms);
		vblank = present(&screen, &plan,
				 fenced ? draw(&clients, late ? plan.late_ms : 1) : -1);
		printf("{\"frame\":%ld,\"planned\":%d,\"vblank\":%u,\"missed\":%u,\"game\":%d}\n",
		       frame, late, vblank,
		       last && !rested && vblank > last ? vblank - last - 1 : 0, clients.game.pid);
		last = vblank;
	}
	return 0;
}
