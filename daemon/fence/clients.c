/* clients.c: learns from the scheduler who hands the compositor frames, and when. */
#include <string.h>

#include "common/text.h"
#include "fence/state.h"

#define SLEEP_LIMIT 128
/* One that has been silent for longer is left alone until it wakes the compositor again. */
#define DORMANT_NS (2 * NS_PER_S)

/* The compositor's main thread from one commit to the next. */
struct listening {
	struct actor compositor;
	struct interval when;
	uint64_t known_ns;
	size_t count;
	struct stretch sleeps[SLEEP_LIMIT];
};

struct following {
	const struct listening *listening;
	struct threads *threads;
	struct application *application;
	struct application_thread *thread;
};

void applications_init(struct applications *applications)
{
	applications->table =
		table_new(APPLICATION_LIMIT, sizeof(uint32_t), sizeof(struct application));
}

void applications_release(struct applications *applications)
{
	table_free(applications->table);
}

void applications_lose_track(struct applications *applications)
{
	struct application *application;

	TABLE_FOR_EACH(applications->table, application)
		application->followed = false;
}

static uint64_t ns_within(const struct stretch *stretch, struct interval when)
{
	return elapsed(MAX(stretch->when.from_ns, when.from_ns),
		       MIN(stretch->when.to_ns, when.to_ns));
}

static bool lies_in(uint64_t time_ns, struct interval when)
{
	return when.from_ns < time_ns && time_ns <= when.to_ns;
}

/* After a long rest the last are the ones that matter. */
static void note_sleep(void *owner, const struct stretch *stretch)
{
	struct listening *listening = owner;

	listening->known_ns += ns_within(stretch, listening->when);
	if (stretch->activity == ACTIVITY_ASLEEP)
		listening->sleeps[listening->count++ % SLEEP_LIMIT] = *stretch;
}

static bool was_asleep(const struct listening *listening, uint64_t time_ns)
{
	for (size_t i = 0; i < MIN(listening->count, SLEEP_LIMIT); i++)
		if (lies_in(time_ns, listening->sleeps[i].when))
			return true;
	return false;
}

bool is_kernel_thread(const char *name)
{
	static const char *const starts[] = { "kworker/",   "ksoftirqd/", "irq/",
					      "migration/", "ktimers/",	  "rcu" };

	for (size_t i = 0; i < ARRAY_SIZE(starts); i++)
		if (!strncmp(name, starts[i], strlen(starts[i])))
			return true;
	return false;
}

uint32_t process_id_of(struct threads *threads, const struct other_thread *thread)
{
	return thread->pid ?: threads_get(threads, thread->tid)->pid ?: thread->tid;
}

static struct application_thread *thread_row(struct application *application,
					     const struct other_thread *waker)
{
	struct application_thread *row = application->threads;

	for (size_t i = 0; i < APPLICATION_THREADS; i++) {
		if (application->threads[i].tid == waker->tid)
			return &application->threads[i];
		if (application->threads[i].woke_compositor_ns < row->woke_compositor_ns)
			row = &application->threads[i];
	}
	*row = (struct application_thread){ .tid = waker->tid };
	return row;
}

static void hear(struct fence_model *model, uint32_t pid, const struct stretch *sleep)
{
	bool added;
	struct application *application = table_get(model->applications.table, &pid, &added);
	struct application_thread *thread = thread_row(application, &sleep->other);
	const char *name;

	/* The table may still have its name from before an exec. */
	threads_note(model->threads_known, thread->tid, sleep->other.pid, sleep->other.name);
	name = threads_get(model->threads_known, pid)->name;
	if (added)
		rolling_init(&application->counts, application->rows, sizeof(*application->rows),
			     0);
	TEXT_SET(application->name, name[0] ? name : sleep->other.name);
	TEXT_SET(thread->name, sleep->other.name);
	application->heard_ns = thread->woke_compositor_ns = sleep->when.to_ns;
	if (sleep->when.to_ns > application->next.ns)
		application->next = (struct handover){ sleep->when.to_ns, thread };
	activity_watch(model->activity, thread->tid);
	if (pid != thread->tid)
		activity_watch(model->activity, pid);
}

static void hear_wakers(struct fence_model *model, const struct listening *listening)
{
	for (size_t i = 0; i < MIN(listening->count, SLEEP_LIMIT); i++) {
		const struct stretch *sleep = &listening->sleeps[i];
		uint32_t pid;

		model->applications.sees_wakers |= sleep->other.tid || sleep->by_interrupt;
		if (!sleep->other.tid || sleep->by_interrupt ||
		    !lies_in(sleep->when.to_ns, listening->when) ||
		    is_kernel_thread(sleep->other.name))
			continue;
		pid = process_id_of(model->threads_known, &sleep->other);
		if (pid != listening->compositor.tid)
			hear(model, pid, sleep);
	}
}

