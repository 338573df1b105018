#include "hyp/el2.h"

#include <errno.h>
#include <string.h>
#include <sys/utsname.h>

#include "common/clock.h"
#include "common/file.h"
#include "common/text.h"
#include "core/memory.h"
#include "core/rolling.h"
#include "kernel/opener.h"

/* A reading that covers more says nothing of any one second. */
#define FINE_NS (3 * NS_PER_S)
/* How long counters are held that have never counted. */
#define TRIAL_NS (3 * NS_PER_S)

/* As perf gives it. The counter may have had to share the hardware. */
struct reading {
	uint64_t cycles;
	uint64_t enabled_ns;
	uint64_t running_ns;
};

struct row {
	uint64_t el2_ns;
	uint64_t counted_ns;
};

struct counter {
	int fd;
	double cycles_per_ns;
	struct reading last;
	struct row coarse;
	struct rolling rolling;
	struct row rows[ROLLING_ROWS];
};

struct el2 {
	const struct environment *environment;
	struct opener_call *call;
	bool open;
	uint64_t reopen_ns;
	bool failed;
	uint64_t cycles;
	uint64_t first_ns;
	uint64_t read_ns;
	/* How much of each second was read finely. */
	struct rolling fine;
	uint64_t fine_rows[ROLLING_ROWS];
	/* The guests' exits at the last reading; UNKNOWN before the first. */
	uint64_t exits;
	uint64_t opened_ns;
	/* They were given back with no guest having run, so the first one decides. */
	bool awaits_guest;
	char reason[256];
	const char *remedy;
	unsigned int cpu_count;
	struct counter *counters;
};

struct el2 *el2_new(const struct environment *environment)
{
	struct el2 *el2 = memory_new(1, sizeof(*el2));

	el2->environment = environment;
	el2->reopen_ns = NEVER;
	rolling_init(&el2->fine, el2->fine_rows, sizeof(el2->fine_rows[0]), 0);
	return el2;
}

void el2_free(struct el2 *el2)
{
	if (!el2)
		return;
	el2_stop(el2);
	if (el2->counters)
		memory_release(el2->counters, CPU_LIMIT * sizeof(struct counter));
	free(el2);
}

static void read_counter(struct el2 *el2, struct counter *counter, struct interval span)
{
	struct reading now;
	struct row news;

	if (counter->fd < 0)
		return;
	/* A suspend takes CPUs down with no uevent, and their counters stay detached. */
	if (read(counter->fd, &now, sizeof(now)) != sizeof(now) ||
	    now.enabled_ns == counter->last.enabled_ns) {
		el2_reopen(el2, span.to_ns);
		return;
	}
	news.counted_ns = now.running_ns - counter->last.running_ns;
	news.el2_ns =
		(uint64_t)((double)(now.cycles - counter->last.cycles) / counter->cycles_per_ns);
	el2->cycles += now.cycles - counter->last.cycles;
	counter->last = now;

	if (span.to_ns - span.from_ns <= FINE_NS) {
		rolling_spread(&counter->rolling, &news, span);
	} else {
		counter->coarse.el2_ns += news.el2_ns;
		counter->coarse.counted_ns += news.counted_ns;
	}
}

static void read_all(struct el2 *el2, uint64_t now_ns)
{
	struct interval span = { el2->read_ns, now_ns };

	for (unsigned int cpu = 0; cpu < el2->cpu_count; cpu++)
		read_counter(el2, &el2->counters[cpu], span);
	if (span.to_ns - span.from_ns <= FINE_NS)
		rolling_add_span(&el2->fine, 0, span);
	el2->read_ns = now_ns;
}

static void close_all(struct el2 *el2)
{
	if (el2->open)
		read_all(el2, clock_now_ns());
	for (unsigned int cpu = 0; cpu < el2->cpu_count; cpu++) {
		cleanup_close(&el2->counters[cpu].fd);
		el2->counters[cpu].fd = -1;
	}
	el2->open = false;
}

