#include "hyp/readers.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/eventfd.h>

#include "common/clock.h"
#include "common/file.h"
#include "core/memory.h"
#include "hyp/stamps.h"
#include "hyp/text.h"

/* A call may wait for two drains of this much. It must hold a page of 64 KiB. */
#define POOL_BYTES (128U << 10)
/* A read stops short of a line that would not fit. */
#define LINE_BYTES 128
#define STACK_BYTES (256U << 10)
/* Only a signal ends a read of these pipes. */
#define INTERRUPT SIGUSR1

struct reader {
	struct hyp_pump *pump;
	pthread_t thread;
	uint32_t cpu;
	int fd;
	struct stamp_batch *batch;
	char data[];
};

struct hyp_pump {
	char switch_path[512];
	size_t read_bytes;
	int doorbell;
	pthread_t switcher;
	struct reader *readers[CPU_LIMIT];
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
static void post(struct hyp_pump *pump, struct hyp_message message, const char *data)
{
	size_t size = message_bytes(&message);
	bool ring = false;

	pthread_mutex_lock(&pump->lock);
	while (pump->filled + size > POOL_BYTES && !pump->stopping)
		pthread_cond_wait(&pump->room, &pump->lock);
	if (pump->filled + size <= POOL_BYTES) {
		memcpy(pump->filling + pump->filled, &message, sizeof(message));
		memcpy(pump->filling + pump->filled + sizeof(message), data, message.length);
		ring = !pump->filled ||
		       (pump->filled < POOL_BYTES / 2 && pump->filled + size >= POOL_BYTES / 2);
		pump->filled += size;
	}
	pthread_mutex_unlock(&pump->lock);
	if (ring)
		eventfd_write(pump->doorbell, 1);
}

static void use_stamps(struct reader *reader, struct hyp_message *message)
{
	size_t length = stamp_batch_replace(reader->batch, reader->data, message->length);

	if (!length)
		return;
	message->type = HYP_MESSAGE_STAMPS;
	message->length = length;
}

static void *read_pipe(void *argument)
{
	struct reader *reader = argument;
	struct hyp_pump *pump = reader->pump;

	while (!pump->stopping) {
		ssize_t count = read(reader->fd, reader->data, pump->read_bytes);
		struct hyp_message message = { .cpu = reader->cpu, .length = MAX(count, 0) };

		if (count < 0 && errno == EINTR)
			continue;
		message.full = message.length + LINE_BYTES > pump->read_bytes;
		if (count <= 0) {
			message.type = HYP_MESSAGE_FAILED;
			message.error = count ? errno : EPIPE;
		}
		if (count > 0 && reader->batch)
			use_stamps(reader, &message);
		post(pump, message, reader->data);
		if (count <= 0)
			break;
	}
	return NULL;
}

/* Android's older kernels refuse to be switched on twice, so it looks first. */
static struct hyp_message switch_tracing(const struct hyp_pump *pump, bool on)
{
	struct hyp_message message = { .type = on ? HYP_MESSAGE_ON : HYP_MESSAGE_OFF };
	char state[8];

