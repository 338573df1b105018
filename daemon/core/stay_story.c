#include "core/stay_story.h"

/* CPUs add their spans in batches, so one's last may lie behind another's whole batch. */
#define REACH_SPANS 1024

void stay_story_tell(struct stay_story *story, const struct span_ring *ring, uint64_t number,
		     const struct activity_source *activity)
{
	uint64_t first = MAX(span_ring_first(ring), number - MIN(number, REACH_SPANS));
	const struct span *stay = span_ring_get(ring, number);

	story->stay = *stay;
	story->earlier_count = 0;
	while (number-- > first && story->earlier_count < STORY_SPANS)
		if (span_ring_get(ring, number)->cpu == stay->cpu)
			story->earlier[story->earlier_count++] = *span_ring_get(ring, number);
	story->host_known =
		activity && activity_on_cpu(activity, stay->cpu, stay->start_ns, &story->host);
}
