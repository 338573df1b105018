#include "etm/machine.h"

#include <ctype.h>
#include <errno.h>
#include <glob.h>
#include <stdatomic.h>
#include <string.h>

#include "common/file.h"

#define FASTEST_CPU_HZ 4000000000ULL
/* Each of the two events may use this part of the allowed rate. */
#define RATE_HEADROOM 4
#define RING_LEAST_PAGES 8
#define RING_LIMIT_BYTES (16U << 20)
#define LEGACY_TRACE_IDS 48
#define VERSION_OF(major, minor, patch) ((major) << 24 | (minor) << 16 | (patch))

static struct trace_unit known_units[CPU_LIMIT];
static atomic_bool units_changed;

bool machine_has_coresight(void)
{
	glob_t units = { 0 };
	bool found = glob(ETM_PMU "/cpu[0-9]*", GLOB_NOSORT, NULL, &units) == 0;

	globfree(&units);
	return found;
}

static uint32_t read_register(unsigned int cpu, const char *name)
{
	char text[32];

	if (file_read(text, sizeof(text), ETM_PMU "/cpu%u/%s", cpu, name) <= 0)
		return 0;
	return strtoul(text, NULL, 16);
}

bool machine_read_unit(unsigned int cpu, struct trace_unit *unit)
{
	char online[4] = "1";

	file_read(online, sizeof(online), "/sys/devices/system/cpu/cpu%u/online", cpu);
	if (online[0] == '0')
		return false;
	if (atomic_exchange(&units_changed, false))
		for (struct trace_unit *known = known_units; known < known_units + CPU_LIMIT;
		     known++)
			if (known->idr1)
				known->idr1 = 0;
	if (!known_units[cpu].idr1)
		known_units[cpu] =
			(struct trace_unit){ .idr0 = read_register(cpu, "trcidr/trcidr0"),
					     .idr1 = read_register(cpu, "trcidr/trcidr1"),
					     .idr2 = read_register(cpu, "trcidr/trcidr2"),
					     .idr8 = read_register(cpu, "trcidr/trcidr8"),
					     .devarch = read_register(cpu, "mgmt/trcdevarch") };
	*unit = known_units[cpu];
	return unit->idr1;
}

void machine_forget_units(void)
{
	units_changed = true;
}

int cpu_list_has(const char *list, unsigned long cpu)
{
	char *at = (char *)list;
	bool has = false;

	for (; *at; at += strspn(at, ", ")) {
		unsigned long first, last;

		if (!isdigit((unsigned char)*at))
			return -EINVAL;
		first = last = strtoul(at, &at, 10);
		if (at[0] == '-' && isdigit((unsigned char)at[1]))
			last = strtoul(at + 1, &at, 10);
		if (last < first)
			return -EINVAL;
		has |= cpu >= first && cpu <= last;
	}
	return has;
}

bool machine_may_trace(unsigned int cpu, const char *chosen)
{
	static const char *const apart[] = { "/sys/devices/system/cpu/isolated",
					     "/sys/devices/system/cpu/nohz_full",
					     "/sys/fs/cgroup/cpuset.cpus.isolated" };
	char list[4096];

	if (chosen[0])
		return cpu_list_has(chosen, cpu) > 0;
	for (size_t i = 0; i < ARRAY_SIZE(apart); i++)
		if (file_read(list, sizeof(list), "%s", apart[i]) > 0 &&
		    cpu_list_has(list, cpu) > 0)
			return false;
	return true;
}

struct utsname machine_name(void)
{
	struct utsname name = { 0 };

	uname(&name);
	return name;
}

static unsigned long version_of(const char *release)
{
	unsigned long parts[3] = { 0 };
	char *at = (char *)release;

	for (size_t i = 0; i < ARRAY_SIZE(parts) && (!i || *at++ == '.'); i++)
		parts[i] = strtoul(at, &at, 10);
	return VERSION_OF(parts[0], parts[1], parts[2]);
}

/* It takes the trace filter of Armv8.4, without which ts_source is -1, and a KVM that sets it. */
bool machine_filters_guests(unsigned int cpu)
{
	char source[8];

	return version_of(machine_name().release) >= VERSION_OF(6, 14, 0) &&
	       file_read(source, sizeof(source), ETM_PMU "/cpu%u/ts_source", cpu) > 0 &&
	       source[0] != '-';
}

/* Older kernels derive the ID from the CPU's number, and run past the IDs that there are. */
bool kernel_has_trace_id(const char *release, unsigned int cpu)
{
	return cpu < LEGACY_TRACE_IDS || version_of(release) >= VERSION_OF(6, 3, 0);
}

/*
 * Linux 6.1 goes on to label the inodes in other listeners' records as build ids. These
 * are the oldest that are known not to.
 */
bool kernel_gives_build_ids(const char *release)
{
	unsigned long version = version_of(release);

	return version >= VERSION_OF(7, 3, 0) ||
	       (version >= VERSION_OF(6, 12, 117) && version < VERSION_OF(6, 13, 0));
}

/* A TRBE refuses one page, and with one erratum it writes nothing into two. */
size_t machine_ring_bytes(uint64_t wanted_bytes, size_t page_bytes)
{
	size_t bytes = RING_LEAST_PAGES * page_bytes;

	while (bytes < MIN(wanted_bytes, RING_LIMIT_BYTES))
		bytes *= 2;
	return bytes;
}

bool machine_has_own_sink(unsigned int cpu, const char *sink)
{
	return !sink[0] && file_exists(ETM_PMU "/sinks/trbe%u", cpu);
}

uint64_t machine_sample_limit(void)
{
	char text[32];

	file_read(text, sizeof(text), "/proc/sys/kernel/perf_event_max_sample_rate");
	return strtoull(text, NULL, 10);
}

uint64_t machine_least_period(void)
{
	uint64_t rate = machine_sample_limit();

	return rate ? FASTEST_CPU_HZ * RATE_HEADROOM / rate : 0;
}