	file_read(state, sizeof(state), "%s", pump->switch_path);
	message.time.from_ns = clock_now_ns();
	if ((state[0] == '1') != on)
		message.error = -file_write(on ? "1" : "0", "%s", pump->switch_path);
	message.time.to_ns = clock_now_ns();
	return message;
}

static void *work_switch(void *argument)
{
	struct hyp_pump *pump = argument;
	unsigned int done = 0;

	for (;;) {
		struct hyp_message message;
		bool on;

		pthread_mutex_lock(&pump->lock);
		while (done == pump->switches_asked && !pump->stopping)
			pthread_cond_wait(&pump->wish, &pump->lock);
		done = pump->switches_asked;
		on = pump->wanted_on;
		pthread_mutex_unlock(&pump->lock);
		if (pump->stopping)
			return NULL;

		message = switch_tracing(pump, on);
		/* No CPU is meant, so the field carries which wish this answers. */
		message.cpu = done;
		post(pump, message, "");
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

struct hyp_pump *hyp_pump_new(const char *switch_path, size_t read_bytes)
{
	/* Without SA_RESTART. */
	const struct sigaction action = { .sa_handler = ignore };
	struct hyp_pump *pump = memory_reserve(sizeof(*pump));
	int result;

	snprintf(pump->switch_path, sizeof(pump->switch_path), "%s", switch_path);
	pump->read_bytes = read_bytes;
	pump->filling = memory_reserve(POOL_BYTES + HYP_TEXT_PADDING);
	pump->draining = memory_reserve(POOL_BYTES + HYP_TEXT_PADDING);
	pthread_mutex_init(&pump->lock, NULL);
	pthread_cond_init(&pump->room, NULL);
	pthread_cond_init(&pump->wish, NULL);
	sigaction(INTERRUPT, &action, NULL);

	pump->doorbell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	result = pump->doorbell < 0 ? -errno : start_thread(&pump->switcher, work_switch, pump);
	if (result == 0)
		return pump;
	pump->stopping = true;
	hyp_pump_free(pump);
	errno = -result;
	return NULL;
}

int hyp_pump_add(struct hyp_pump *pump, uint32_t cpu, int fd, struct stamp_batch *batch)
{
	struct reader *reader = malloc(sizeof(*reader) + pump->read_bytes);
	int result = -ENOMEM;

	if (reader) {
		*reader = (struct reader){ .pump = pump, .cpu = cpu, .fd = fd, .batch = batch };
		result = start_thread(&reader->thread, read_pipe, reader);
	}
	if (result < 0) {
		close(fd);
		free(reader);
		return result;
	}
	pump->readers[cpu] = reader;
	return 0;
}

bool hyp_pump_has(const struct hyp_pump *pump, uint32_t cpu)
{
	return pump->readers[cpu];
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

void hyp_pump_stop(struct hyp_pump *pump)
{
	if (pump->stopping)
		return;
	pthread_mutex_lock(&pump->lock);
	pump->stopping = true;
	pthread_cond_broadcast(&pump->room);
	pthread_cond_broadcast(&pump->wish);
	pthread_mutex_unlock(&pump->lock);

	pthread_join(pump->switcher, NULL);
	for (size_t cpu = 0; cpu < CPU_LIMIT; cpu++)
		if (pump->readers[cpu])
			end_reader(TAKE_PTR(pump->readers[cpu]));
}

void hyp_pump_free(struct hyp_pump *pump)
{
	if (!pump)
		return;
	hyp_pump_stop(pump);
	cleanup_close(&pump->doorbell);
	memory_release(pump->filling, POOL_BYTES + HYP_TEXT_PADDING);
	memory_release(pump->draining, POOL_BYTES + HYP_TEXT_PADDING);
	memory_release(pump, sizeof(*pump));
}

int hyp_pump_fd(const struct hyp_pump *pump)
{
	return pump->doorbell;
}

bool hyp_pump_acknowledge(struct hyp_pump *pump)
{
	eventfd_t rings;
	bool urgent;

	eventfd_read(pump->doorbell, &rings);
	pthread_mutex_lock(&pump->lock);
	urgent = pump->filled >= POOL_BYTES / 2;
	pthread_mutex_unlock(&pump->lock);
	return urgent || hyp_pump_is_switching(pump);
}

void hyp_pump_switch(struct hyp_pump *pump, bool on)
{
	pthread_mutex_lock(&pump->lock);
	pump->wanted_on = on;
	pump->switches_asked++;
	pthread_cond_signal(&pump->wish);
	pthread_mutex_unlock(&pump->lock);
}

bool hyp_pump_is_switching(const struct hyp_pump *pump)
{
	return pump->switches_drained != pump->switches_asked;
}

void hyp_pump_drain(struct hyp_pump *pump,
		    void (*take)(void *owner, const struct hyp_message *message, const char *data),
		    void *owner)
{
	char *full;
	size_t filled;

	pthread_mutex_lock(&pump->lock);
	full = pump->filling;
	filled = pump->filled;
	pump->filling = pump->draining;
	pump->draining = full;
	pump->filled = 0;
	pthread_cond_broadcast(&pump->room);
	pthread_mutex_unlock(&pump->lock);

	for (size_t at = 0; at < filled;) {
		const struct hyp_message *message = (const void *)(full + at);

		if (message->type == HYP_MESSAGE_ON || message->type == HYP_MESSAGE_OFF)
			pump->switches_drained = message->cpu;
		take(owner, message, (const char *)(message + 1));
		at += message_bytes(message);
	}
}
