#include "hyp/stamps.h"

#include <string.h>
#include <sys/mman.h>

#include "common/text.h"
#include "core/memory.h"
#include "kernel/opener_bpf.h"

#define BLOCK_BYTES 128

struct hyp_stamps {
	const struct environment *environment;
	void (*settled)(void *owner);
	void *owner;
	bool tried;
	struct opener_bpf *bpf;
	struct stamp_batch *batches;
	uint32_t cpu_count;
	char reason[256];
	const char *remedy;
};

struct hyp_stamps *hyp_stamps_new(const struct environment *environment,
				  void (*settled)(void *owner), void *owner)
{
	struct hyp_stamps *stamps = memory_new(1, sizeof(*stamps));

	*stamps = (struct hyp_stamps){ environment, settled, owner };
	hyp_stamps_stop(stamps);
	return stamps;
}

void hyp_stamps_free(struct hyp_stamps *stamps)
{
	if (stamps)
		hyp_stamps_stop(stamps);
	free(stamps);
}

void hyp_stamps_stop(struct hyp_stamps *stamps)
{
	if (stamps->batches)
		munmap(TAKE_PTR(stamps->batches), stamps->cpu_count * sizeof(struct stamp_batch));
	opener_bpf_free(TAKE_PTR(stamps->bpf));
	stamps->tried = false;
	stamps->remedy = NULL;
	TEXT_SET(stamps->reason, "it is loading");
}

static void on_attached(void *owner, int error, const char *message)
{
	struct hyp_stamps *stamps = owner;

	if (opener_bpf_attached(stamps->bpf, "enter") && opener_bpf_attached(stamps->bpf, "exit"))
		stamps->batches = opener_bpf_mmap(stamps->bpf, "batches",
						  sizeof(struct stamp_batch), stamps->cpu_count);
	for (uint32_t cpu = 0; stamps->batches && cpu < stamps->cpu_count; cpu++)
		stamps->batches[cpu].reader = getpid();
	if (!stamps->batches) {
		snprintf(stamps->reason, sizeof(stamps->reason), "%s, so times are in microseconds",
			 error ? message :
				 "BPF cannot attach to remote_event_print_hyp_enter and _exit");
		stamps->remedy = OPENER_REMEDY;
		opener_bpf_free(TAKE_PTR(stamps->bpf));
	}
	stamps->settled(stamps->owner);
}

bool hyp_stamps_start(struct hyp_stamps *stamps)
{
	if (stamps->tried)
		return stamps->bpf && opener_bpf_busy(stamps->bpf);
	stamps->tried = true;
	stamps->cpu_count = MIN(MAX(sysconf(_SC_NPROCESSORS_CONF), 1), CPU_LIMIT);
	stamps->bpf = opener_bpf_new(stamps->environment->loop, "hyp", on_attached, stamps);
	opener_bpf_size_map(stamps->bpf, "batches", stamps->cpu_count);
	opener_bpf_attach(stamps->bpf, NULL);
	return true;
}

struct stamp_batch *hyp_stamps_batch(const struct hyp_stamps *stamps, uint32_t cpu)
{
	return stamps->batches && cpu < stamps->cpu_count ? &stamps->batches[cpu] : NULL;
}

bool hyp_stamps_were_tried(const struct hyp_stamps *stamps)
{
	return stamps->tried;
}

struct source_status hyp_stamps_status(const struct hyp_stamps *stamps)
{
	return (struct source_status){
		.source = "hypervisor_nanoseconds",
		.state = source_state_name(stamps->batches ? SOURCE_FLOWING : SOURCE_MISSING),
		.provider = stamps->batches ? "BPF on the print callbacks" : NULL,
		.reason = stamps->batches ? NULL : stamps->reason,
		.remedy = stamps->remedy,
		.events = UNKNOWN,
	};
}

/* In whole blocks, which the compiler turns into vector comparisons. */
static size_t count_lines(const char *text, size_t length)
{
	size_t lines = 0, at = 0;

	for (; at + BLOCK_BYTES <= length; at += BLOCK_BYTES) {
		uint8_t in_block = 0;

		for (size_t i = 0; i < BLOCK_BYTES; i++)
			in_block += text[at + i] == '\n';
		lines += in_block;
	}
	for (; at < length; at++)
		lines += text[at] == '\n';
	return lines;
}

size_t stamp_batch_replace(struct stamp_batch *batch, char *text, size_t length)
{
	size_t count = MIN(batch->count, STAMP_LIMIT);
	size_t lines = 0;

	batch->count = 0;
	/* The event that did not fit was taken out of the text again; the next read has it. */
	if (count && batch->stamps[count - 1].offset >= length)
		count--;
	for (size_t i = 0; i < count; i++) {
		if (batch->stamps[i].reason >= STAMP_OTHER)
			return 0;
		lines += 1 + (batch->stamps[i].lost_events > 0);
	}
	if (lines != count_lines(text, length) || count * sizeof(struct stamp) > length)
		return 0;
	memcpy(text, batch->stamps, count * sizeof(struct stamp));
	return count * sizeof(struct stamp);
}
