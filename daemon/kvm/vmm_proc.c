#include "kvm/vmm_proc.h"

#include <dirent.h>
#include <string.h>

#include "common/clock.h"
#include "common/file.h"
#include "common/text.h"
#include "kernel/vm_name.h"

#define CGROUPS "/sys/fs/cgroup"

static void cleanup_closedir(DIR **folder)
{
	if (*folder)
		closedir(*folder);
}

static DIR *open_tasks(uint32_t pid)
{
	char path[32];

	snprintf(path, sizeof(path), "/proc/%u/task", pid);
	return opendir(path);
}

/* 0 at the end. */
static uint32_t next_id(DIR *folder)
{
	const struct dirent *entry;
	uint32_t id = 0;

	while (!id && folder && (entry = readdir(folder)))
		id = strtoul(entry->d_name, NULL, 10);
	return id;
}

static bool is_among(uint32_t tid, const uint32_t *tids, size_t count)
{
	while (count && tids[count - 1] != tid)
		count--;
	return count;
}

/* The process's clock keeps the time of threads that have ended; their waits go with them. */
static void read_threads(struct vmm_reading *reading, uint32_t pid, const uint32_t *vcpus,
			 size_t count)
{
	CLEANUP(cleanup_closedir) DIR *tasks = open_tasks(pid);
	uint64_t vcpus_ns = 0, wait_ns = 0;
	struct timespec all;
	clockid_t clock;

	for (uint32_t tid; (tid = next_id(tasks));) {
		char text[80] = "", *rest;
		uint64_t cpu_ns;

		file_read(text, sizeof(text), "/proc/%u/task/%u/schedstat", pid, tid);
		cpu_ns = strtoull(text, &rest, 10);
		if (is_among(tid, vcpus, count))
			vcpus_ns += cpu_ns;
		else
			wait_ns += strtoull(rest, NULL, 10);
	}
	if (clock_getcpuclockid((pid_t)pid, &clock) != 0 || clock_gettime(clock, &all) != 0)
		return;
	reading->threads_cpu_ns = less(all.tv_sec * NS_PER_S + all.tv_nsec, vcpus_ns);
	reading->threads_wait_ns = wait_ns;
}

/* The time in which some thread of the cgroup was stalled. */
static uint64_t read_pressure(const char *cgroup, const char *resource)
{
	char text[256] = "";
	const char *total;

	file_read(text, sizeof(text), CGROUPS "%s/%s.pressure", cgroup, resource);
	total = strstr(text, "total=");
	return total ? strtoull(total + strlen("total="), NULL, 10) * NS_PER_US : UNKNOWN;
}

/* libvirt spreads a VM over cgroups below its own: a scope, or without machined, this suffix. */
static const char *end_of_libvirts(const char *cgroup)
{
	const char *machine = strstr(cgroup, "/machine-");
	const char *suffix = machine ? strstr(machine, ".scope") : strstr(cgroup, ".libvirt-qemu");

	return suffix ? strchrnul(suffix, '/') : NULL;
}

/* Any other must hold the VMM alone. */
static bool find_own_cgroup(char own[CGROUP_BYTES], uint32_t pid, const char *cgroup)
{
	const char *end = end_of_libvirts(cgroup);
	char processes[32] = "", *rest;

	text_copy(own, CGROUP_BYTES, cgroup, end ? (size_t)(end - cgroup) : strlen(cgroup));
	if (end)
		return true;
	file_read(processes, sizeof(processes), CGROUPS "%s/cgroup.procs", own);
	return strtoul(processes, &rest, 10) == pid && !*rest;
}

struct vmm_reading vmm_read(uint32_t pid, const char *cgroup, const uint32_t *vcpus, size_t count)
{
	struct vmm_reading reading = { clock_now_ns(), UNKNOWN, UNKNOWN, UNKNOWN, UNKNOWN };
	char own[CGROUP_BYTES];

	read_threads(&reading, pid, vcpus, count);
	if (cgroup[0] && find_own_cgroup(own, pid, cgroup)) {
		reading.io_pressure_ns = read_pressure(own, "io");
		reading.memory_pressure_ns = read_pressure(own, "memory");
	}
	return reading;
}

static uint32_t count_vcpus(uint32_t pid)
{
	CLEANUP(cleanup_closedir) DIR *tasks = open_tasks(pid);
	uint32_t count = 0;

	for (uint32_t tid; (tid = next_id(tasks));) {
		char name[32] = "";

		file_read(name, sizeof(name), "/proc/%u/task/%u/comm", pid, tid);
		count += vmm_is_named("", name);
	}
	return count;
}

size_t vmm_find_all(struct dormant_vm vms[DORMANT_LIMIT])
{
	CLEANUP(cleanup_closedir) DIR *processes = opendir("/proc");
	size_t count = 0;

	for (uint32_t pid; count < DORMANT_LIMIT && (pid = next_id(processes));) {
		char name[32] = "";

		file_read(name, sizeof(name), "/proc/%u/comm", pid);
		if (vmm_is_named(name, ""))
			vms[count++] = (struct dormant_vm){ pid, count_vcpus(pid) };
	}
	return count;
}
