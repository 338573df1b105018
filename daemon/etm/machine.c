#include "etm/machine.h"

#include <glob.h>

#include "common/file.h"

#define FASTEST_CPU_HZ 4000000000ULL
/* Each of the two events may use this part of the allowed rate. */
#define RATE_HEADROOM 4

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
	*unit = (struct trace_unit){ .idr0 = read_register(cpu, "trcidr/trcidr0"),
				     .idr1 = read_register(cpu, "trcidr/trcidr1"),
				     .idr2 = read_register(cpu, "trcidr/trcidr2"),
				     .idr8 = read_register(cpu, "trcidr/trcidr8"),
				     .devarch = read_register(cpu, "mgmt/trcdevarch") };
	return unit->idr1;
}

bool machine_has_own_sink(unsigned int cpu, const char *sink)
{
	return !sink[0] && file_exists(ETM_PMU "/sinks/trbe%u", cpu);
}

uint64_t machine_least_period(void)
{
	char text[32] = "";
	uint64_t rate;

	file_read(text, sizeof(text), "/proc/sys/kernel/perf_event_max_sample_rate");
	rate = strtoull(text, NULL, 10);
	return rate ? FASTEST_CPU_HZ * RATE_HEADROOM / rate : 0;
}
