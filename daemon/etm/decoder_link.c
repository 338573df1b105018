#include "etm/decoder_link.h"

#include <errno.h>
#include <fnmatch.h>

#include "common/clock.h"
#include "common/process.h"
#include "common/socket.h"
#include "core/memory.h"
#include "etm/channel.h"

#define DEADLINE_UNIT_BYTES (256U << 10)
#define START_DEADLINE_NS (30 * NS_PER_S)
/* Of each list, for each byte of trace: far more than honest trace gives. */
#define FINDINGS_PER_BYTE 1024

struct decoder_link {
	const struct decoder_options *options;
	int input_fd;
	struct address_spaces *spaces;
	struct channel channel;
	pid_t child;
	struct buffer lists[MESSAGE_TYPES];
};

struct decoder_link *decoder_link_new(const struct decoder_options *options, int input_fd,
				      struct address_spaces *spaces)
{
	struct decoder_link *link = memory_new(1, sizeof(*link));

	*link = (struct decoder_link){ options, input_fd, spaces };
	channel_init(&link->channel, -1);
	return link;
}

/* A service is not ours to kill: it ends at the hang-up, or at its own deadline. */
static void hang_up(struct decoder_link *link)
{
	channel_close(&link->channel);
	process_kill(link->child);
	link->child = 0;
}

void decoder_link_free(struct decoder_link *link)
{
	if (!link)
		return;
	hang_up(link);
	for (size_t i = 0; i < MESSAGE_TYPES; i++)
		buffer_free(&link->lists[i]);
	free(link);
}

static int start(struct decoder_link *link)
{
	int fd = link->options->service ?
			 socket_connect(DECODER_SOCKET, SOCK_STREAM | SOCK_NONBLOCK) :
			 -ENOENT;
	uint32_t version = DECODER_VERSION;

	if (fd == -ENOENT)
		fd = process_start((const char *[]){ "hyptraced-decoder", NULL }, SOCK_STREAM, NULL,
				   &link->child);
	if (fd < 0)
		return fd;
	channel_init(&link->channel, fd);
	link->channel.deadline_ns = clock_now_ns() + START_DEADLINE_NS;
	channel_queue(&link->channel, MESSAGE_INPUT, &version, sizeof(version));
	if (channel_flush(&link->channel, link->input_fd) ||
	    channel_expect(&link->channel, MESSAGE_INPUT, &version, sizeof(version))) {
		hang_up(link);
		return -ENOEXEC;
	}
	return 0;
}

/* For a window in which a guest never enters its kernel. The names are those that VMMs give. */
static bool is_vcpu(const struct traced_thread *thread)
{
	static const char *const names[] = { "CPU [0-9]*/KVM", "crosvm_vcpu[0-9]*",
					     "fc_vcpu [0-9]*", "kvm-vcpu-[0-9]*", "vcpu[0-9]*" };

	for (size_t i = 0; thread && strpbrk(thread->name, "/v") && i < ARRAY_SIZE(names); i++)
		if (fnmatch(names[i], thread->name, 0) == 0)
			return true;
	return false;
}

static int answer_locate(struct decoder_link *link, const struct decoder_job *job,
			 const struct locate *locate)
{
	struct location location = { 0, UINT64_MAX, 0, NO_IMAGE, MISS_OUT_OF_SCOPE };
	const struct traced_thread *thread = address_spaces_thread(link->spaces, locate->tid);

	if (!link->options->only_pid || (thread && thread->pid == link->options->only_pid))
		location = address_spaces_locate(link->spaces, locate, job->when);
	if (location.reason != MISS_OUT_OF_SCOPE && !(locate->address >> 63) && is_vcpu(thread))
		location = (struct location){ 0, 1ULL << 63, 0, NO_IMAGE, MISS_GUEST };
	channel_queue(&link->channel, MESSAGE_LOCATE, &location, sizeof(location));
	return channel_flush(&link->channel, -1);
}

static int answer_open(struct decoder_link *link, const uint32_t *number)
{
	const struct code_finder *finder = &link->options->finder;
	struct image *image = address_spaces_image(link->spaces, *number);
	struct code code = { .reason = MISS_NOT_FOUND };
	CLEANUP(cleanup_close) int fd = image ? finder->open(finder->owner, image, &code) : -1;

	channel_queue(&link->channel, MESSAGE_OPEN, &code, sizeof(code));
	return channel_flush(&link->channel, fd);
}

static int answer_debug(struct decoder_link *link, const struct debug_link *said)
{
	const char *root = link->options->finder.debug_root;
	struct image *image = address_spaces_image(link->spaces, said->image);
	CLEANUP(cleanup_close) int fd = image && root ? image_open_debug(root, image, said) : -1;

	channel_queue(&link->channel, MESSAGE_DEBUG, NULL, 0);
	return channel_flush(&link->channel, fd);
}

static int keep_layout(struct decoder_link *link, const struct image_layout *said)
{
	struct image *image = address_spaces_image(link->spaces, said->image);

	if (image)
		image->layout = said->layout;
	return 0;
}

static int keep_list(struct decoder_link *link, const struct decoder_job *job,
		     const struct message *message)
{
	struct buffer *list = &link->lists[message->type];

	buffer_add(list, message->body, message->size);
	return list->failed || list->length / FINDINGS_PER_BYTE > job->job.size + 8 ? -EPROTO : 0;
}

