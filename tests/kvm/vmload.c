/* vmload: a VM of one vCPU whose exits, halts and VMM time are known. For test guests only. */
#include <errno.h>
#include <fcntl.h>
#include <getopt.h>
#include <inttypes.h>
#include <linux/kvm.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "common/clock.h"
#include "vmload.h"

static const char usage[] =
	"Usage: vmload [OPTION]... [-- WORDS FOR /proc/PID/cmdline]\n"
	"  --name NAME    of the process and its vCPU thread\n"
	"  --cpu N        pin the vCPU\n"
	"  --exits N      rounds, each with one MMIO exit (100)\n"
	"  --seconds S    run for so long instead; SIGTERM ends either early\n"
	"  --protected    a protected VM\n"
	"  --pages N      pages that the guest touches first, beside its code's (arm64)\n"
	"  --spins N      loops in the guest, in each round\n"
	"  --halt-us N    a halt on the guest's timer, in each round\n"
	"  --vmm-us N     CPU time in the VMM, between rounds\n"
	"  --period-us N  begin each round on a grid of the clock, however long they take\n"
	"  --vms N        so many VMs, one after another, with a line for each\n"
	"  --together     run those at once\n";

struct load {
	struct guest_plan plan;
	const char *name;
	int cpu;
	uint64_t exits;
	uint64_t duration_ns;
	uint64_t vmm_ns;
	uint64_t period_ns;
	uint64_t vms;
	bool together;
	int vcpu;
	struct kvm_run *run;
};

/* The wall time is from the first KVM_RUN to the last return. */
struct outcome {
	const struct load *load;
	pid_t tid;
	uint64_t exits, wall_ns, cpu_ns, vmm_ns, runqueue_ns;
};

static volatile sig_atomic_t stopping;

static void stop(int number)
{
	stopping = 1;
}

int must(int result, const char *what)
{
	if (result >= 0)
		return result;
	fprintf(stderr, "vmload: %s: %s\n", what, strerror(errno));
	exit(1);
}

static uint64_t runqueue_ns(int schedstat)
{
	char text[96] = "";
	char *second;

	must((int)pread(schedstat, text, sizeof(text) - 1, 0), "schedstat");
	second = strchr(text, ' ');
	return second ? strtoull(second, NULL, 10) : 0;
}

static uint64_t burn(uint64_t length_ns)
{
	uint64_t began_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
	uint64_t spent_ns = 0;

	while (spent_ns < length_ns)
		spent_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - began_ns;
	return spent_ns;
}

static void sleep_until(uint64_t time_ns)
{
	struct timespec time = { (time_t)(time_ns / NS_PER_S), (long)(time_ns % NS_PER_S) };

	clock_nanosleep(CLOCK_BOOTTIME, TIMER_ABSTIME, &time, NULL);
}

static void run_to_mmio(const struct load *load)
{
	int result;

	do
		result = ioctl(load->vcpu, KVM_RUN, 0);
	while (result < 0 && (errno == EINTR || errno == EAGAIN));
	must(result, "KVM_RUN");
	if (load->run->exit_reason != KVM_EXIT_MMIO) {
		fprintf(stderr, "vmload: unplanned exit %u\n", load->run->exit_reason);
		exit(1);
	}
}

/* The first and last rounds are not preempted, so no wait falls between our clock and KVM_RUN. */
static void set_urgent(bool urgent)
{
	sched_setscheduler(0, urgent ? SCHED_FIFO : SCHED_OTHER, &(struct sched_param){ urgent });
}

static bool is_last(const struct load *load, uint64_t round, uint64_t began_ns)
{
	if (load->duration_ns)
		return stopping || clock_now_ns() - began_ns >= load->duration_ns;
	return stopping || round >= load->exits;
}

static void run_rounds(const struct load *load, struct outcome *outcome)
{
	uint64_t began_ns = clock_now_ns();

	for (bool last = false; !last;) {
		last = is_last(load, ++outcome->exits, began_ns);
		if (outcome->exits == 2 || last)
			set_urgent(last);
		if (outcome->exits > 1 && load->vmm_ns)
			outcome->vmm_ns += burn(load->vmm_ns);
		if (load->period_ns)
			sleep_until(began_ns + (outcome->exits - 1) * load->period_ns);
		run_to_mmio(load);
	}
	outcome->wall_ns = clock_now_ns() - began_ns;
}