/* A start or a stall is long too, and so may be all that is known of its drawing. */
static bool looks_like_drawing(const struct application_thread *thread)
{
	uint64_t quiet_ns = thread->quiet_ns.added ? 0 : thread->shortest_burst_ns * 2;

	for (unsigned int i = 0; i < history_count(&thread->quiet_ns); i++)
		quiet_ns = MAX(quiet_ns, thread->quiet_ns.values[i]);
	return (quiet_ns && thread->burst_cpu_ns >= quiet_ns * 4) ||
	       (thread->drawing_ns.added &&
		thread->burst_cpu_ns * 4 >= history_median(&thread->drawing_ns) * 3);
}

/*
 * Writing to a compositor that is awake wakes nobody. A burst that ended then is taken for a
 * frame if it worked about as long as drawing does, which reading an event does not.
 */
static void end_burst(const struct following *following, uint64_t end_ns)
{
	struct application_thread *thread = following->thread;
	struct application *application = following->application;

	if (thread->woke_compositor_ns >= thread->burst_began_ns &&
	    thread->woke_compositor_ns <= end_ns) {
		history_add(&thread->drawing_ns, thread->burst_cpu_ns);
	} else if (was_asleep(following->listening, end_ns)) {
		history_add(&thread->quiet_ns, thread->burst_cpu_ns);
	} else if (!application->next.ns && looks_like_drawing(thread)) {
		application->next = (struct handover){ end_ns, thread, true };
		application->heard_ns = end_ns;
	}
	if (thread->burst_cpu_ns)
		thread->shortest_burst_ns =
			MIN(thread->shortest_burst_ns ?: NEVER, thread->burst_cpu_ns);
	thread->burst_began_ns = end_ns + 1;
	thread->burst_cpu_ns = 0;
}

static void follow_stretch(void *owner, const struct stretch *stretch)
{
	const struct following *following = owner;
	struct interval when = following->listening->when;
	struct application *application = following->application;
	uint32_t waker;

	following->thread->ns[stretch->activity] += ns_within(stretch, when);
	if (stretch->activity == ACTIVITY_RUNNING)
		following->thread->burst_cpu_ns += ns_within(stretch, when);
	if (stretch->activity != ACTIVITY_ASLEEP)
		return;
	if (lies_in(stretch->when.from_ns, when))
		end_burst(following, stretch->when.from_ns);
	if (application->is_client || !stretch->other.tid || stretch->by_interrupt)
		return;
	/* A toolkit may read the compositor's events in one thread, and draw in another. */
	waker = process_id_of(following->threads, &stretch->other);
	application->is_client =
		waker == following->listening->compositor.tid || waker == application->pid;
}

static void follow(struct fence_model *model, const struct listening *listening,
		   struct application *application)
{
	struct following following = { listening, model->threads_known, application };

	if (elapsed(application->heard_ns, listening->when.from_ns) > DORMANT_NS)
		return;
	for (size_t i = 0; i < APPLICATION_THREADS && application->threads[i].tid; i++) {
		following.thread = &application->threads[i];
		activity_each(model->activity, following.thread->tid, listening->when,
			      follow_stretch, &following);
	}
	if (application->next.inferred)
		activity_watch(model->activity, application->next.thread->tid);
}

void applications_listen(struct fence_model *model, struct actor compositor, uint64_t commit_ns)
{
	struct applications *applications = &model->applications;
	struct application *application;
	struct listening listening;

	if (!model->activity->each || commit_ns <= applications->read_ns)
		return;
	listening.compositor = main_thread_of(compositor);
	listening.when = (struct interval){ applications->read_ns ?: commit_ns - 1, commit_ns };
	listening.known_ns = listening.count = 0;
	applications->read_ns = commit_ns;
	activity_watch(model->activity, listening.compositor.tid);
	if (compositor.tid != listening.compositor.tid)
		activity_watch(model->activity, compositor.tid);
	activity_each(model->activity, listening.compositor.tid, listening.when, note_sleep,
		      &listening);
	if (listening.known_ns < (commit_ns - listening.when.from_ns) / 10 * 9)
		applications_lose_track(applications);
	hear_wakers(model, &listening);
	TABLE_FOR_EACH(applications->table, application)
		follow(model, &listening, application);
}
