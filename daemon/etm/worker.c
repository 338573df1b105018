#include "etm/worker.h"

#include <errno.h>
#include <event2/event.h>
#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <sys/mman.h>

#include "core/memory.h"

#define EXIT_PATIENCE_S 1

enum news { NEWS_OPENED, NEWS_WINDOW, NEWS_ENDED };

struct worker {
	struct worker_listener listener;
	struct etm_capture capture;
	struct recording_reader reader;
	bool burst;
	bool decoded;

	pthread_t thread;
	bool running;
	atomic_bool abandoned;
	int bell;
	struct event *ringing;
	sem_t heard;
	_Atomic enum news news;
	const struct etm_window *window;
};

static bool tell(struct worker *worker, enum news news)
{
	if (worker->abandoned)
		return false;
	worker->news = news;
	eventfd_write(worker->bell, 1);
	while (news != NEWS_ENDED && sem_wait(&worker->heard) < 0)
		continue;
	return !worker->abandoned;
}

static void tell_opened(void *owner)
{
	tell(owner, NEWS_OPENED);
}

static bool tell_window(void *owner, const struct etm_window *window)
{
	struct worker *worker = owner;

	worker->window = window;
	return tell(worker, NEWS_WINDOW);
}

static void *work(void *argument)
{
	struct worker *worker = argument;
	struct etm_capture *capture = &worker->capture;
	int result;

	capture->files = code_files_new();
	result = etm_capture_run(capture);
	capture->stop = true;
	if (!result && worker->burst && !worker->abandoned) {
		fcntl(capture->fd, F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_GROW | F_SEAL_SHRINK);
		worker->reader.decoder.finder =
			(struct code_finder){ code_files_open, capture->files };
		recording_read(&worker->reader, capture->fd);
		worker->decoded = true;
	}
	code_files_free(TAKE_PTR(capture->files));
	tell(worker, NEWS_ENDED);
	return NULL;
}

static void hear(evutil_socket_t bell, short what, void *argument)
{
	struct worker *worker = argument;
	const struct worker_listener *listener = &worker->listener;

	if (eventfd_read(bell, &(eventfd_t){ 0 }) < 0)
		return;
	if (worker->news == NEWS_ENDED) {
		listener->ended(listener->owner, &worker->capture,
				worker->decoded ? &worker->reader : NULL);
		return;
	}
	if (worker->news == NEWS_OPENED)
		listener->opened(listener->owner, &worker->capture);
	else
		listener->window(listener->owner, worker->window);
	sem_post(&worker->heard);
}

/* Signals are the loop's to take. */
static int launch(struct worker *worker, struct event_base *loop)
{
	sigset_t all, before;
	int error;

	worker->bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (worker->bell < 0 || worker->capture.fd < 0)
		return errno;
	worker->ringing =
		memory_must(event_new(loop, worker->bell, EV_READ | EV_PERSIST, hear, worker));
	if (event_add(worker->ringing, NULL) < 0)
		return ENOMEM;
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	error = pthread_create(&worker->thread, NULL, work, worker);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	worker->running = !error;
	return error;
}

struct worker *worker_start(struct event_base *loop, const struct etm_settings *settings,
			    int record_fd, const struct worker_listener *listener)
{
	struct worker *worker = memory_new(1, sizeof(*worker));
	bool burst = record_fd < 0;
	int fd = burst ? memfd_create("etm", MFD_CLOEXEC | MFD_ALLOW_SEALING) :
			 fcntl(record_fd, F_DUPFD_CLOEXEC, 0);
	int error;

	worker->listener = *listener;
	sem_init(&worker->heard, 0, 0);
	worker->burst = burst;
	worker->capture = (struct etm_capture){ .settings = *settings,
						.fd = fd,
						.polite = burst,
						.opened = tell_opened,
						.owner = worker };
	worker->reader = (struct recording_reader){
		{ true, settings->deadline_ns, settings->pid, settings->quick }, tell_window, worker
	};
	error = launch(worker, loop);
	if (!error)
		return worker;
	worker_free(worker);
	errno = error;
	return NULL;
}

bool worker_interrupt(struct worker *worker)
{
	return !atomic_exchange(&worker->capture.stop, true);
}

static bool join(struct worker *worker)
{
	struct timespec deadline;

	if (worker->news == NEWS_ENDED)
		return pthread_join(worker->thread, NULL) == 0;
	clock_gettime(CLOCK_REALTIME, &deadline);
	deadline.tv_sec += EXIT_PATIENCE_S;
	return pthread_timedjoin_np(worker->thread, NULL, &deadline) == 0;
}

void worker_free(struct worker *worker)
{
	if (!worker)
		return;
	worker->abandoned = true;
	worker->capture.stop = true;
	sem_post(&worker->heard);
	if (worker->ringing)
		event_free(worker->ringing);
	/* A thread that is left behind still uses the rest. */
	if (worker->running && !join(worker))
		return;
	cleanup_close(&worker->bell);
	cleanup_close(&worker->capture.fd);
	sem_destroy(&worker->heard);
	free(worker);
}
