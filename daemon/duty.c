#include "duty.h"

#include <math.h>

#include "common/hash.h"

/* How long the cost is remembered. A load that changes faster is sampled evenly. */
#define MEMORY_NS (30.0 * NS_PER_S)

void duty_reset(struct duty *duty, uint64_t now_ns, uint64_t cpu_ns)
{
	*duty = (struct duty){
		.random = duty->random, .share = 1, .last_ns = now_ns, .last_cpu_ns = cpu_ns
	};
}

static double draw(struct duty *duty)
{
	duty->random += 0x9e3779b97f4a7c15ULL;
	return (double)(hash_mix(hash_mix(0, duty->random), 1) >> 11) * 0x1p-53;
}

static void account(struct duty *duty, uint64_t now_ns, uint64_t cpu_ns, double allowance)
{
	double elapsed_ns = (double)(now_ns - duty->last_ns);
	double used_ns = (double)(cpu_ns - MIN(cpu_ns, duty->last_cpu_ns));
	double kept = exp(-elapsed_ns / MEMORY_NS);

	/* A long rest may save up for its turn, which can cost more than the whole credit. */
	duty->debt_ns = fmax(duty->debt_ns + used_ns - allowance * elapsed_ns,
			     duty->cycling && duty->share < 0.05 ? -(double)DUTY_TURN_NS : 0);
	/* A debt from long ago must not blind us for ever. */
	duty->debt_ns = fmin(duty->debt_ns, allowance * (DUTY_CREDIT_NS + 4 * MEMORY_NS));
	duty->cost_ns = duty->cost_ns * kept + used_ns;
	duty->on_ns = duty->on_ns * kept + (duty->resting ? 0 : elapsed_ns);
	/* The quiet time before a storm says nothing of what the storm costs. */
	if (!duty->cycling && duty->debt_ns == 0)
		duty->cost_ns = duty->on_ns = 0;
	duty->last_ns = now_ns;
	duty->last_cpu_ns = MAX(cpu_ns, duty->last_cpu_ns);
}

/* It aims a little lower while in debt, and a little higher while in credit. */
static double mean_rest_ns(const struct duty *duty, double allowance)
{
	double excess = (duty->debt_ns / allowance - DUTY_CREDIT_NS / 2.0) / (2 * MEMORY_NS);
	double overuse = duty->cost_ns / fmax(duty->on_ns, 1) / allowance * (1 + excess);

	return fmin((overuse - 1) * DUTY_TURN_NS, DUTY_LONGEST_REST_NS);
}

static void end_turn(struct duty *duty, uint64_t now_ns, double allowance)
{
	double rest_ns = mean_rest_ns(duty, allowance);

	/* The sums of a few short turns would be outweighed by the stretch before them. */
	if (!duty->cycling && duty->on_ns > 5 * DUTY_TURN_NS) {
		duty->cost_ns *= 5 * DUTY_TURN_NS / duty->on_ns;
		duty->on_ns = 5 * DUTY_TURN_NS;
	}
	duty->resting = rest_ns > 0;
	duty->cycling = duty->resting || duty->debt_ns > allowance * DUTY_CREDIT_NS / 2;
	duty->share = DUTY_TURN_NS / (DUTY_TURN_NS + fmax(rest_ns, 0));
	duty->switch_ns =
		now_ns +
		(duty->resting ? (uint64_t)(rest_ns * (0.25 + 1.5 * draw(duty))) : DUTY_TURN_NS);
}

uint64_t duty_update(struct duty *duty, uint64_t now_ns, uint64_t cpu_ns, double allowance)
{
	account(duty, now_ns, cpu_ns, allowance);
	if (duty->cycling ? now_ns < duty->switch_ns : duty->debt_ns <= allowance * DUTY_CREDIT_NS)
		return duty->cycling ? duty->switch_ns : NEVER;

	if (duty->resting) {
		duty->resting = false;
		duty->switch_ns = now_ns + DUTY_TURN_NS;
	} else {
		end_turn(duty, now_ns, allowance);
	}
	return duty->cycling ? duty->switch_ns : NEVER;
}
