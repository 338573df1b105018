/* hyptraced-decoder: decodes ETM windows for the daemon on its standard input. */
#include <errno.h>
#include <signal.h>
#include <sys/time.h>

#include "common/clock.h"
#include "common/text.h"
#include "core/log.h"
#include "core/memory.h"
#include "programs/decoder/confine.h"
#include "programs/decoder/tree.h"

struct decoder {
	struct channel channel;
	int input_fd;
	struct job job;
	struct trace_unit units[TRACE_ID_LIMIT];
	size_t unit_count;
	struct pause pauses[JOB_PAUSE_LIMIT];
	size_t pause_count;
	uint64_t charged_ns;

	struct tree quick_tree, full_tree;
	struct quick quick;
	struct flow flow;
	struct regions regions;
	struct tally tally;
	struct stack stack;
};

static int take_list(const struct message *message, uint32_t type, void *items, size_t room,
		     size_t *size)
{
	if (message->type != type || message->size > room)
		return -EPROTO;
	memcpy(items, message->body, message->size);
	*size = message->size;
	return 0;
}

static int receive_job(struct decoder *decoder, struct message *message)
{
	struct channel *channel = &decoder->channel;
	size_t units = 0, pauses = 0;
	int result =
		take_list(message, MESSAGE_UNITS, decoder->units, sizeof(decoder->units), &units);

	if (!result)
		result = channel_receive(channel, message);
	if (!result)
		result = take_list(message, MESSAGE_PAUSES, decoder->pauses,
				   sizeof(decoder->pauses), &pauses);
	decoder->unit_count = units / sizeof(struct trace_unit);
	decoder->pause_count = pauses / sizeof(struct pause);
	return result ?: channel_expect(channel, MESSAGE_JOB, &decoder->job, sizeof(decoder->job));
}

/* SIGALRM ends us. It comes a little after the daemon has given up, which cannot kill us. */
static void set_deadline(uint64_t delay_ns)
{
	struct itimerval timer = { .it_value = { delay_ns ? delay_ns / NS_PER_S + 2 : 0 } };

	setitimer(ITIMER_REAL, &timer, NULL);
}

static void join(struct decoder *decoder, const struct run *run)
{
	struct job_counts *counts = &decoder->tally.counts;

	if (!decoder->pause_count || !counts->instructions)
		return;
	if (run_join(run, decoder->pauses, decoder->pause_count, &decoder->regions,
		     &decoder->stack))
		channel_queue(&decoder->channel, MESSAGE_STACK, &decoder->stack,
			      sizeof(struct stack));
	else
		counts->join_refused = true;
}

static bool decode_once(struct decoder *decoder, struct tree *tree)
{
	const struct job *job = &decoder->job;
	struct flow *flow = &decoder->flow;

	tally_begin(&decoder->tally, job->size);
	flow_begin(flow, job, decoder->units, decoder->unit_count, decoder->pause_count);
	if (tree_prepare(tree, job->formatted, decoder->units, decoder->unit_count, flow) &&
	    tree_decode(tree, decoder->input_fd, job, flow))
		return true;
	tally_abandon(&decoder->tally);
	return false;
}

/* A guest's user code may have come before its kernel showed that the thread is a vCPU. */
static bool decode(struct decoder *decoder, struct tree *tree)
{
	size_t vcpus = decoder->flow.vcpu_count;

	if (!decode_once(decoder, tree))
		return false;
	if (decoder->flow.vcpu_count == vcpus)
		return true;
	tally_abandon(&decoder->tally);
	return decode_once(decoder, tree);
}

