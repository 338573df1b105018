#include "hyp/readers.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/eventfd.h>

#include "common/clock.h"
#include "core/memory.h"
#include "hyp/text.h"
#include "kernel/held.h"

/* A call may wait for two drains of this much. It must hold a page of 64 KiB. */
#define POOL_BYTES (128U << 10)
/* A read stops short of a line that would not fit. */
#define LINE_BYTES 128
#define STACK_BYTES (256U << 10)
/* Only a signal ends a read of these pipes. */
#define INTERRUPT SIGUSR1
/* Android's raw read gives nothing if the ring was empty when it looked, and is no longer. */
#define EMPTY_PAUSE_US 10000
#define EMPTY_LIMIT 1000

struct reader {
	struct hyp_readers *readers;
	pthread_t thread;
	uint32_t cpu;
	int fd;
	bool raw;
	char data[];
};

struct hyp_readers {
	int tracing_on;
	size_t read_bytes;
	int doorbell;
	pthread_t switcher;
	struct reader *by_cpu[CPU_LIMIT];
	atomic_bool stopping;
	unsigned int switches_drained;

	pthread_mutex_t lock;
	pthread_cond_t room;
	pthread_cond_t wish;
	/* The threads fill one pool while the loop reads the other. */
	char *filling;
	char *draining;
	size_t filled;
	bool wanted_on;
	unsigned int switches_asked;
};

static size_t message_bytes(const struct hyp_message *message)
{
	return roundup(sizeof(*message) + message->length, sizeof(uint64_t));
}

/* Waits for room, so that the kernel's ring overflows, which it counts, and not ours. */
static void post(struct hyp_readers *readers, struct hyp_message message, const char *data)
{
	size_t size = message_bytes(&message);
	bool ring = false;

	pthread_mutex_lock(&readers->lock);
	while (readers->filled + size > POOL_BYTES && !readers->stopping)
		pthread_cond_wait(&readers->room, &readers->lock);
	if (readers->filled + size <= POOL_BYTES) {
		memcpy(readers->filling + readers->filled, &message, sizeof(message));
		memcpy(readers->filling + readers->filled + sizeof(message), data, message.length);
		ring = !readers->filled || (readers->filled < POOL_BYTES / 2 &&
					    readers->filled + size >= POOL_BYTES / 2);
		readers->filled += size;
	}
	pthread_mutex_unlock(&readers->lock);
	if (ring)
		eventfd_write(readers->doorbell, 1);
}

static void *read_pipe(void *argument)
{
	struct reader *reader = argument;
	struct hyp_readers *readers = reader->readers;
	unsigned int empty = 0;

	while (!readers->stopping) {
		ssize_t count = read(reader->fd, reader->data, readers->read_bytes);
		struct hyp_message message = { .cpu = reader->cpu, .length = MAX(count, 0) };

		if (count < 0 && errno == EINTR)
			continue;
		empty = count ? 0 : empty + 1;
		if (!count && reader->raw && empty < EMPTY_LIMIT) {
			usleep(EMPTY_PAUSE_US);
			continue;
		}
		message.full = message.length + LINE_BYTES > readers->read_bytes;
		if (count <= 0) {
			message.type = HYP_MESSAGE_FAILED;
			message.error = count ? errno : EPIPE;
		}
		post(readers, message, reader->data);
		if (count <= 0)
			break;
	}
	return NULL;
}

/* Android's older kernels refuse to be switched on twice, so it looks first. */
static struct hyp_message switch_tracing(const struct hyp_readers *readers, bool on)
{
	struct hyp_message message = { .type = on ? HYP_MESSAGE_ON : HYP_MESSAGE_OFF };
	bool was_on = held_is_on(readers->tracing_on) > 0;

	message.time.from_ns = clock_now_ns();
	if (was_on != on)
		message.error = -held_switch(readers->tracing_on, on);
	message.time.to_ns = clock_now_ns();
	return message;
}

static void *work_switch(void *argument)
{
	struct hyp_readers *readers = argument;
	unsigned int done = 0;

	for (;;) {
		struct hyp_message message;
		bool on;

		pthread_mutex_lock(&readers->lock);
		while (done == readers->switches_asked && !readers->stopping)
			pthread_cond_wait(&readers->wish, &readers->lock);
		done = readers->switches_asked;
		on = readers->wanted_on;
		pthread_mutex_unlock(&readers->lock);
		if (readers->stopping)
			return NULL;

		message = switch_tracing(readers, on);
		/* No CPU is meant, so the field carries which wish this answers. */
		message.cpu = done;
		post(readers, message, "");
	}
}

static void ignore(int number)
{
}

/* Every other signal is the loop's. */
static int start_thread(pthread_t *thread, void *(*work)(void *), void *argument)
{
	pthread_attr_t attributes;
	sigset_t blocked;
	int error;

	sigfillset(&blocked);
	sigdelset(&blocked, INTERRUPT);
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, STACK_BYTES);
	pthread_attr_setsigmask_np(&attributes, &blocked);
	error = pthread_create(thread, &attributes, work, argument);
	pthread_attr_destroy(&attributes);
	return -error;
}

