/* The opener's lists of events are the collectors' own, no less and no more. */
#include <string.h>

#include "../support/check.h"
#include "fence/shapes.h"
#include "kernel/binding.h"
#include "kernel/opener_tracefs.h"
#include "kvm/events.h"
#include "sched/events.h"

static const struct event_shape *const shapes[] = {
	[PART_FENCE] = fence_shapes, [PART_KVM] = kvm_shapes, [PART_SCHED] = sched_shapes
};

static bool is_planned(size_t part, const struct event_shape *shape)
{
	const struct instance_event *event = instance_plans[part].events;

	while (event->name && !shape_is_named(shape, event->system, event->name))
		event++;
	return event->name;
}

/* The system "fence" is of kernels up to 4.9, and is met only in captures. */
static void every_shape_of_a_live_kernel_is_planned(void **state)
{
	for (size_t part = 0; part < ARRAY_SIZE(shapes); part++)
		for (const struct event_shape *shape = shapes[part]; shape->name; shape++)
			if (!(shape->flags & SHAPE_MADE_UP) &&
			    strcmp(shape->system, "fence") != 0 && !is_planned(part, shape))
				fail_msg("%s is not in instance_plans.c", shape->name);
}

static void no_event_is_handed_over_that_nobody_reads(void **state)
{
	for (size_t part = 0; part < ARRAY_SIZE(shapes); part++) {
		for (const struct instance_event *event = instance_plans[part].events; event->name;
		     event++) {
			const struct event_shape *shape = shapes[part];

			while (shape->name && !shape_is_named(shape, event->system, event->name))
				shape++;
			if (!shape->name)
				fail_msg("%s has no shape", event->name);
		}
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_shape_of_a_live_kernel_is_planned),
		cmocka_unit_test(no_event_is_handed_over_that_nobody_reads),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
