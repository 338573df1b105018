#include "supervisor.h"

#include <signal.h>
#include <string.h>

#include <event2/event.h>

#include "common/clock.h"
#include "common/hash.h"
#include "core/log.h"
#include "core/memory.h"
#include "core/worker.h"
#include "uevents.h"

/* A try may start the opener, so what keeps failing is tried less and less. */
#define FIRST_RETRY_NS (5 * NS_PER_S)
#define LAST_RETRY_NS (600 * NS_PER_S)

struct supervisor {
	struct hub *hub;
	void (*ticked)(void *owner);
	void *owner;
	struct event *timer;
	struct event *announce;
	struct uevents *uevents;
	uint64_t due_ns;
	struct retry {
		uint64_t due_ns;
		uint64_t pause_ns;
	} retries[HUB_COLLECTOR_LIMIT];
	/* A hash of each collector's status as it was last logged. */
	uint64_t logged[HUB_COLLECTOR_LIMIT];
};

static const struct status *status_of(const struct supervisor *supervisor, size_t index)
{
	const struct collector *collector = &supervisor->hub->collectors[index];

	return collector->ops->status(collector->self);
}

static void schedule(struct supervisor *supervisor, uint64_t due_ns)
{
	uint64_t now_ns = clock_now_ns();
	uint64_t delay_us;

	if (due_ns >= supervisor->due_ns)
		return;
	supervisor->due_ns = due_ns;
	delay_us = howmany(due_ns - MIN(due_ns, now_ns), NS_PER_US);
	evtimer_add(supervisor->timer, (&(struct timeval){ (time_t)(delay_us / 1000000),
							   (long)(delay_us % 1000000) }));
}

static void wake_one(void *owner, const char *name, uint64_t delay_ns)
{
	struct supervisor *supervisor = owner;
	struct collector *collector = name ? hub_find_collector(supervisor->hub, name) : NULL;
	uint64_t due_ns = clock_now_ns() + delay_ns;

	if (delay_ns == NEVER)
		return;
	if (collector)
		collector->due_ns = MIN(collector->due_ns, due_ns);
	schedule(supervisor, due_ns);
}

static void wake(void *owner, uint64_t delay_ns)
{
	const struct hub *hub = ((struct supervisor *)owner)->hub;

	for (size_t i = 0; i < hub->collector_count; i++)
		wake_one(owner, hub->collectors[i].ops->name, delay_ns);
}

static void log_status(const char *name, const struct status *status)
{
	char collector[64], state[64];
	const char *const fields[] = { collector, state, NULL };
	bool trouble = status->state == STATE_UNAVAILABLE || status->state == STATE_DEGRADED;

	snprintf(collector, sizeof(collector), "HYPTRACED_COLLECTOR=%s", name);
	snprintf(state, sizeof(state), "HYPTRACED_STATE=%s", status->state_name);
	log_fields(trouble ? LOG_WARNING : LOG_INFO, fields, "%s is %s: %s%s%s", name,
		   status->state_name, status->reason[0] ? status->reason : status->provider,
		   status->remedy[0] ? ". Remedy: " : "", status->remedy);
}

static void log_change(struct supervisor *supervisor, size_t index, const struct status *status)
{
	uint64_t hash =
		hash_mix(hash_bytes(status->remedy, strlen(status->remedy)), status->state + 1);

	if (hash != supervisor->logged[index])
		log_status(supervisor->hub->collectors[index].ops->name, status);
	supervisor->logged[index] = hash;
}

/* The one policy for trying again what should work. Returns when that is next due. */
static uint64_t retry(struct retry *retry, struct collector *collector, const struct status *status,
		      uint64_t now_ns)
{
	if (status->state != STATE_UNAVAILABLE && !status->unfinished) {
		*retry = (struct retry){ 0 };
		return NEVER;
	}
	if (!retry->due_ns) {
		retry->pause_ns = MIN(MAX(2 * retry->pause_ns, FIRST_RETRY_NS), LAST_RETRY_NS);
		retry->due_ns = now_ns + retry->pause_ns;
	}
	if (now_ns < retry->due_ns)
		return retry->due_ns;
	retry->due_ns = 0;
	collector->ops->start(collector->self, now_ns);
	return collector->due_ns = now_ns;
}

static uint64_t review(struct supervisor *supervisor, uint64_t now_ns)
{
	uint64_t next_ns = NEVER;

	for (size_t i = 0; i < supervisor->hub->collector_count; i++) {
		const struct status *status = status_of(supervisor, i);
		uint64_t due_ns;

		if (status->starting)
			continue;
		log_change(supervisor, i, status);
		due_ns = retry(&supervisor->retries[i], &supervisor->hub->collectors[i], status,
			       now_ns);
		next_ns = MIN(next_ns, due_ns);
	}
	return next_ns;
}

static sigset_t continue_signal(void)
{
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, SIGCONT);
	return set;
}

