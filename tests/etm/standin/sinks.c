// SPDX-License-Identifier: GPL-2.0-or-later
/* Two sinks that keep the rules of the kernel's TRBE and TMC-ETR drivers. */
#include <linux/slab.h>

#include "coresight-etm-perf.h"
#include "standin.h"

#define FRAME_BYTES 16
#define FRAME_DATA_BYTES 14

struct ring {
	void **pages;
	size_t size;
	pid_t owner;
};

struct trbe {
	struct perf_output_handle *handle;
	size_t written;
};

static struct trbe trbes[NR_CPUS];

static struct {
	int holders;
	pid_t owner;
	size_t size;
	u8 frames[4 * WINDOW_LIMIT_BYTES];
} etr;
static DEFINE_RAW_SPINLOCK(etr_lock);

static void ring_write(struct perf_output_handle *handle, size_t offset, const u8 *bytes,
		       size_t size)
{
	struct ring *ring = etm_perf_sink_config(handle);

	for (size_t i = 0; i < size; i++) {
		size_t at = (handle->head + offset + i) % ring->size;

		((u8 *)ring->pages[at / PAGE_SIZE])[at % PAGE_SIZE] = bytes[i];
	}
}

/* The real ETR driver oopses where this warns. */
static void *alloc_buffer(struct coresight_device *sink, struct perf_event *event, void **pages,
			  int count, bool overwrite)
{
	struct ring *ring = WARN_ON(!event->owner) ? NULL : kzalloc(sizeof(*ring), GFP_KERNEL);

	if (ring)
		*ring = (struct ring){ pages, count * PAGE_SIZE, task_pid_nr(event->owner) };
	return ring;
}

static void free_buffer(void *ring)
{
	kfree(ring);
}

static int trbe_enable(struct coresight_device *sink, enum cs_mode mode,
		       struct coresight_path *path)
{
	if (standin_busy || mode != CS_MODE_PERF)
		return -EBUSY;
	trbes[sink->cpu] = (struct trbe){ path->handle };
	return 0;
}

static int trbe_disable(struct coresight_device *sink)
{
	trbes[sink->cpu].handle = NULL;
	return 0;
}

static unsigned long trbe_update(struct coresight_device *sink, struct perf_output_handle *handle,
				 void *ring)
{
	perf_aux_output_flag(handle, PERF_AUX_FLAG_CORESIGHT_FORMAT_RAW);
	return trbes[sink->cpu].written;
}

/* At the end of the ring it publishes and begins again; what did not fit is lost. */
static void trbe_write(struct trbe *trbe, const u8 *bytes, size_t size)
{
	struct perf_output_handle *handle = trbe->handle;
	struct perf_event *event = handle->event;
	struct ring *ring = etm_perf_sink_config(handle);
	size_t to_end = ring->size - handle->head % ring->size, limit = min(handle->size, to_end);

	size = min(size, limit - trbe->written);
	ring_write(handle, trbe->written, bytes, size);
	trbe->written += size;
	if (trbe->written < limit)
		return;
	perf_aux_output_flag(handle, PERF_AUX_FLAG_CORESIGHT_FORMAT_RAW |
					     (limit < to_end ? PERF_AUX_FLAG_TRUNCATED :
							       PERF_AUX_FLAG_COLLISION));
	perf_aux_output_end(handle, trbe->written);
	trbe->written = 0;
	if (limit < to_end || !perf_aux_output_begin(handle, event))
		trbe->handle = NULL;
}

static int etr_enable(struct coresight_device *sink, enum cs_mode mode, struct coresight_path *path)
{
	struct ring *ring = mode == CS_MODE_PERF ? etm_perf_sink_config(path->handle) : NULL;

	guard(raw_spinlock_irqsave)(&etr_lock);
	if (standin_busy || !ring || (etr.holders && etr.owner != ring->owner))
		return -EBUSY;
	etr.owner = ring->owner;
	if (!etr.holders++)
		etr.size = 0;
	return 0;
}

