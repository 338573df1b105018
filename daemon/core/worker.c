#include "core/worker.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/eventfd.h>

#include <event2/event.h>

#include "common/clock.h"
#include "core/memory.h"

TAILQ_HEAD(work_list, work);

struct worker {
	void (*finished)(void *owner);
	void *owner;
	struct event *worked;
	_Atomic uint64_t cpu_ns;
	_Atomic uint64_t serving_cpu_ns;
	pthread_t thread;
	bool started;

	pthread_mutex_t lock;
	pthread_cond_t changed;
	struct work_list waiting;
	struct work_list ready;
	bool ending;
};

static void run(struct worker *worker, struct work *work)
{
	uint64_t before_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
	uint64_t used_ns;

	work->work(work->owner);
	used_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - before_ns;
	worker->cpu_ns += used_ns;
	if (work->serving)
		worker->serving_cpu_ns += used_ns;

	pthread_mutex_lock(&worker->lock);
	TAILQ_INSERT_TAIL(&worker->ready, work, link);
	pthread_cond_broadcast(&worker->changed);
	pthread_mutex_unlock(&worker->lock);
	eventfd_write(event_get_fd(worker->worked), 1);
}

static struct work *take(struct worker *worker, struct work_list *list, bool wait)
{
	struct work *work;

	pthread_mutex_lock(&worker->lock);
	while (!(work = TAILQ_FIRST(list)) && wait && !worker->ending)
		pthread_cond_wait(&worker->changed, &worker->lock);
	if (work)
		TAILQ_REMOVE(list, work, link);
	pthread_mutex_unlock(&worker->lock);
	return work;
}

static void *serve(void *self)
{
	struct worker *worker = self;
	struct work *work;

	while ((work = take(worker, &worker->waiting, true)))
		run(worker, work);
	return NULL;
}

static void conclude(struct work *work)
{
	work->pending = false;
	work->done(work->owner);
}

static void on_worked(evutil_socket_t fd, short what, void *self)
{
	struct worker *worker = self;
	struct work *work;

	eventfd_read(fd, &(eventfd_t){ 0 });
	while ((work = take(worker, &worker->ready, false)))
		conclude(work);
	if (worker->finished)
		worker->finished(worker->owner);
}

struct worker *worker_new(struct event_base *loop, void (*finished)(void *owner), void *owner)
{
	struct worker *worker = memory_new(1, sizeof(*worker));
	int fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);

	worker->finished = finished;
	worker->owner = owner;
	worker->worked = memory_must(
		fd < 0 ? NULL : event_new(loop, fd, EV_READ | EV_PERSIST, on_worked, worker));
	event_add(worker->worked, NULL);
	pthread_mutex_init(&worker->lock, NULL);
	pthread_cond_init(&worker->changed, NULL);
	TAILQ_INIT(&worker->waiting);
	TAILQ_INIT(&worker->ready);
	return worker;
}

static void do_nothing(void *owner)
{
}

void worker_free(struct worker *worker)
{
	struct work last = { do_nothing, do_nothing };
	int fd;

	if (!worker)
		return;
	worker_give(worker, &last);
	worker_finish(worker, &last);
	pthread_mutex_lock(&worker->lock);
	worker->ending = true;
	pthread_cond_broadcast(&worker->changed);
	pthread_mutex_unlock(&worker->lock);
	if (worker->started)
		pthread_join(worker->thread, NULL);
	fd = event_get_fd(worker->worked);
	event_free(worker->worked);
	close(fd);
	free(worker);
}

/* Signals are the loop's. */
static bool start(struct worker *worker)
{
	sigset_t all, before;

	sigfillset(&all);
	pthread_sigmask(SIG_BLOCK, &all, &before);
	worker->started = pthread_create(&worker->thread, NULL, serve, worker) == 0;
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	return worker->started;
}

void worker_give(struct worker *worker, struct work *work)
{
	work->pending = true;
	if (!worker) {
		work->work(work->owner);
		conclude(work);
	} else if (worker->started || start(worker)) {
		pthread_mutex_lock(&worker->lock);
		TAILQ_INSERT_TAIL(&worker->waiting, work, link);
		pthread_cond_broadcast(&worker->changed);
		pthread_mutex_unlock(&worker->lock);
	} else {
		/* At the limit on tasks, a late loop is better than lost work. */
		run(worker, work);
	}
}

void worker_finish(struct worker *worker, struct work *work)
{
	while (work->pending)
		conclude(take(worker, &worker->ready, true));
}

uint64_t worker_cpu_ns(const struct worker *worker)
{
	return worker ? worker->cpu_ns : 0;
}

uint64_t worker_serving_cpu_ns(const struct worker *worker)
{
	return worker ? worker->serving_cpu_ns : 0;
}