static void *run_vcpu(void *argument)
{
	CLEANUP(cleanup_close)
	int schedstat = must(open("/proc/thread-self/schedstat", O_RDONLY), "schedstat");
	struct outcome *outcome = argument;
	const struct load *load = outcome->load;
	cpu_set_t cpus;

	if (load->cpu >= 0) {
		CPU_ZERO(&cpus);
		CPU_SET(load->cpu, &cpus);
		must(sched_setaffinity(0, sizeof(cpus), &cpus), "--cpu");
	}
	set_urgent(true);
	outcome->tid = gettid();
	outcome->cpu_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
	outcome->runqueue_ns = runqueue_ns(schedstat);
	run_rounds(load, outcome);
	outcome->runqueue_ns = runqueue_ns(schedstat) - outcome->runqueue_ns;
	outcome->cpu_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - outcome->cpu_ns;
	return NULL;
}

static void run_vm(struct load *load)
{
	int kvm = must(open("/dev/kvm", O_RDWR), "/dev/kvm");
	struct outcome outcome = { .load = load };
	pthread_t thread;

	load->vcpu = guest_create(kvm, &load->plan);
	load->run = mmap(NULL, sizeof(*load->run), PROT_READ, MAP_SHARED, load->vcpu, 0);
	must(load->run == MAP_FAILED ? -1 : 0, "mmap");
	errno = pthread_create(&thread, NULL, run_vcpu, &outcome);
	must(-errno, "pthread_create");
	pthread_join(thread, NULL);

	printf("name=%s tid=%d cpu=%d mmio_exits=%" PRIu64 " protected=%d pid=%d halts=%" PRIu64
	       " wall_ns=%" PRIu64 " cpu_ns=%" PRIu64 " vmm_ns=%" PRIu64 " runqueue_ns=%" PRIu64
	       "\n",
	       load->name, outcome.tid, load->cpu, outcome.exits, load->plan.protected, getpid(),
	       load->plan.halt_us ? outcome.exits : 0, outcome.wall_ns, outcome.cpu_ns,
	       outcome.vmm_ns, outcome.runqueue_ns);
	fflush(stdout);
}

static void take_option(struct load *load, int option, const char *value)
{
	uint64_t number = value ? strtoull(value, NULL, 10) : 0;

	if (option == 'n')
		load->name = value;
	else if (option == 'c')
		load->cpu = (int)number;
	else if (option == 'e')
		load->exits = number;
	else if (option == 's' && value)
		load->duration_ns = (uint64_t)(strtod(value, NULL) * NS_PER_S);
	else if (option == 'p')
		load->plan.protected = true;
	else if (option == 'l')
		load->plan.spins = number;
	else if (option == 'g')
		load->plan.pages = number;
	else if (option == 'h')
		load->plan.halt_us = number;
	else if (option == 'v')
		load->vmm_ns = number * NS_PER_US;
	else if (option == 'P')
		load->period_ns = number * NS_PER_US;
	else if (option == 'm')
		load->vms = number;
	else if (option == 't')
		load->together = true;
	else
		exit(fputs(usage, stderr) < 0 ? 1 : 2);
}

int main(int argc, char **argv)
{
	static const struct option options[] = {
		{ "name", 1, NULL, 'n' },
		{ "cpu", 1, NULL, 'c' },
		{ "exits", 1, NULL, 'e' },
		{ "seconds", 1, NULL, 's' },
		{ "protected", 0, NULL, 'p' },
		{ "spins", 1, NULL, 'l' },
		{ "pages", 1, NULL, 'g' },
		{ "halt-us", 1, NULL, 'h' },
		{ "vmm-us", 1, NULL, 'v' },
		{ "vms", 1, NULL, 'm' },
		{ "period-us", 1, NULL, 'P' },
		{ "together", 0, NULL, 't' },
		{ 0 },
	};
	struct load load = { .name = "vmload", .cpu = -1, .exits = 100, .vms = 1 };
	int option;

	while ((option = getopt_long(argc, argv, "+", options, NULL)) != -1)
		take_option(&load, option, optarg);
	must(access("/etc/hyptraced-test-guest", F_OK), "this runs only in a test guest");
	prctl(PR_SET_NAME, load.name);
	signal(SIGTERM, stop);

	for (uint64_t left = load.vms; left > 1 && !stopping; left--) {
		pid_t child = must(fork(), "fork");

		if (!child)
			break;
		if (!load.together)
			waitpid(child, NULL, 0);
	}
	run_vm(&load);
	return 0;
}