struct hyp_readers *hyp_readers_new(int tracing_on, size_t read_bytes)
{
	/* Without SA_RESTART. */
	const struct sigaction action = { .sa_handler = ignore };
	struct hyp_readers *readers = memory_reserve(sizeof(*readers));
	int result;

	readers->tracing_on = tracing_on;
	readers->read_bytes = read_bytes;
	readers->filling = memory_reserve(POOL_BYTES + HYP_TEXT_PADDING);
	readers->draining = memory_reserve(POOL_BYTES + HYP_TEXT_PADDING);
	pthread_mutex_init(&readers->lock, NULL);
	pthread_cond_init(&readers->room, NULL);
	pthread_cond_init(&readers->wish, NULL);
	sigaction(INTERRUPT, &action, NULL);

	readers->doorbell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	result = readers->doorbell < 0 ? -errno :
					 start_thread(&readers->switcher, work_switch, readers);
	if (result == 0)
		return readers;
	readers->stopping = true;
	hyp_readers_free(readers);
	errno = -result;
	return NULL;
}

int hyp_readers_add(struct hyp_readers *readers, uint32_t cpu, int fd, bool raw)
{
	struct reader *reader = malloc(sizeof(*reader) + readers->read_bytes);
	int result = -ENOMEM;

	if (reader) {
		*reader = (struct reader){ .readers = readers, .cpu = cpu, .fd = fd, .raw = raw };
		result = start_thread(&reader->thread, read_pipe, reader);
	}
	if (result < 0) {
		close(fd);
		free(reader);
		return result;
	}
	readers->by_cpu[cpu] = reader;
	return 0;
}

/* The signal may come just before the read begins, so it is sent until the thread ends. */
static void end_reader(struct reader *reader)
{
	struct timespec deadline;

	do {
		uint64_t deadline_ns = clock_read_ns(CLOCK_REALTIME) + 5 * NS_PER_MS;

		deadline = (struct timespec){ (time_t)(deadline_ns / NS_PER_S),
					      (long)(deadline_ns % NS_PER_S) };
		pthread_kill(reader->thread, INTERRUPT);
	} while (pthread_timedjoin_np(reader->thread, NULL, &deadline) == ETIMEDOUT);
	close(reader->fd);
	free(reader);
}

void hyp_readers_stop(struct hyp_readers *readers)
{
	if (readers->stopping)
		return;
	pthread_mutex_lock(&readers->lock);
	readers->stopping = true;
	pthread_cond_broadcast(&readers->room);
	pthread_cond_broadcast(&readers->wish);
	pthread_mutex_unlock(&readers->lock);

	pthread_join(readers->switcher, NULL);
	for (size_t cpu = 0; cpu < CPU_LIMIT; cpu++)
		if (readers->by_cpu[cpu])
			end_reader(TAKE_PTR(readers->by_cpu[cpu]));
}

void hyp_readers_free(struct hyp_readers *readers)
{
	if (!readers)
		return;
	hyp_readers_stop(readers);
	cleanup_close(&readers->doorbell);
	memory_release(readers->filling, POOL_BYTES + HYP_TEXT_PADDING);
	memory_release(readers->draining, POOL_BYTES + HYP_TEXT_PADDING);
	memory_release(readers, sizeof(*readers));
}

int hyp_readers_fd(const struct hyp_readers *readers)
{
	return readers->doorbell;
}

bool hyp_readers_acknowledge(struct hyp_readers *readers)
{
	eventfd_t rings;
	bool urgent;

	eventfd_read(readers->doorbell, &rings);
	pthread_mutex_lock(&readers->lock);
	urgent = readers->filled >= POOL_BYTES / 2;
	pthread_mutex_unlock(&readers->lock);
	return urgent || hyp_readers_is_switching(readers);
}

void hyp_readers_switch(struct hyp_readers *readers, bool on)
{
	pthread_mutex_lock(&readers->lock);
	readers->wanted_on = on;
	readers->switches_asked++;
	pthread_cond_signal(&readers->wish);
	pthread_mutex_unlock(&readers->lock);
}

bool hyp_readers_is_switching(const struct hyp_readers *readers)
{
	return readers->switches_drained != readers->switches_asked;
}

void hyp_readers_drain(struct hyp_readers *readers,
		       void (*take)(void *owner, const struct hyp_message *message,
				    const char *data),
		       void *owner)
{
	char *full;
	size_t filled;

	pthread_mutex_lock(&readers->lock);
	full = readers->filling;
	filled = readers->filled;
	readers->filling = readers->draining;
	readers->draining = full;
	readers->filled = 0;
	pthread_cond_broadcast(&readers->room);
	pthread_mutex_unlock(&readers->lock);

	for (size_t at = 0; at < filled;) {
		const struct hyp_message *message = (const void *)(full + at);

		if (message->type == HYP_MESSAGE_ON || message->type == HYP_MESSAGE_OFF)
			readers->switches_drained = message->cpu;
		take(owner, message, (const char *)(message + 1));
		at += message_bytes(message);
	}
}
