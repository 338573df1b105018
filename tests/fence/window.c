/*
 * window: a Wayland client whose frames are held up as planned. It prints when each was shown,
 * by the compositor's presentation feedback, and when each stall began and ended.
 */
#include <err.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "surface.h"
#include "workload.h"

#define USAGE                                                                                 \
	"usage: window [-n FRAMES] [-r PER_SECOND] [-s HOW -l MS [-f FIRST] [-e EVERY]]\n"    \
	"HOW is compute, block, sleep or fence; or, done by a process named rival, stop\n"    \
	"(this client), freeze (the compositor) or hog (the CPU). Without -r it draws when\n" \
	"the compositor asks."
#define FRAME_LIMIT 4096
#define LIMIT_S 60
#define PAUSE_MS 150

enum how { COMPUTE, BLOCK, SLEEP, FENCE, STOP, FREEZE, HOG, NONE };

static const char *const hows[] = { "compute", "block", "sleep", "fence", "stop", "freeze", "hog" };

struct plan {
	enum how how;
	long frames, per_second, length_ms, first, every;
};

struct frame {
	struct feedback feedback;
	uint64_t stall_from_ns, stall_to_ns;
};

static enum how read_how(const char *word)
{
	for (enum how how = 0; how < NONE; how++)
		if (!strcmp(word, hows[how]))
			return how;
	errx(2, USAGE);
}

static struct plan read_plan(int count, char **words)
{
	struct plan plan = { NONE, 120, 0, 0, 20, 14 };
	long *const numbers[] = { &plan.frames, &plan.per_second, &plan.length_ms, &plan.first,
				  &plan.every };
	static const char letters[] = "nrlfe";

	for (int letter; (letter = getopt(count, words, "s:n:r:l:f:e:")) != -1;) {
		if (letter == 's')
			plan.how = read_how(optarg);
		else if (strchr(letters, letter))
			*numbers[strchr(letters, letter) - letters] = strtol(optarg, NULL, 10);
		else
			errx(2, USAGE);
	}
	if (optind < count || plan.frames < 1 || plan.frames > FRAME_LIMIT || plan.every < 1)
		errx(2, USAGE);
	return plan;
}

static void compute(long milliseconds)
{
	for (uint64_t until_ns = now_ns() + milliseconds * NS_PER_MS; now_ns() < until_ns;)
		for (volatile int spin = 0; spin < 10000; spin++)
			;
}

/* The parent of a vfork() sleeps uninterruptibly, as it would on a disk. */
static void block(long milliseconds)
{
	/* NOLINTBEGIN(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork) */
	pid_t child = vfork();

	if (!child) {
		sleep_ms(milliseconds);
		_exit(0);
	}
	/* NOLINTEND(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork) */
	waitpid(child, NULL, 0);
}

static void stop(pid_t pid, long milliseconds)
{
	must(kill(pid, SIGSTOP), "kill");
	sleep_ms(milliseconds);
	must(kill(pid, SIGCONT), "kill");
}

static void stall(const struct plan *plan, struct surface *surface, struct frame *frame)
{
	frame->stall_from_ns = now_ns();
	if (plan->how == COMPUTE || plan->how == HOG)
		compute(plan->length_ms);
	else if (plan->how == BLOCK)
		block(plan->length_ms);
	else if (plan->how == SLEEP)
		sleep_ms(plan->length_ms);
	else if (plan->how == FENCE)
		surface_draw_late(surface, &frame->feedback,
				  frame->stall_from_ns + plan->length_ms * NS_PER_MS);
	else
		stop(plan->how == STOP ? getppid() : surface_compositor(surface), plan->length_ms);
	frame->stall_to_ns = now_ns();
}

/* Each stall comes at another point of the refresh. Returns where to write a frame's number. */
static int start_rival(const struct plan *plan, struct surface *surface, struct frame *frames)
{
	long number, turn = 0;
	int ends[2];

	must(pipe(ends), "pipe");
	if (must(fork(), "fork"))
		return ends[1];
	set_name("rival");
	must(prctl(PR_SET_PDEATHSIG, SIGKILL), "prctl");
	must(sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){ 50 }), "sched_setscheduler");
	while (read(ends[0], &number, sizeof(number)) > 0) {
		sleep_ms(1 + turn++ * 5 % 16);
		stall(plan, surface, &frames[number]);
	}
	_exit(0);
}

/* The last frames are left alone, so that each stall has an end on the screen. */
static bool is_planned(const struct plan *plan, long number)
{
	return plan->how != NONE && number >= plan->first && number < plan->frames - 5 &&
	       (number - plan->first) % plan->every == 0;
}

static void animate(const struct plan *plan, struct surface *surface, struct frame *frames)
{
	int rival =
		plan->how >= STOP && plan->how != NONE ? start_rival(plan, surface, frames) : -1;
	uint64_t began_ns = now_ns();

	for (long number = 0; number < plan->frames; number++) {
		bool planned = is_planned(plan, number);

		if (plan->per_second)
			surface_await_time(surface,
					   began_ns + number * NS_PER_S / plan->per_second);
		else
			surface_await_turn(surface);
		if (planned && plan->how < STOP)
			stall(plan, surface, &frames[number]);
		if (!planned || plan->how != FENCE)
			surface_draw(surface, &frames[number].feedback);
		if (planned && rival >= 0)
			must(write(rival, &number, sizeof(number)), "write");
	}
	surface_await_feedback(surface, &frames[plan->frames - 1].feedback);
	/* In software, drawing the screen without the window takes Mutter three refreshes. */
	sleep_ms(PAUSE_MS);
}

int main(int count, char **words)
{
	struct plan plan = read_plan(count, words);
	struct frame *frames = mmap(NULL, FRAME_LIMIT * sizeof(*frames), PROT_READ | PROT_WRITE,
				    MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	/* These stop other processes or take a CPU away. */
	if (plan.how >= STOP && plan.how != NONE)
		refuse_outside_guest();
	if (frames == MAP_FAILED)
		err(1, "mmap");
	alarm(LIMIT_S);
	animate(&plan, surface_open(plan.how == FENCE), frames);
	for (const struct frame *frame = frames; frame < frames + plan.frames; frame++)
		printf("{\"pid\":%d,\"shown_ns\":%llu,\"refresh_ns\":%u,\"stall\":[%llu,%llu]}\n",
		       getpid(), (unsigned long long)frame->feedback.shown_ns,
		       frame->feedback.refresh_ns, (unsigned long long)frame->stall_from_ns,
		       (unsigned long long)frame->stall_to_ns);
	return 0;
}