static int serve_job(struct decoder *decoder)
{
	struct job_counts *counts = &decoder->tally.counts;
	const struct job *job = &decoder->job;
	struct flow *flow = &decoder->flow;
	const struct run *run;

	set_deadline(job->deadline_ns);
	regions_forget(&decoder->regions);
	if (job->quick && decode(decoder, &decoder->quick_tree))
		counts->quick = true;
	else if (!decode(decoder, &decoder->full_tree))
		flow_fail(flow);
	run = flow_end(flow);
	tally_end(&decoder->tally);
	join(decoder, run);
	set_deadline(0);

	counts->cpu_ns = clock_read_ns(CLOCK_PROCESS_CPUTIME_ID) - decoder->charged_ns;
	decoder->charged_ns += counts->cpu_ns;
	channel_queue(&decoder->channel, MESSAGE_DONE, counts, sizeof(*counts));
	return channel_flush(&decoder->channel, -1);
}

static int serve_name(struct decoder *decoder, struct naming_job job)
{
	struct function_share share = { .start = job.offset };
	const struct symbols *symbols;
	const struct symbol *symbol;

	if (job.image >= IMAGE_LIMIT)
		return -EPROTO;
	set_deadline(job.deadline_ns);
	regions_forget(&decoder->regions);
	decoder->regions.naming = true;
	symbols = &regions_binary(&decoder->regions, job.image)->symbols;
	symbol = symbols_find(symbols, job.offset);
	if (symbol) {
		share = (struct function_share){ .start = symbol->start, .size = symbol->size };
		text_copy(share.name, sizeof(share.name), symbol->name, symbol->name_length);
	} else {
		share.size = symbols_next(symbols, job.offset) - job.offset;
	}
	set_deadline(0);
	channel_queue(&decoder->channel, MESSAGE_FUNCTIONS, &share, sizeof(share));
	channel_queue(&decoder->channel, MESSAGE_DONE, &(struct job_counts){ 0 },
		      sizeof(struct job_counts));
	return channel_flush(&decoder->channel, -1);
}

static int serve_next(struct decoder *decoder)
{
	struct message message;
	int result = channel_receive(&decoder->channel, &message);

	if (result)
		return result;
	if (message.type == MESSAGE_NAME && message.size == sizeof(struct naming_job))
		return serve_name(decoder, *(const struct naming_job *)message.body);
	return receive_job(decoder, &message) ?: serve_job(decoder);
}

static int greet(struct decoder *decoder)
{
	uint32_t version;
	int result = channel_expect(&decoder->channel, MESSAGE_INPUT, &version, sizeof(version));

	if (result || version != DECODER_VERSION)
		return result ?: -EPROTO;
	decoder->input_fd = TAKE_FD(decoder->channel.fd);
	channel_queue(&decoder->channel, MESSAGE_INPUT, &version, sizeof(version));
	return channel_flush(&decoder->channel, -1);
}

static int set_up(void)
{
	sigset_t none;

	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	signal(SIGALRM, SIG_DFL);
	close_range(STDERR_FILENO + 1, ~0U, 0);
	ocsd_def_errlog_init(OCSD_ERR_SEV_ERROR, false);
	return confine();
}

int main(int argc, char **argv)
{
	struct decoder *decoder = memory_reserve(sizeof(*decoder));
	int result;

	log_set_name("hyptraced-decoder");
	if (argc > 1 || isatty(STDIN_FILENO)) {
		log_error("hyptraced starts this program; use `hyptracectl --file FILE profile`");
		return EXIT_FAILURE;
	}
	result = set_up();
	if (result) {
		log_error("cannot confine itself (%s); the kernel needs CONFIG_SECCOMP_FILTER",
			  strerror(-result));
		return EXIT_FAILURE;
	}
	channel_init(&decoder->channel, STDIN_FILENO);
	decoder->regions.channel = &decoder->channel;
	decoder->tally.regions = decoder->flow.regions = &decoder->regions;
	decoder->flow.tally = &decoder->tally;
	decoder->quick.flow = &decoder->flow;
	decoder->quick_tree.quick = &decoder->quick;

	result = greet(decoder);
	while (!result)
		result = serve_next(decoder);
	_exit(result == -EPIPE ? EXIT_SUCCESS : EXIT_FAILURE);
}
