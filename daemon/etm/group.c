#include "etm/group.h"

#include <errno.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

#include "core/memory.h"

static size_t head_bytes(void)
{
	return getpagesize() + ETM_DATA_BYTES;
}

static int map_records(struct group *group)
{
	void *pages = mmap(NULL, head_bytes(), PROT_READ | PROT_WRITE, MAP_SHARED,
			   group->fds[EVENT_TRACE], 0);

	if (pages == MAP_FAILED)
		return -errno;
	group->page = pages;
	return 0;
}

int group_map(struct group *group, int *fds, size_t count)
{
	int result;

	for (; group->event_count < MIN(count, EVENT_COUNT); group->event_count++)
		group->fds[group->event_count] = TAKE_FD(fds[group->event_count]);
	result = map_records(group);
	for (size_t i = 0; !result && i < group->event_count; i++)
		if (ioctl(group->fds[i], PERF_EVENT_IOC_ID, &group->ids[i]) < 0 ||
		    (i &&
		     ioctl(group->fds[i], PERF_EVENT_IOC_SET_OUTPUT, group->fds[EVENT_TRACE]) < 0))
			result = -errno;
	if (!result && ioctl(group->fds[EVENT_TRACKING], PERF_EVENT_IOC_ENABLE, 0) < 0)
		result = -errno;
	return result;
}

void group_close(struct group *group)
{
	memory_release(TAKE_PTR(group->page), head_bytes());
	while (group->event_count)
		close(group->fds[--group->event_count]);
}

/* Enabling also recovers from a full ring, at which the kernel disables the leader. */
void group_enable(const struct group *group, bool enabled)
{
	ioctl(group->fds[EVENT_TRACE], enabled ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
}

void group_rearm(struct group *group, uint64_t resume_period, uint64_t pause_period,
		 unsigned int windows)
{
	ioctl(group->fds[EVENT_RESUME], PERF_EVENT_IOC_PERIOD, &resume_period);
	ioctl(group->fds[EVENT_PAUSE], PERF_EVENT_IOC_PERIOD, &pause_period);
	ioctl(group->fds[EVENT_RESUME], PERF_EVENT_IOC_REFRESH, windows);
	group->resumes = 0;
}

static bool parse(const struct group *group, const struct perf_event_header *bytes,
		  struct perf_record *record)
{
	struct perf_shape shape = perf_shape_from_attr(group->opened.attrs[0], ETM_ATTR_BYTES);
	uint64_t id = perf_record_id(&shape, bytes, bytes->size);

	for (size_t i = 1; i < group->event_count; i++)
		if (group->ids[i] == id)
			shape = perf_shape_from_attr(group->opened.attrs[i], ETM_ATTR_BYTES);
	return perf_record_parse(&shape, bytes, bytes->size, record);
}

/* Returns the end of the trace that the records announce. */
static uint64_t drain_records(struct group *group, const struct group_reader *reader)
{
	const uint8_t *ring = (uint8_t *)group->page + getpagesize();
	uint64_t head = __atomic_load_n(&group->page->data_head, __ATOMIC_ACQUIRE);
	uint64_t whole[(UINT16_MAX + 1) / 8], announced = 0;
	struct perf_record record;

	for (uint64_t at = group->page->data_tail, size = 1; at < head && size; at += size) {
		size_t start = at % ETM_DATA_BYTES, first;

		size = ((const struct perf_event_header *)(ring + start))->size;
		first = MIN(size, ETM_DATA_BYTES - start);
		memcpy(mempcpy(whole, ring + start, first), ring, size - first);
		if (!size || !parse(group, (void *)whole, &record))
			continue;
		if (record.type == PERF_RECORD_AUX)
			announced = perf_record_u64(&record, 0) + perf_record_u64(&record, 1);
		reader->record(reader->owner, group, &record, (void *)whole);
	}
	__atomic_store_n(&group->page->data_tail, head, __ATOMIC_RELEASE);
	return announced;
}

/* The kernel writes an AUX record before it moves aux_head, and may lose the record. */
void group_drain(struct group *group, const struct group_reader *reader)
{
	uint64_t head = __atomic_load_n(&group->page->aux_head, __ATOMIC_ACQUIRE);
	uint64_t announced = drain_records(group, reader), tail = group->page->aux_tail;

	head = MAX(head, announced);
	if (head <= tail)
		return;
	reader->trace(reader->owner, group, (struct perf_section){ tail, head - tail });
	__atomic_store_n(&group->page->aux_tail, head, __ATOMIC_RELEASE);
}