static int forget_lists(struct decoder_link *link)
{
	for (size_t i = 0; i < MESSAGE_TYPES; i++)
		buffer_reset(&link->lists[i]);
	return 0;
}

static int handle(struct decoder_link *link, const struct decoder_job *job,
		  const struct message *message)
{
	static const size_t item_bytes[MESSAGE_TYPES] = {
		[MESSAGE_LOCATE] = sizeof(struct locate),
		[MESSAGE_OPEN] = sizeof(uint32_t),
		[MESSAGE_DEBUG] = sizeof(struct debug_link),
		[MESSAGE_LAYOUT] = sizeof(struct image_layout),
		[MESSAGE_STEPS] = sizeof(struct step),
		[MESSAGE_FUNCTIONS] = sizeof(struct function_share),
		[MESSAGE_MISSES] = sizeof(struct miss),
		[MESSAGE_STACK] = sizeof(struct stack),
		[MESSAGE_DONE] = sizeof(struct job_counts),
	};
	size_t item = message->type < MESSAGE_TYPES ? item_bytes[message->type] : 0;

	if (message->type == MESSAGE_ANEW)
		return forget_lists(link);
	if (!item || !message->size || message->size % item)
		return -EPROTO;
	if (message->type == MESSAGE_LOCATE)
		return answer_locate(link, job, message->body);
	if (message->type == MESSAGE_OPEN)
		return answer_open(link, message->body);
	if (message->type == MESSAGE_DEBUG)
		return answer_debug(link, message->body);
	if (message->type == MESSAGE_LAYOUT)
		return keep_layout(link, message->body);
	return keep_list(link, job, message);
}

static void queue_job(struct decoder_link *link, struct decoder_job *job)
{
	struct channel *channel = &link->channel;

	job->job.quick = link->options->quick;
	job->job.deadline_ns =
		link->options->deadline_ns * (1 + job->job.size / DEADLINE_UNIT_BYTES);
	channel_queue(channel, MESSAGE_UNITS, job->units.items,
		      job->units.count * sizeof(struct trace_unit));
	channel_queue(channel, MESSAGE_PAUSES, job->pauses.items,
		      job->pauses.count * sizeof(struct pause));
	channel_queue(channel, MESSAGE_JOB, &job->job, sizeof(job->job));
}

static int converse(struct decoder_link *link, const struct decoder_job *job)
{
	struct channel *channel = &link->channel;
	struct message message;
	int result;

	forget_lists(link);
	channel->deadline_ns = clock_now_ns() + job->job.deadline_ns;
	result = channel_flush(channel, -1);
	while (!result && !link->lists[MESSAGE_DONE].length)
		result = channel_receive(channel, &message) ?: handle(link, job, &message);
	return result;
}

static struct field_list list_of(const struct buffer *list, size_t item_bytes)
{
	return (struct field_list){ list->data, list->length / item_bytes };
}

static int gather(struct decoder_link *link, struct findings *findings)
{
	const struct buffer *lists = link->lists;
	const struct stack *stack =
		lists[MESSAGE_STACK].length ? (void *)lists[MESSAGE_STACK].data : NULL;

	if (stack && (!stack->depth || stack->depth > CALLCHAIN_LIMIT ||
		      stack->branch_count > BRANCH_STACK_LIMIT ||
		      !memchr(stack->folded, 0, sizeof(stack->folded))))
		return -EPROTO;
	*findings = (struct findings){
		.counts = *(struct job_counts *)lists[MESSAGE_DONE].data,
		.steps = list_of(&lists[MESSAGE_STEPS], sizeof(struct step)),
		.functions = list_of(&lists[MESSAGE_FUNCTIONS], sizeof(struct function_share)),
		.misses = list_of(&lists[MESSAGE_MISSES], sizeof(struct miss)),
		.stack = stack,
		.spaces = link->spaces,
	};
	return 0;
}

static int make_ready(struct decoder_link *link)
{
	int result = link->channel.socket < 0 ? start(link) : 0;

	/* One that was killed while it started has cost nothing yet. */
	return result == -ENOEXEC ? start(link) : result;
}

static int run_queued(struct decoder_link *link, const struct decoder_job *job,
		      struct findings *findings)
{
	int result = converse(link, job) ?: gather(link, findings);

	if (!result)
		return 0;
	hang_up(link);
	return result == -ETIMEDOUT ? result : -EPIPE;
}

int decoder_link_run(struct decoder_link *link, struct decoder_job *job, struct findings *findings)
{
	int result = make_ready(link);

	if (result)
		return result;
	queue_job(link, job);
	return run_queued(link, job, findings);
}

int decoder_link_name(struct decoder_link *link, uint32_t image, uint32_t offset,
		      struct function_share *share)
{
	struct naming_job naming = { link->options->deadline_ns, image, offset };
	struct findings findings;
	int result = make_ready(link);

	if (result)
		return result;
	channel_queue(&link->channel, MESSAGE_NAME, &naming, sizeof(naming));
	result = run_queued(link, &(struct decoder_job){ .job.deadline_ns = naming.deadline_ns },
			    &findings);
	if (result || !findings.functions.count)
		return result ?: -EPIPE;
	*share = *(const struct function_share *)findings.functions.items;
	share->name[sizeof(share->name) - 1] = '\0';
	return 0;
}