void el2_stop(struct el2 *el2)
{
	opener_cancel(TAKE_PTR(el2->call));
	close_all(el2);
	el2->reopen_ns = NEVER;
	el2->failed = el2->awaits_guest = false;
}

/* The top speed, so that a share is of what the CPU could do; else what the opener measured. */
static double cycles_per_ns(unsigned int cpu, uint64_t measured_khz)
{
	char text[32] = "";

	file_read(text, sizeof(text), "/sys/devices/system/cpu/cpu%u/cpufreq/cpuinfo_max_freq",
		  cpu);
	return (double)(strtoull(text, NULL, 10) ?: measured_khz) / 1e6;
}

static void adopt(struct el2 *el2, unsigned int cpu, int *fd, uint64_t measured_khz)
{
	struct counter *counter;

	for (; el2->cpu_count <= cpu; el2->cpu_count++) {
		counter = &el2->counters[el2->cpu_count];
		counter->fd = -1;
		rolling_init(&counter->rolling, counter->rows, sizeof(struct row), 0);
	}
	counter = &el2->counters[cpu];
	counter->cycles_per_ns = cycles_per_ns(cpu, measured_khz);
	if (counter->cycles_per_ns > 0 &&
	    read(*fd, &counter->last, sizeof(counter->last)) == sizeof(counter->last))
		counter->fd = TAKE_FD(*fd);
}

static void on_opened(void *owner, struct opener_answer *answer)
{
	const struct opener_el2_answer *body = answer->body;
	struct el2 *el2 = owner;
	uint64_t reopen_ns;

	el2->call = NULL;
	environment_wake(el2->environment, "hyp", 0);
	if (answer->error || answer->size != sizeof(*body)) {
		TEXT_SET(el2->reason, answer->message);
		el2->remedy = answer->error == -ENODEV ? NULL : OPENER_REMEDY;
		el2->failed = el2->remedy;
		return;
	}

	/* The old ones may be dead, which is no cause to open these again. */
	reopen_ns = el2->reopen_ns;
	close_all(el2);
	el2->reopen_ns = reopen_ns;
	el2->failed = false;
	el2->counters = el2->counters ?: memory_reserve(CPU_LIMIT * sizeof(struct counter));
	for (size_t i = 0; i < MIN(answer->fd_count, CPU_LIMIT); i++)
		adopt(el2, body->cpus[i] % CPU_LIMIT, &answer->fds[i], body->measured_khz);
	el2->open = true;
	el2->read_ns = el2->opened_ns = clock_now_ns();
	el2->first_ns = el2->first_ns ?: el2->read_ns;
	el2->exits = UNKNOWN;
	el2->remedy = NULL;
	TEXT_SET(el2->reason, "no cycle has been counted at EL2 yet; under VHE none will be");
}

void el2_start(struct el2 *el2)
{
	struct utsname machine;

	if (el2->call || uname(&machine) < 0 || strcmp(machine.machine, "aarch64") != 0 ||
	    !file_exists("/sys/class/misc/kvm"))
		return;
	if (!el2->reason[0])
		TEXT_SET(el2->reason, "the counters are not open");
	el2->call = opener_ask(el2->environment->loop, &(struct opener_question){ .item = "el2" },
			       on_opened, el2);
}

void el2_reopen(struct el2 *el2, uint64_t now_ns)
{
	if (el2->open || el2->call)
		el2->reopen_ns = MIN(el2->reopen_ns, now_ns + NS_PER_S);
}

/* Others have a use for the cycle counter. */
static void give_back_if_silent(struct el2 *el2, uint64_t now_ns, uint64_t exits)
{
	bool guests_ran = el2->exits != UNKNOWN && exits != el2->exits;

	el2->exits = exits;
	if (el2->cycles || (!guests_ran && now_ns < el2->opened_ns + TRIAL_NS))
		return;
	el2_stop(el2);
	el2->awaits_guest = !guests_ran;
	TEXT_SET(el2->reason,
		 guests_ran ? "under VHE the whole kernel runs at EL2, so there is no such share" :
			      "no cycle was counted at EL2, so the counters are given back until a "
			      "guest runs");
}

