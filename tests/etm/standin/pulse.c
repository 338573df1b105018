// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * What the daemon looks for to strobe by pulse. Both events are handed on to
 * cpu-clock: a cycle is a nanosecond, and a TRCEXTOUT1 pulse a microsecond. Unlike
 * real pulses these go on while the trace is paused.
 */
#include <linux/module.h>

#include "coresight-syscfg.h"
#include "standin.h"

#define TRCEXTOUT1 0x4011

static struct cscfg_config_desc configuration = { .name = "pmu_pulse", .description = "Stand-in" };
static struct cscfg_config_desc *configurations[] = { &configuration, NULL };
static struct cscfg_load_owner_info owner = { .type = CSCFG_OWNER_MODULE,
					      .owner_handle = THIS_MODULE };

PMU_EVENT_ATTR_STRING(cpu_cycles, cycles_event, "event=0x0011");
PMU_EVENT_ATTR_STRING(trcextout1, pulse_event, "event=0x4011");

static ssize_t cpus_show(struct device *dev, struct device_attribute *attribute, char *out)
{
	return sysfs_emit(out, "%*pbl\n", cpumask_pr_args(cpu_present_mask));
}
static DEVICE_ATTR_RO(cpus);

static struct attribute *events[] = { &cycles_event.attr.attr, &pulse_event.attr.attr, NULL };
static struct attribute *files[] = { &dev_attr_cpus.attr, NULL };
static const struct attribute_group event_group = { .name = "events", .attrs = events };
static const struct attribute_group file_group = { .attrs = files };
static const struct attribute_group *groups[] = { &event_group, &file_group, NULL };

/* The core tries again under the new type. */
static int hand_on(struct perf_event *event)
{
	if (event->attr.type != event->pmu->type)
		return -ENOENT;
	if (event->attr.config == TRCEXTOUT1)
		event->hw.sample_period *= NSEC_PER_USEC;
	local64_set(&event->hw.period_left, event->hw.sample_period);
	event->attr.type = PERF_TYPE_SOFTWARE;
	event->attr.config = PERF_COUNT_SW_CPU_CLOCK;
	return -ENOENT;
}

static struct pmu pmu = {
	.module = THIS_MODULE,
	.task_ctx_nr = perf_sw_context,
	.attr_groups = groups,
	.event_init = hand_on,
};

int standin_pulse_add(void)
{
	int result = cscfg_load_config_sets(configurations, NULL, &owner);

	if (result)
		return result;
	result = perf_pmu_register(&pmu, "standin_pulse", -1);
	if (result)
		cscfg_unload_config_sets(&owner);
	return result;
}

void standin_pulse_remove(void)
{
	perf_pmu_unregister(&pmu);
	cscfg_unload_config_sets(&owner);
}
