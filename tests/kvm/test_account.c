/* The state machine that BPF runs, sampled by the model as the daemon samples it. */
#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include "core/memory.h"
#include "kvm/report.h"

#include <cmocka.h>

#define START_NS (100 * NS_PER_S)
#define US NS_PER_US
#define MS NS_PER_MS
#define ALL_SIGHT (SEES_SWITCHES | SEES_WAKEUPS | SEES_HALTS | SEES_RETURNS | SEES_ENTRIES)

struct rig {
	struct kvm_model *model;
	struct kvm_report *report;
	struct kvm_vcpu *vcpu;
	struct vcpu_account account;
	struct watch watch;
	struct ended ended;
	struct stall stall;
	struct moment moment;
	uint64_t now_ns;
};

static unsigned int reason_of(void *source, uint64_t code)
{
	char name[24];

	snprintf(name, sizeof(name), "r%u", (unsigned int)code);
	return kvm_model_reason(source, name);
}

static int set_up(void **state)
{
	struct rig *rig = *state = memory_new(1, sizeof(*rig));

	rig->model = kvm_model_new(4);
	rig->model->sight = ALL_SIGHT;
	rig->model->reason_of = reason_of;
	rig->model->source = rig->model;
	rig->report = kvm_report_new();
	rig->now_ns = START_NS;
	rig->vcpu = kvm_model_begin(rig->model, 7, 6, START_NS);
	return 0;
}

static int tear_down(void **state)
{
	struct rig *rig = *state;

	kvm_report_free(rig->report);
	kvm_model_free(rig->model);
	free(rig);
	return 0;
}

static const struct moment *after(struct rig *rig, uint64_t delay_ns)
{
	rig->now_ns += delay_ns;
	rig->moment = thread_moment(&rig->watch.clock, rig->now_ns);
	return &rig->moment;
}

static void enter(struct rig *rig, uint64_t delay_ns)
{
	account_entry(&rig->account, after(rig, delay_ns), &rig->stall);
}

static void leave(struct rig *rig, uint64_t delay_ns, uint64_t code, bool halts)
{
	account_exit(&rig->account, after(rig, delay_ns), code, halts);
}

static void move(struct rig *rig, uint64_t delay_ns, enum thread_state state)
{
	rig->ended = (struct ended){ 0 };
	thread_move(&rig->watch, after(rig, delay_ns)->ns, state, 0, NULL, 0, &rig->ended);
}

static struct kvm_lists fill(struct rig *rig)
{
	const struct report_request request = { rig->now_ns };

	return kvm_report_fill(rig->report, rig->model, &(struct kvm_choice){ &request, true });
}

static const struct vcpu_figures *look(struct rig *rig, uint64_t delay_ns)
{
	kvm_model_sample(rig->model, rig->vcpu, &rig->account, &rig->watch,
			 after(rig, delay_ns)->ns);
	return fill(rig).vcpus;
}

static const struct exit_window *exit_total(const struct vcpu_figures *vcpu, size_t index)
{
	assert_true(index < vcpu->exits.count);
	return &((const struct exit_figures *)vcpu->exits.items)[index].windows[WINDOW_TOTAL];
}

static void an_exit_to_the_vmm_is_split_and_leaves_out_the_wait(void **state)
{
	const uint64_t expected[SUM_TIMES] = {
		[SUM_GUEST] = 50 * US, [SUM_KERNEL] = 5 * US, [SUM_VMM] = 30 * US, [SUM_WAIT] = MS
	};
	struct rig *rig = *state;
	const struct vcpu_figures *vcpu;

	enter(rig, 0);
	leave(rig, 50 * US, 1, false);
	account_return(&rig->account, after(rig, 2 * US), false);
	move(rig, 10 * US, THREAD_WAITING);
	move(rig, MS, THREAD_RUNNING);
	assert_int_equal(rig->ended.wait_ns, MS);
	account_run(&rig->account, after(rig, 20 * US));
	enter(rig, 3 * US);

	vcpu = look(rig, 0);
	assert_memory_equal(vcpu->windows[WINDOW_TOTAL].times, expected, sizeof(expected));
	assert_int_equal(vcpu->windows[WINDOW_TOTAL].max_wait_ns, MS);
	assert_int_equal(exit_total(vcpu, 0)->time_ns, 35 * US);
	assert_int_equal(rig->stall.length_ns, 35 * US);
}

