// SPDX-License-Identifier: GPL-2.0-or-later
#include <linux/module.h>
#include <linux/platform_device.h>
#include <linux/property.h>

#include "coresight-etm-perf.h"
#include "standin.h"

#define NAME "coresight-standin"

bool standin_trbe = true, standin_can_pause = true, standin_busy, standin_pulse_starts = true;
unsigned int standin_turns = 100, standin_corrupt_every;
static bool pulse = true, sinks = true;

module_param_named(trbe, standin_trbe, bool, 0444);
MODULE_PARM_DESC(trbe, "ETE with a TRBE for each CPU; else ETMv4 with one shared ETR");
module_param_named(can_pause, standin_can_pause, bool, 0444);
MODULE_PARM_DESC(can_pause, "The source has pause and resume");
module_param(pulse, bool, 0444);
MODULE_PARM_DESC(pulse, "Offer pmu_pulse and TRCEXTOUT1");
module_param_named(pulse_starts, standin_pulse_starts, bool, 0644);
MODULE_PARM_DESC(pulse_starts, "The source starts under a configuration");
module_param(sinks, bool, 0444);
MODULE_PARM_DESC(sinks, "There is a sink at all");
module_param_named(busy, standin_busy, bool, 0644);
MODULE_PARM_DESC(busy, "The sinks refuse, as when sysfs has them");
module_param_named(turns, standin_turns, uint, 0644);
MODULE_PARM_DESC(turns, "Turns of the loop in each window");
module_param_named(corrupt_every, standin_corrupt_every, uint, 0644);
MODULE_PARM_DESC(corrupt_every, "Damage one in this many windows");

static struct platform_device *device;
static struct coresight_device *sources[NR_CPUS], *own_sinks[NR_CPUS], *shared_sink;

/* A loop in a module's text, for tests of kernel scope: write a number of turns. */
static noinline void standin_spin(unsigned long turns)
{
	asm volatile("1: nop; nop; nop; subs %0, %0, #1; b.ne 1b" : "+r"(turns) : : "cc");
}

static int set_spin(const char *text, const struct kernel_param *parameter)
{
	unsigned int turns;
	int result = kstrtouint(text, 0, &turns);

	if (!result)
		standin_spin(turns + 1UL);
	return result;
}
module_param_call(spin, set_spin, NULL, NULL, 0200);

static void standin_remove(struct platform_device *parent)
{
	int cpu;

	for_each_present_cpu(cpu)
	{
		if (!IS_ERR_OR_NULL(sources[cpu])) {
			etm_perf_symlink(sources[cpu], false);
			coresight_unregister(sources[cpu]);
		}
		coresight_set_percpu_sink(cpu, NULL);
		if (!IS_ERR_OR_NULL(own_sinks[cpu]))
			coresight_unregister(own_sinks[cpu]);
	}
	if (!IS_ERR_OR_NULL(shared_sink))
		coresight_unregister(shared_sink);
}

/* The core finds the ETR by its parent's fwnode, so it must be the first to have that one. */
static int standin_probe(struct platform_device *parent)
{
	struct device *dev = &parent->dev;
	int cpu, result = device_create_managed_software_node(dev, NULL, NULL);

	if (!result && sinks && !standin_trbe) {
		shared_sink = standin_add_sink(dev, -1);
		result = PTR_ERR_OR_ZERO(shared_sink);
	}
	for_each_present_cpu(cpu)
	{
		if (!result && sinks && standin_trbe) {
			own_sinks[cpu] = standin_add_sink(dev, cpu);
			result = PTR_ERR_OR_ZERO(own_sinks[cpu]);
		}
		if (result)
			break;
		sources[cpu] = standin_add_source(dev, cpu, shared_sink ? dev_fwnode(dev) : NULL);
		result = PTR_ERR_OR_ZERO(sources[cpu]) ?: etm_perf_symlink(sources[cpu], true);
	}
	if (result)
		standin_remove(parent);
	return result;
}

static struct platform_driver driver = { .remove = standin_remove, .driver.name = NAME };

static int __init standin_init(void)
{
	int result = pulse ? standin_pulse_add() : 0;

	if (result)
		return result;
	device = platform_create_bundle(&driver, standin_probe, NULL, 0, NULL, 0);
	if (IS_ERR(device) && pulse)
		standin_pulse_remove();
	return PTR_ERR_OR_ZERO(device);
}

static void __exit standin_exit(void)
{
	platform_device_unregister(device);
	platform_driver_unregister(&driver);
	if (pulse)
		standin_pulse_remove();
}

module_init(standin_init);
module_exit(standin_exit);
MODULE_DESCRIPTION("Stand-in CoreSight source and sinks, for the tests of hyptraced");
MODULE_LICENSE("GPL");