uint64_t el2_tick(struct el2 *el2, uint64_t now_ns, uint64_t exits, bool traced)
{
	if (el2->open && now_ns / NS_PER_S > el2->read_ns / NS_PER_S) {
		read_all(el2, now_ns);
		if (!traced)
			give_back_if_silent(el2, now_ns, exits);
	}
	if (el2->awaits_guest && (traced || exits != el2->exits)) {
		el2->awaits_guest = false;
		el2->reopen_ns = now_ns;
	}
	if (el2->call)
		return NEVER;
	if (now_ns >= el2->reopen_ns) {
		el2->reopen_ns = NEVER;
		el2_start(el2);
	}
	if (el2->open && !el2->cycles && !traced)
		return MIN(el2->reopen_ns, (now_ns / NS_PER_S + 1) * NS_PER_S);
	return el2->reopen_ns;
}

unsigned int el2_cpu_count(const struct el2 *el2)
{
	return el2->cycles ? el2->cpu_count : 0;
}

/* A part of a window would stand for the whole, and it is the part in which VMs ran. */
static void drop_thin_windows(const struct el2 *el2, uint64_t now_ns, struct row *sums)
{
	struct interval open = { el2->first_ns, now_ns };
	uint64_t fine_ns[WINDOW_COUNT];

	rolling_read(&el2->fine, now_ns, fine_ns);
	for (enum window window = WINDOW_1S; window < WINDOW_COUNT; window++)
		if (fine_ns[window] < window_overlap_ns(window, now_ns, open) / 10 * 9)
			sums[window].counted_ns = 0;
}

void el2_read(const struct el2 *el2, unsigned int cpu, uint64_t now_ns,
	      struct el2_window windows[WINDOW_COUNT])
{
	unsigned int end = MIN(cpu + 1, el2_cpu_count(el2));
	struct row sums[WINDOW_COUNT] = { 0 };

	for (unsigned int i = cpu == EL2_ALL_CPUS ? 0 : cpu; i < end; i++) {
		const struct counter *counter = &el2->counters[i];
		struct row rows[WINDOW_COUNT];

		rolling_read(&counter->rolling, now_ns, rows);
		rolling_merge_row(&counter->rolling, &rows[WINDOW_TOTAL], &counter->coarse);
		for (size_t window = 0; window < WINDOW_COUNT; window++)
			rolling_merge_row(&counter->rolling, &sums[window], &rows[window]);
	}
	drop_thin_windows(el2, now_ns, sums);
	for (size_t window = 0; window < WINDOW_COUNT; window++) {
		const struct row *sum = &sums[window];

		windows[window].ns = sum->counted_ns ? sum->el2_ns : UNKNOWN;
		windows[window].share = ratio(MIN(sum->el2_ns, sum->counted_ns), sum->counted_ns);
	}
}

struct source_status el2_status(const struct el2 *el2)
{
	enum source_state state = el2->cycles ? SOURCE_FLOWING : SOURCE_SILENT;

	return (struct source_status){
		.source = "el2_cycles",
		.state = source_state_name(el2->open ? state : SOURCE_MISSING),
		.provider = el2->open ? "perf" : NULL,
		.reason = el2->open && el2->cycles ? NULL : el2->reason,
		.remedy = el2->remedy,
		.events = UNKNOWN,
	};
}

bool el2_was_tried(const struct el2 *el2)
{
	return el2->reason[0];
}

bool el2_is_starting(const struct el2 *el2)
{
	return el2->call && !el2->open && !el2->failed;
}

bool el2_has_failed(const struct el2 *el2)
{
	return el2->failed;
}
