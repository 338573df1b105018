// SPDX-License-Identifier: GPL-2.0-or-later
/* The trace unit. Packets are those of Arm IHI 0064, the ETMv4 architecture. */
#include <linux/property.h>
#include <linux/uaccess.h>
#include <linux/unaligned.h>

#include <asm/irq_regs.h>

#include "standin.h"

#define LOOP_LIMIT 32

enum {
	TRACE_INFO = 0x01,
	TRACE_ON = 0x04,
	EXCEPTION = 0x06,
	EXCEPTION_IRQ = 14 << 1 | 1,
	RESERVED = 0x08,
	ADDRESS_AND_CONTEXT = 0x85,
	CONTEXT_AARCH64_WITH_ID = 0xb0,
	ADDRESS = 0x9d,
	ATOM_TAKEN = 0xf7,
};

struct unit {
	struct perf_event *event;
	bool tracing;
	u8 trace_id;
	unsigned int windows;
	u8 bytes[WINDOW_LIMIT_BYTES];
};

static struct unit units[NR_CPUS];

static bool fetch(unsigned long address, bool user, u32 *instruction)
{
	if (user)
		return !copy_from_user_nofault(instruction, (void __user *)address, 4);
	return !copy_from_kernel_nofault(instruction, (void *)address, 4);
}

/* Of the class of branches and system instructions, all but NOP and cache maintenance. */
static bool is_waypoint(u32 instruction)
{
	return (instruction & 0x1c000000) == 0x14000000 && instruction != 0xd503201f &&
	       (instruction & 0xfff80000) != 0xd5080000;
}

/* Of B, B.cond, CBZ and CBNZ; 0 for anything else. */
static long branch_distance(u32 instruction)
{
	if ((instruction & 0xfc000000) == 0x14000000)
		return sign_extend32(instruction, 25) * 4L;
	if ((instruction & 0xff000010) == 0x54000000 || (instruction & 0x7e000000) == 0x34000000)
		return sign_extend32(instruction >> 5, 18) * 4L;
	return 0;
}

static unsigned long next_waypoint(unsigned long from, bool user, u32 *instruction)
{
	for (int i = 0; i < LOOP_LIMIT && fetch(from, user, instruction); i++, from += 4)
		if (is_waypoint(*instruction))
			return from;
	return 0;
}

/* The start of the one-branch loop that holds @pc, or 0. */
static unsigned long loop_start(unsigned long pc, bool user)
{
	u32 instruction;
	unsigned long end = next_waypoint(pc, user, &instruction), start;

	if (!end || branch_distance(instruction) >= 0)
		return 0;
	start = end + branch_distance(instruction);
	return start <= pc && next_waypoint(start, user, &instruction) == end ? start : 0;
}

static u8 *put_address(u8 *at, u8 header, u64 address)
{
	*at++ = header;
	put_unaligned_le64(
		(address & ~0xffffULL) | (address >> 9 & 0x7f) << 8 | (address >> 2 & 0x7f), at);
	return at + 8;
}

static size_t encode(struct unit *unit, struct pt_regs *regs)
{
	static const u8 opening[] = { [11] = 0x80, TRACE_INFO, 1, 0, TRACE_ON };
	unsigned long start = loop_start(regs->pc, user_mode(regs));
	unsigned int turns = start ? min(standin_turns, WINDOW_LIMIT_BYTES - 64) : 0;
	unsigned int corrupt_every = READ_ONCE(standin_corrupt_every);
	u8 *at = unit->bytes + sizeof(opening);

	memcpy(unit->bytes, opening, sizeof(opening));
	at = put_address(at, ADDRESS_AND_CONTEXT, start ?: regs->pc);
	*at++ = CONTEXT_AARCH64_WITH_ID | !user_mode(regs);
	put_unaligned_le32(task_pid_nr(current), at);
	at += 4;
	memset(at, ATOM_TAKEN, turns);
	if (turns && corrupt_every && ++unit->windows % corrupt_every == 0)
		at[turns / 2] = RESERVED;
	at += turns;
	*at++ = EXCEPTION;
	*at++ = EXCEPTION_IRQ;
	return put_address(at, ADDRESS, regs->pc) - unit->bytes;
}

