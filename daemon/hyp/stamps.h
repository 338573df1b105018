/*
 * stamps.h: the hypervisor's events in nanoseconds, from bpf/hyp.bpf.c. Reading a
 * CPU's text makes the kernel leave that read's events in a batch. If the batch
 * accounts for every line, it takes the text's place; else the text stands. So
 * no event is lost or counts twice, whatever BPF misses.
 */
#pragma once

#include "core/collector.h"
#include "hyp/event.h"
#include "hyp_shared.h"

struct hyp_stamps;

/* @settled runs from the loop when a start has ended, well or not. */
struct hyp_stamps *hyp_stamps_new(const struct environment *environment,
				  void (*settled)(void *owner), void *owner);
void hyp_stamps_free(struct hyp_stamps *stamps);

/* True while it is under way. It is tried once until the next stop. */
bool hyp_stamps_start(struct hyp_stamps *stamps);

/* No thread may be reading. */
void hyp_stamps_stop(struct hyp_stamps *stamps);

/* By CPU; NULL if BPF is not attached. Valid until the stop. */
struct stamp_batch *hyp_stamps_batch(const struct hyp_stamps *stamps, uint32_t cpu);

bool hyp_stamps_were_tried(const struct hyp_stamps *stamps);
struct source_status hyp_stamps_status(const struct hyp_stamps *stamps);

/*
 * For the thread that read @text, all that the kernel had ready, just now. Empties
 * the batch. Returns how many bytes of stamps now stand in @text, or 0 if it is as it was.
 */
size_t stamp_batch_replace(struct stamp_batch *batch, char *text, size_t length);

/* Of a stamp that stamp_batch_replace() has passed. */
static inline enum hyp_reason stamp_reason(const struct stamp *stamp)
{
	static const uint8_t reasons[STAMP_OTHER] = {
		[STAMP_HVC] = HYP_REASON_HVC,
		[STAMP_SMC] = HYP_REASON_SMC,
		[STAMP_SYS] = HYP_REASON_SYS,
		[STAMP_PSCI] = HYP_REASON_PSCI,
		[STAMP_HOST_ABORT] = HYP_REASON_HOST_ABORT,
		[STAMP_GUEST_EXIT] = HYP_REASON_GUEST_EXIT,
		[STAMP_ERET_HOST] = HYP_REASON_ERET_HOST,
		[STAMP_ERET_GUEST] = HYP_REASON_ERET_GUEST,
	};

	return reasons[stamp->reason];
}