/* The signal is blocked and asked for, because a handler on the loop could run after the tick. */
static bool was_continued(void)
{
	const sigset_t set = continue_signal();

	return sigtimedwait(&set, NULL, &(struct timespec){ 0 }) == SIGCONT;
}

void supervisor_refresh(struct supervisor *supervisor)
{
	struct hub *hub = supervisor->hub;

	hub->now_ns = clock_now_ns();
	if (was_continued()) {
		hub->environment.continued_ns = hub->now_ns;
		wake(supervisor, 0);
	}
}

static void on_timer(evutil_socket_t fd, short what, void *argument)
{
	struct supervisor *supervisor = argument;
	struct hub *hub = supervisor->hub;

	supervisor->due_ns = NEVER;
	supervisor_refresh(supervisor);
	schedule(supervisor, hub_tick(hub, hub->now_ns));
	schedule(supervisor, review(supervisor, hub->now_ns));
	event_active(supervisor->announce, 0, 0);
}

static void on_announce(evutil_socket_t fd, short what, void *argument)
{
	const struct supervisor *supervisor = argument;

	supervisor->ticked(supervisor->owner);
}

static void on_worked(void *supervisor)
{
	wake(supervisor, 0);
}

static void on_change(void *owner, const struct machine_change *change)
{
	struct supervisor *supervisor = owner;

	for (size_t i = 0; i < supervisor->hub->collector_count; i++) {
		const struct collector *collector = &supervisor->hub->collectors[i];

		if (change->kind == CHANGE_VMS && !collector->ops->explain_vm)
			continue;
		if (collector->ops->changed)
			collector->ops->changed(collector->self, change, clock_now_ns());
	}
	wake(supervisor, 0);
}

void supervisor_start(struct supervisor *supervisor)
{
	const struct hub *hub = supervisor->hub;

	supervisor->uevents = uevents_new(hub->environment.loop, on_change, supervisor);
	for (size_t i = 0; i < hub->collector_count; i++)
		hub->collectors[i].ops->start(hub->collectors[i].self, clock_now_ns());
	wake(supervisor, 0);
}

void supervisor_stop(struct supervisor *supervisor)
{
	const struct hub *hub = supervisor->hub;

	uevents_free(TAKE_PTR(supervisor->uevents));
	for (size_t i = 0; i < hub->collector_count; i++)
		hub->collectors[i].ops->stop(hub->collectors[i].self, clock_now_ns());
}

static const struct collector *owner_of(const struct hub *hub, const struct setting_table *table)
{
	for (size_t i = 0; i < hub->collector_count; i++)
		if (hub->collectors[i].ops->settings == table)
			return &hub->collectors[i];
	return NULL;
}

void supervisor_configure(struct supervisor *supervisor, struct config *current,
			  const struct config *wanted)
{
	for (size_t i = 0; i < current->count; i++) {
		const struct setting_table *table = current->tables[i];
		const struct collector *collector = owner_of(supervisor->hub, table);

		if (memcmp(current->values[i], wanted->values[i], table->size) == 0)
			continue;
		if (collector)
			collector->ops->stop(collector->self, clock_now_ns());
		memcpy(current->values[i], wanted->values[i], table->size);
		if (collector)
			collector->ops->start(collector->self, clock_now_ns());
	}
	for (size_t i = 0; i < supervisor->hub->collector_count; i++)
		supervisor->retries[i] = (struct retry){ .due_ns = 1 };
	wake(supervisor, 0);
}

void supervisor_describe(const struct supervisor *supervisor, char *out, size_t size)
{
	out[0] = '\0';
	for (size_t i = 0; i < supervisor->hub->collector_count; i++)
		snprintf(out + strlen(out), size - strlen(out), "%s%s %s", i ? ", " : "",
			 supervisor->hub->collectors[i].ops->name,
			 status_of(supervisor, i)->state_name);
}

struct supervisor *supervisor_new(struct hub *hub, void (*ticked)(void *owner), void *owner)
{
	struct supervisor *supervisor = memory_new(1, sizeof(*supervisor));
	struct event_base *loop = hub->environment.loop;
	const sigset_t blocked = continue_signal();

	pthread_sigmask(SIG_BLOCK, &blocked, NULL);
	*supervisor = (struct supervisor){
		.hub = hub,
		.ticked = ticked,
		.owner = owner,
		.timer = memory_must(evtimer_new(loop, on_timer, supervisor)),
		.announce = memory_must(evtimer_new(loop, on_announce, supervisor)),
		.due_ns = NEVER,
	};
	hub->environment.worker = worker_new(loop, on_worked, supervisor);
	hub->environment.wake = wake;
	hub->environment.wake_one = wake_one;
	hub->environment.owner = supervisor;
	return supervisor;
}

void supervisor_free(struct supervisor *supervisor)
{
	if (!supervisor)
		return;
	worker_free(supervisor->hub->environment.worker);
	event_free(supervisor->timer);
	event_free(supervisor->announce);
	free(supervisor);
}