static void end_window(struct coresight_device *source)
{
	struct unit *unit = &units[source->cpu];
	struct pt_regs *regs = get_irq_regs();

	if (unit->tracing && regs &&
	    !(user_mode(regs) ? unit->event->attr.exclude_user : unit->event->attr.exclude_kernel))
		standin_sink_write(unit->trace_id, unit->bytes, encode(unit, regs));
	unit->tracing = false;
}

static int begin_window(struct coresight_device *source)
{
	units[source->cpu].tracing = true;
	return 0;
}

static int enable(struct coresight_device *source, struct perf_event *event, enum cs_mode mode,
		  struct coresight_path *path)
{
	if (!standin_pulse_starts && event->attr.config2 >> 32)
		return -EINVAL;
	if (mode != CS_MODE_PERF || !coresight_take_mode(source, mode))
		return -EBUSY;
	source->path = path;
	units[source->cpu].event = event;
	units[source->cpu].trace_id = path->trace_id;
	return READ_ONCE(event->hw.aux_paused) ? 0 : begin_window(source);
}

static void disable(struct coresight_device *source, struct perf_event *event)
{
	end_window(source);
	source->path = NULL;
	coresight_set_mode(source, CS_MODE_DISABLED);
}

static const struct coresight_ops_source pausing = { enable, disable, begin_window, end_window };
static const struct coresight_ops_source plain = { enable, disable };
static struct coresight_ops ops = { .trace_id = coresight_etm_get_trace_id };

#define REGISTER(name, ete, etm)                                                                 \
	static ssize_t name##_show(struct device *dev, struct device_attribute *attr, char *out) \
	{                                                                                        \
		return sysfs_emit(out, "0x%x\n", standin_trbe ? ete : etm);                      \
	}                                                                                        \
	static DEVICE_ATTR_RO(name)

REGISTER(trcidr0, 0x28000ea1, 0x28000ea1);
REGISTER(trcidr1, 0x4100fff0, 0x4100f423);
REGISTER(trcidr2, 0xc0001088, 0x20001088);
REGISTER(trcidr8, 0, 0);
REGISTER(trcdevarch, 0x47705a13, 0x47724a13);

/* -1 tells of a core without the trace filter. */
static ssize_t ts_source_show(struct device *dev, struct device_attribute *attr, char *out)
{
	return sysfs_emit(out, "%d\n", standin_trbe ? 1 : -1);
}
static DEVICE_ATTR_RO(ts_source);

static struct attribute *own[] = { &dev_attr_ts_source.attr, NULL };
static const struct attribute_group own_group = { .attrs = own };
static struct attribute *identity[] = { &dev_attr_trcidr0.attr, &dev_attr_trcidr1.attr,
					&dev_attr_trcidr2.attr, &dev_attr_trcidr8.attr, NULL };
static struct attribute *management[] = { &dev_attr_trcdevarch.attr, NULL };
static const struct attribute_group identity_group = { .name = "trcidr", .attrs = identity };
static const struct attribute_group management_group = { .name = "mgmt", .attrs = management };
static const struct attribute_group *groups[] = { &own_group, &identity_group, &management_group,
						  NULL };

struct coresight_device *standin_add_source(struct device *parent, int cpu,
					    struct fwnode_handle *shared_sink)
{
	struct coresight_connection connection = { .dest_port = cpu, .dest_fwnode = shared_sink };
	struct coresight_desc description = {
		.type = CORESIGHT_DEV_TYPE_SOURCE,
		.subtype.source_subtype = CORESIGHT_DEV_SUBTYPE_SOURCE_PROC,
		.ops = &ops,
		.pdata = devm_kzalloc(parent, sizeof(*description.pdata), GFP_KERNEL),
		.dev = parent,
		.groups = groups,
		.name = devm_kasprintf(parent, GFP_KERNEL, "etm%d", cpu),
		.flags = CORESIGHT_DESC_CPU_BOUND,
		.cpu = cpu,
	};

	ops.source_ops = standin_can_pause ? &pausing : &plain;
	if (!description.pdata || !description.name)
		return ERR_PTR(-ENOMEM);
	if (fwnode_handle_get(shared_sink) &&
	    IS_ERR(coresight_add_out_conn(parent, description.pdata, &connection)))
		return ERR_PTR(-ENOMEM);
	return coresight_register(&description);
}
