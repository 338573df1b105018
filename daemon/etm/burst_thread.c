#include "etm/burst_thread.h"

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

struct burst_thread {
	struct burst_thread_listener listener;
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

	/* The loop's own. */
	bool holding;
	bool window_waits;
};

static bool tell(struct burst_thread *thread, enum news news)
{
	if (thread->abandoned)
		return false;
	thread->news = news;
	eventfd_write(thread->bell, 1);
	while (news != NEWS_ENDED && sem_wait(&thread->heard) < 0)
		continue;
	return !thread->abandoned;
}

static void tell_opened(void *owner)
{
	tell(owner, NEWS_OPENED);
}

static bool tell_window(void *owner, const struct etm_window *window)
{
	struct burst_thread *thread = owner;

	thread->window = window;
	return tell(thread, NEWS_WINDOW);
}

static void *work(void *argument)
{
	struct burst_thread *thread = argument;
	struct etm_capture *capture = &thread->capture;
	int result;

	capture->files = code_files_new();
	result = etm_capture_run(capture);
	capture->stop = true;
	if (!result && thread->burst && !thread->abandoned) {
		fcntl(capture->fd, F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_GROW | F_SEAL_SHRINK);
		thread->reader.decoder.finder =
			(struct code_finder){ code_files_open, capture->files, "" };
		recording_read(&thread->reader, capture->fd);
		thread->decoded = true;
	}
	code_files_free(TAKE_PTR(capture->files));
	tell(thread, NEWS_ENDED);
	return NULL;
}

static void hear(evutil_socket_t bell, short what, void *argument)
{
	struct burst_thread *thread = argument;
	const struct burst_thread_listener *listener = &thread->listener;

	if (eventfd_read(bell, &(eventfd_t){ 0 }) < 0)
		return;
	if (thread->news == NEWS_ENDED) {
		listener->ended(listener->owner, &thread->capture,
				thread->decoded ? &thread->reader : NULL);
		return;
	}
	thread->window_waits = thread->news == NEWS_WINDOW && thread->holding;
	if (thread->window_waits)
		return;
	if (thread->news == NEWS_OPENED)
		listener->opened(listener->owner, &thread->capture);
	else
		listener->window(listener->owner, thread->window);
	sem_post(&thread->heard);
}

/* Signals are the loop's to take. */
static int launch(struct burst_thread *thread, struct event_base *loop)
{
	sigset_t all, before;
	int error;

	thread->bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (thread->bell < 0 || thread->capture.fd < 0)
		return errno;
	thread->ringing =
		memory_must(event_new(loop, thread->bell, EV_READ | EV_PERSIST, hear, thread));
	if (event_add(thread->ringing, NULL) < 0)
		return ENOMEM;
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	error = pthread_create(&thread->thread, NULL, work, thread);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	thread->running = !error;
	return error;
}

struct burst_thread *burst_thread_start(struct event_base *loop,
					const struct etm_settings *settings, int record_fd,
					int client_fd, const struct burst_thread_listener *listener)
{
	struct burst_thread *thread = memory_new(1, sizeof(*thread));
	bool burst = record_fd < 0;
	int fd = burst ? memfd_create("etm", MFD_CLOEXEC | MFD_ALLOW_SEALING) :
			 fcntl(record_fd, F_DUPFD_CLOEXEC, 0);
	int error;

	thread->listener = *listener;
	sem_init(&thread->heard, 0, 0);
	thread->burst = burst;
	thread->capture =
		(struct etm_capture){ .settings = *settings,
				      .fd = fd,
				      .client_fd =
					      burst ? -1 : fcntl(client_fd, F_DUPFD_CLOEXEC, 0),
				      .polite = burst,
				      .opened = tell_opened,
				      .owner = thread };
	thread->reader = (struct recording_reader){
		{ true, settings->deadline_ns, settings->pid, settings->quick }, tell_window, thread
	};
	error = launch(thread, loop);
	if (!error)
		return thread;
	burst_thread_free(thread);
	errno = error;
	return NULL;
}

bool burst_thread_interrupt(struct burst_thread *thread)
{
	return !atomic_exchange(&thread->capture.stop, true);
}

void burst_thread_hold(struct burst_thread *thread, bool holding)
{
	thread->holding = holding;
	if (!holding && thread->window_waits)
		eventfd_write(thread->bell, 1);
}

static bool join(struct burst_thread *thread)
{
	struct timespec deadline;

	if (thread->news == NEWS_ENDED)
		return pthread_join(thread->thread, NULL) == 0;
	clock_gettime(CLOCK_REALTIME, &deadline);
	deadline.tv_sec += EXIT_PATIENCE_S;
	return pthread_timedjoin_np(thread->thread, NULL, &deadline) == 0;
}

void burst_thread_free(struct burst_thread *thread)
{
	if (!thread)
		return;
	thread->abandoned = true;
	thread->capture.stop = true;
	sem_post(&thread->heard);
	if (thread->ringing)
		event_free(thread->ringing);
	/* A thread that is left behind still uses the rest. */
	if (thread->running && !join(thread))
		return;
	cleanup_close(&thread->bell);
	cleanup_close(&thread->capture.fd);
	cleanup_close(&thread->capture.client_fd);
	sem_destroy(&thread->heard);
	free(thread);
}