static void a_halt_is_no_overhead_and_polling_is_apart(void **state)
{
	const uint64_t expected[SUM_TIMES] = { [SUM_KERNEL] = 7 * US,
					       [SUM_POLL] = 200 * US,
					       [SUM_HALTED] = 5 * MS,
					       [SUM_WAIT] = 40 * US };
	struct rig *rig = *state;
	const struct vcpu_figures *vcpu;

	leave(rig, 0, 1, true);
	move(rig, 204 * US, THREAD_ASLEEP);
	move(rig, 5 * MS, THREAD_WAITING);
	move(rig, 40 * US, THREAD_RUNNING);
	account_halt(&rig->account, after(rig, 0), 5240 * US, UINT64_MAX, true);
	enter(rig, 3 * US);

	vcpu = look(rig, 0);
	assert_memory_equal(vcpu->windows[WINDOW_TOTAL].times, expected, sizeof(expected));
	assert_int_equal(exit_total(vcpu, 0)->time_ns, 7 * US);
}

static void sleep_with_no_halt_is_blocked_and_costs_the_exit(void **state)
{
	struct rig *rig = *state;
	const struct vcpu_figures *vcpu;

	leave(rig, 0, 1, false);
	move(rig, 0, THREAD_ASLEEP);
	move(rig, 8 * MS, THREAD_RUNNING);
	enter(rig, 0);

	vcpu = look(rig, 0);
	assert_int_equal(vcpu->windows[WINDOW_TOTAL].times[SUM_BLOCKED], 8 * MS);
	assert_int_equal(vcpu->windows[WINDOW_TOTAL].times[SUM_HALTED], 0);
	assert_int_equal(exit_total(vcpu, 0)->quantiles.max_ns, 8 * MS);
}

static void a_vcpu_that_still_starves_shows_in_every_window(void **state)
{
	struct rig *rig = *state;
	const struct vcpu_figures *vcpu;

	enter(rig, 0);
	leave(rig, 20 * NS_PER_S, 1, false);
	move(rig, 0, THREAD_WAITING);
	look(rig, 0);

	vcpu = look(rig, 5 * NS_PER_S);
	assert_true(vcpu->windows[WINDOW_1S].wait_share == 1);
	assert_true(vcpu->windows[WINDOW_10S].wait_share == 0.5);
	assert_int_equal(vcpu->windows[WINDOW_10S].wall_ns, 10 * NS_PER_S);
	assert_int_equal(look(rig, 200 * NS_PER_S)->windows[WINDOW_60S].times[SUM_WAIT],
			 60 * NS_PER_S);
}

static void an_entry_after_an_entry_is_counted_and_stays_guest_time(void **state)
{
	struct rig *rig = *state;
	const struct kvm_window *total;

	enter(rig, 0);
	enter(rig, MS);
	leave(rig, MS, 1, false);
	total = &look(rig, 0)->windows[WINDOW_TOTAL];
	assert_int_equal(total->unpaired, 1);
	assert_int_equal(total->times[SUM_GUEST], 2 * MS);
}

static void reasons_past_the_limit_are_counted_as_other(void **state)
{
	struct rig *rig = *state;
	const struct vcpu_figures *vcpu;

	for (uint64_t i = 0; i < 100; i++) {
		leave(rig, US, i % 50 * 64, false);
		enter(rig, US);
	}
	vcpu = look(rig, 0);
	assert_int_equal(vcpu->windows[WINDOW_TOTAL].guest_exits, 100);
	assert_int_equal(exit_total(vcpu, 30)->count, 2);
	assert_int_equal(exit_total(vcpu, 31)->count, 2 * (50 - 31));
	assert_string_equal(((const struct exit_figures *)vcpu->exits.items)[31].reason, "other");
}

static void quantiles_are_within_a_sixteenth(void **state)
{
	for (uint64_t ns = 1; ns < 17 * NS_PER_S; ns += 1 + ns / 37) {
		struct exit_times times = { 0 };

		times.buckets[account_bucket(ns)] = 10;
		assert_in_range(exit_times_quantiles(&times, UINT64_MAX - 1).p50_ns, ns - ns / 16,
				ns + ns / 16);
	}
	assert_int_equal(account_bucket(UINT64_MAX), ACCOUNT_BUCKETS - 1);
}

static uint64_t random_ns(void)
{
	return 1ULL << random() % 29 | random() % 1000;
}

/* Lets a random time pass, and perhaps polls in the middle of it. */
static uint64_t dawdle(struct rig *rig, bool polls)
{
	uint64_t first_ns = random_ns();

	if (polls)
		look(rig, first_ns);
	else
		after(rig, first_ns);
	return random_ns();
}

