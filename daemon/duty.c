#include "duty.h"

#include <math.h>

#include "common/hash.h"

/* How long the cost is remembered. A load that changes faster is sampled evenly. */
#define MEMORY_NS (60.0 * NS_PER_S)
/* A turn's events are still being read for this long. */
#define SETTLE_NS (400 * NS_PER_MS)
/* A storm that is back this soon had not ended. */
#define RELAPSE_NS (10 * NS_PER_S)
#define TURNS_REMEMBERED 100.0
/* With fewer quiet turns than this, a load is steady. */
#define STEADY_QUIET_SHARE 0.1
#define CHANCE 0.0002

void duty_reset(struct duty *duty, uint64_t now_ns, uint64_t cpu_ns)
{
	*duty = (struct duty){ .random = duty->random,
			       .shortest_turn_ns = duty->shortest_turn_ns,
			       .share = 1,
			       .last_ns = now_ns,
			       .last_cpu_ns = cpu_ns };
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
			     duty->cycling ? -(double)duty->shortest_turn_ns : 0);
	/* A debt from long ago must not blind us for ever. */
	duty->debt_ns = fmin(duty->debt_ns, allowance * (DUTY_CREDIT_NS + MEMORY_NS / 2));
	duty->cost_ns = duty->cost_ns * kept + used_ns;
	duty->on_ns = duty->on_ns * kept + (duty->resting ? 0 : elapsed_ns);
	/* The quiet time before a storm says nothing of what the storm costs. */
	if (!duty->cycling && duty->debt_ns == 0)
		duty->cost_ns = duty->on_ns = 0;
	duty->last_ns = now_ns;
	duty->last_cpu_ns = MAX(cpu_ns, duty->last_cpu_ns);
}

/* The share of a CPU that it takes while on, with what its switching and its rests cost. */
static double need(const struct duty *duty)
{
	return duty->cost_ns / fmax(duty->on_ns, 1);
}

/* It aims a little lower while in debt, and a little higher while in credit. */
static double affordable_share(const struct duty *duty, double allowance)
{
	double excess = (duty->debt_ns / allowance - DUTY_CREDIT_NS * 0.75) / MEMORY_NS;

	return allowance * fmin(1 - excess, 1.25) / fmax(need(duty), 1e-9);
}

static void stop_cycling(struct duty *duty, double allowance)
{
	duty->cycling = duty->resting = false;
	duty->share = 1;
	duty->settled_ns = 0;
	duty->cost_ns = duty->on_ns = 0;
	duty->debt_ns = fmin(fmax(duty->debt_ns, 0), allowance * DUTY_CREDIT_NS * 0.75);
	duty->calm_since_ns = duty->last_ns;
}

/* It grows slowly, or the turn after some quiet ones would weigh more than the others. */
static double next_turn_ns(const struct duty *duty, double share)
{
	double turn_ns = share * DUTY_CYCLE_NS;

	if (duty->turn_ns)
		turn_ns = fmin(turn_ns, (double)duty->turn_ns * 1.03);
	return fmax(turn_ns, (double)duty->shortest_turn_ns);
}

static void begin_rest(struct duty *duty, double allowance)
{
	double share = affordable_share(duty, allowance);
	double turn_ns = next_turn_ns(duty, share);
	double rest_ns = fmin(turn_ns * (1 / share - 1), DUTY_LONGEST_REST_NS);

	if (share >= 1) {
		stop_cycling(duty, allowance);
		return;
	}
	duty->resting = true;
	duty->next_turn_ns = (uint64_t)turn_ns;
	duty->share = turn_ns / (turn_ns + rest_ns);
	duty->switch_ns = duty->last_ns + (uint64_t)(rest_ns * (0.1 + 1.8 * draw(duty)));
	duty->settled_ns = duty->turn_ns ? MIN(duty->last_ns + SETTLE_NS, duty->switch_ns) : 0;
}

static void begin_turn(struct duty *duty)
{
	duty->resting = false;
	duty->turn_ns = duty->next_turn_ns;
	duty->turn_cpu_ns = duty->last_cpu_ns;
	duty->switch_ns = duty->last_ns + duty->turn_ns;
}

static void count_busy_turn(struct duty *duty)
{
	double kept = exp(-(duty->streak + 1.0) / TURNS_REMEMBERED);

	duty->quiet_turns = duty->quiet_turns * kept + duty->streak;
	duty->turns = duty->turns * kept + duty->streak + 1;
	duty->streak = 0;
}

static void start_cycling(struct duty *duty, double allowance)
{
	if (!duty->calm_since_ns || duty->last_ns - duty->calm_since_ns > RELAPSE_NS) {
		duty->quiet_turns = duty->turns = 0;
		duty->streak = 0;
	}
	count_busy_turn(duty);
	/* The sums of a few short turns would be outweighed by the stretch before them. */
	if (duty->on_ns > NS_PER_S) {
		duty->cost_ns *= NS_PER_S / duty->on_ns;
		duty->on_ns = NS_PER_S;
	}
	duty->cycling = true;
	duty->turn_ns = 0;
	begin_rest(duty, allowance);
}

static void judge_turn(struct duty *duty, double allowance)
{
	double cost = (double)(duty->last_cpu_ns - duty->turn_cpu_ns) / (double)duty->turn_ns;
	double quiet_share = duty->quiet_turns / duty->turns;

	duty->settled_ns = 0;
	if (cost >= fmax(need(duty) / 4, fmin(allowance, need(duty) * 0.6))) {
		count_busy_turn(duty);
		return;
	}
	duty->streak++;
	if (quiet_share < STEADY_QUIET_SHARE || pow(quiet_share, duty->streak) < CHANCE)
		stop_cycling(duty, allowance);
}

uint64_t duty_update(struct duty *duty, uint64_t now_ns, uint64_t cpu_ns, double allowance)
{
	account(duty, now_ns, cpu_ns, allowance);
	if (duty->settled_ns && now_ns >= duty->settled_ns)
		judge_turn(duty, allowance);
	if (!duty->cycling && duty->debt_ns > allowance * DUTY_CREDIT_NS)
		start_cycling(duty, allowance);
	else if (duty->cycling && now_ns >= duty->switch_ns && duty->resting)
		begin_turn(duty);
	else if (duty->cycling && now_ns >= duty->switch_ns)
		begin_rest(duty, allowance);
	return duty->cycling ? duty->settled_ns ?: duty->switch_ns : NEVER;
}