static int etr_disable(struct coresight_device *sink)
{
	guard(raw_spinlock_irqsave)(&etr_lock);
	return --etr.holders ? -EBUSY : 0;
}

/* It publishes only while one CPU holds it, and keeps the newest if not all fits. */
static unsigned long etr_update(struct coresight_device *sink, struct perf_output_handle *handle,
				void *ring)
{
	size_t size;

	guard(raw_spinlock_irqsave)(&etr_lock);
	if (etr.holders != 1)
		return 0;
	size = min(etr.size, round_down(handle->size, FRAME_BYTES));
	if (size < etr.size)
		perf_aux_output_flag(handle, PERF_AUX_FLAG_TRUNCATED);
	ring_write(handle, 0, etr.frames + etr.size - size, size);
	etr.size = 0;
	return size;
}

/*
 * An even byte is an ID if its bit 0 is set; as data it keeps that bit in the last
 * byte. There, an ID's bit says that the next byte is still the old ID's.
 */
static void put_frame(u8 *frame, u8 trace_id, const u8 *bytes, size_t size)
{
	memset(frame, 0, FRAME_BYTES);
	frame[0] = trace_id << 1 | 1;
	memcpy(frame + 1, bytes, size);
	for (size_t at = 2; at <= size; at += 2) {
		frame[FRAME_BYTES - 1] |= (frame[at] & 1) << at / 2;
		frame[at] &= ~1;
	}
	if (size % 2) {
		frame[size + 1] = 1;
	} else if (size < FRAME_DATA_BYTES) {
		frame[size] = 1;
		frame[size + 1] = bytes[size - 1];
		frame[FRAME_BYTES - 1] |= 1 << size / 2;
	}
}

static void etr_write(u8 trace_id, const u8 *bytes, size_t size)
{
	guard(raw_spinlock_irqsave)(&etr_lock);
	for (size_t done = 0; done < size && etr.size < sizeof(etr.frames);
	     done += FRAME_DATA_BYTES) {
		put_frame(etr.frames + etr.size, trace_id, bytes + done,
			  min(size - done, FRAME_DATA_BYTES));
		etr.size += FRAME_BYTES;
	}
}

void standin_sink_write(u8 trace_id, const u8 *bytes, size_t size)
{
	struct trbe *trbe = &trbes[smp_processor_id()];

	if (!standin_trbe)
		etr_write(trace_id, bytes, size);
	else if (trbe->handle && trbe->handle->event)
		trbe_write(trbe, bytes, size);
}

static const struct coresight_ops_sink trbe_sink = { trbe_enable, trbe_disable, alloc_buffer,
						     free_buffer, trbe_update };
static const struct coresight_ops_sink etr_sink = { etr_enable, etr_disable, alloc_buffer,
						    free_buffer, etr_update };
static const struct coresight_ops trbe_ops = { .sink_ops = &trbe_sink };
static const struct coresight_ops etr_ops = { .sink_ops = &etr_sink };

struct coresight_device *standin_add_sink(struct device *parent, int cpu)
{
	bool own = cpu >= 0;
	struct coresight_device *sink;
	struct coresight_desc description = {
		.type = CORESIGHT_DEV_TYPE_SINK,
		.subtype.sink_subtype = own ? CORESIGHT_DEV_SUBTYPE_SINK_PERCPU_SYSMEM :
					      CORESIGHT_DEV_SUBTYPE_SINK_SYSMEM,
		.ops = own ? &trbe_ops : &etr_ops,
		.pdata = devm_kzalloc(parent, sizeof(*description.pdata), GFP_KERNEL),
		.dev = parent,
		.name = own ? devm_kasprintf(parent, GFP_KERNEL, "trbe%d", cpu) : "tmc_etr0",
		.flags = own ? CORESIGHT_DESC_CPU_BOUND : 0,
		.cpu = cpu,
	};

	if (!description.pdata || !description.name)
		return ERR_PTR(-ENOMEM);
	sink = coresight_register(&description);
	if (own && !IS_ERR(sink))
		coresight_set_percpu_sink(cpu, sink);
	return sink;
}