static void random_round(struct rig *rig, bool polls)
{
	bool halts = random() % 3 == 0;
	uint64_t began_ns;

	leave(rig, dawdle(rig, polls), halts ? 0 : 1 + random() % 5, halts);
	began_ns = rig->now_ns;
	if (random() % 2) {
		move(rig, dawdle(rig, polls), THREAD_ASLEEP);
		move(rig, dawdle(rig, polls), THREAD_WAITING);
		move(rig, dawdle(rig, polls), THREAD_RUNNING);
	}
	if (halts)
		account_halt(&rig->account, after(rig, 0), (rig->now_ns - began_ns) * 9 / 10,
			     UINT64_MAX, true);
	if (random() % 2) {
		account_return(&rig->account, after(rig, dawdle(rig, polls)), false);
		account_run(&rig->account, after(rig, dawdle(rig, polls)));
	}
	enter(rig, dawdle(rig, polls));
}

static void states_add_up_however_often_they_are_read(void **state)
{
	struct kvm_window totals[2];

	for (int polls = 0; polls < 2; polls++) {
		struct rig *rig;

		set_up((void **)&rig);
		srandom(1);
		enter(rig, 0);
		for (int i = 0; i < 2000; i++)
			random_round(rig, polls);
		totals[polls] = look(rig, 0)->windows[WINDOW_TOTAL];
		assert_int_equal(totals[polls].wall_ns, rig->now_ns - START_NS);
		assert_int_equal(totals[polls].guest_exits, 2000);
		tear_down((void **)&rig);
	}
	assert_memory_equal(totals[0].times, totals[1].times, sizeof(totals[0].times));
}

static void a_half_written_account_waits_for_the_next_sample(void **state)
{
	struct rig *rig = *state;

	enter(rig, 0);
	rig->account.clock.sequence++;
	assert_int_equal(look(rig, MS)->windows[WINDOW_TOTAL].wall_ns, 0);
	rig->account.clock.sequence++;
	assert_int_equal(look(rig, MS)->windows[WINDOW_TOTAL].wall_ns, 2 * MS);
}

static void figures_carry_on_when_the_source_starts_again(void **state)
{
	struct rig *rig = *state;

	for (uint64_t code = 1; code <= 2; code++) {
		leave(rig, 0, code, false);
		enter(rig, US);
		leave(rig, 0, 1, false);
		look(rig, 0);
		kvm_model_end(rig->model, rig->vcpu);
		memset(&rig->account, 0, sizeof(rig->account));
		assert_ptr_equal(kvm_model_begin(rig->model, 7, 6, rig->now_ns), rig->vcpu);
	}
	assert_int_equal(exit_total(look(rig, 0), 0)->count, 3);
	assert_int_equal(exit_total(look(rig, 0), 1)->count, 1);
}

static void ended_vms_are_forgotten_but_stay_in_the_sums(void **state)
{
	struct rig *rig = *state;
	struct kvm_lists lists;

	for (uint32_t tid = 100; tid < 3100; tid++) {
		rig->vcpu = kvm_model_begin(rig->model, tid, tid, rig->now_ns);
		memset(&rig->account.clock, 0, sizeof(rig->account.clock));
		rig->account.rows[0].count = 0;
		leave(rig, MS, 1, false);
		kvm_model_sample(rig->model, rig->vcpu, &rig->account, &rig->watch, rig->now_ns);
		kvm_model_end(rig->model, rig->vcpu);
	}
	lists = fill(rig);
	assert_int_equal(lists.vcpu_count, 1 + 4);
	assert_int_equal(lists.vcpus[1].tid, 3096);
	assert_int_equal(lists.forgotten_vcpus, 2996);
	assert_int_equal(lists.machine->windows[WINDOW_TOTAL].guest_exits, 3000);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(an_exit_to_the_vmm_is_split_and_leaves_out_the_wait),
		TEST(a_halt_is_no_overhead_and_polling_is_apart),
		TEST(sleep_with_no_halt_is_blocked_and_costs_the_exit),
		TEST(a_vcpu_that_still_starves_shows_in_every_window),
		TEST(an_entry_after_an_entry_is_counted_and_stays_guest_time),
		TEST(reasons_past_the_limit_are_counted_as_other),
		TEST(quantiles_are_within_a_sixteenth),
		TEST(states_add_up_however_often_they_are_read),
		TEST(a_half_written_account_waits_for_the_next_sample),
		TEST(figures_carry_on_when_the_source_starts_again),
		TEST(ended_vms_are_forgotten_but_stay_in_the_sums),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
