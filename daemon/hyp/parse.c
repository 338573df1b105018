#include "hyp/parse.h"

#include <string.h>

#include "hyp/page.h"
#include "hyp/stamps.h"

static __attribute__((noinline)) void tap_event(const struct environment *environment,
						const struct hyp_event *event, uint64_t time_ns)
{
	char line[HYP_LINE_LIMIT_BYTES];

	environment->tap(environment->tap_owner, time_ns, line,
			 hyp_text_print(event, line, sizeof(line)));
}

static inline void take_event(void *owner, const struct hyp_event *event)
{
	const struct hyp_parser *parser = owner;
	uint64_t time_ns = hyp_model_feed(parser->model, event);

	if (parser->environment->tap)
		tap_event(parser->environment, event, time_ns);
}

static void take_loss(struct hyp_parser *parser, uint32_t cpu, uint64_t count)
{
	take_event(parser, &(struct hyp_event){ .type = HYP_LOST, .cpu = cpu, .value = count });
}

/* What could not be read may have been an enter or an exit. */
static void take_odd(struct hyp_parser *parser, uint32_t cpu)
{
	parser->model->odd_lines++;
	take_loss(parser, cpu, UNKNOWN);
}

/* Text among stamps: cut to the microsecond, its time must not seem to step back. */
static void fit_among_stamps(struct hyp_parser *parser, struct hyp_event *event)
{
	uint64_t last_ns = parser->cpus[event->cpu].last_stamp_ns;

	parser->coarse_events++;
	event->resolution_ns = 1;
	if (last_ns - event->time_ns < NS_PER_US)
		event->time_ns = last_ns;
}

/* @end is just past a newline. */
static void take_lines(struct hyp_parser *parser, uint32_t cpu, const char *line, const char *end)
{
	bool among_stamps = hyp_stamps_batch(parser->stamps, cpu);

	while (line < end) {
		struct hyp_event event;
		size_t length = hyp_line_cache_parse(&parser->cache, line, &event);

		if (length && among_stamps && event.type != HYP_LOST)
			fit_among_stamps(parser, &event);
		if (length)
			take_event(parser, &event);
		else if (*line != '\n')
			take_odd(parser, cpu);
		line = length ? line + length : (const char *)memchr(line, '\n', end - line) + 1;
	}
}

/* A line that outgrows the carry keeps its start, which is all that is parsed. */
static void add_to_carry(struct hyp_parser_cpu *own, const char *text, size_t length)
{
	length = MIN(length, HYP_LINE_LIMIT_BYTES - 1 - own->carried);
	memcpy(own->carry + own->carried, text, length);
	own->carried += length;
}

static void take_text(struct hyp_parser *parser, uint32_t cpu, const char *text, size_t length)
{
	struct hyp_parser_cpu *own = &parser->cpus[cpu];
	const char *last = memrchr(text, '\n', length);
	const char *end = text + length;

	if (last && own->carried) {
		const char *first = memchr(text, '\n', length);

		add_to_carry(own, text, first - text);
		own->carry[own->carried] = '\n';
		take_lines(parser, cpu, own->carry, own->carry + own->carried + 1);
		own->carried = 0;
		text = first + 1;
	}
	if (last) {
		take_lines(parser, cpu, text, last + 1);
		text = last + 1;
	}
	if (text < end)
		add_to_carry(own, text, end - text);
}

void hyp_parser_restart(struct hyp_parser *parser, uint32_t cpu)
{
	parser->cpus[cpu].carried = 0;
}

void hyp_parser_data(struct hyp_parser *parser, uint32_t cpu, const char *data, size_t length)
{
	/* Early Android 16 kernels give text through the raw pipe. */
	if (parser->layout && length > 16 && (data[0] == '[' || data[0] == 'C') &&
	    !memchr(data, '\0', 16))
		hyp_layout_free(TAKE_PTR(parser->layout));
	if (!parser->layout)
		take_text(parser, cpu, data, length);
	else if (!hyp_page_read(parser->layout, cpu, data, length, take_event, parser))
		take_odd(parser, cpu);
}

void hyp_parser_stamps(struct hyp_parser *parser, uint32_t cpu, const char *data, size_t length)
{
	struct hyp_event event = { .cpu = cpu, .resolution_ns = 1, .names_vcpus = true };
	struct stamp stamp;

	for (; length >= sizeof(stamp); length -= sizeof(stamp), data += sizeof(stamp)) {
		memcpy(&stamp, data, sizeof(stamp));
		if (stamp.lost_events)
			take_loss(parser, cpu, stamp.lost_events);
		event.type = stamp.is_exit ? HYP_EXIT : HYP_ENTER;
		event.time_ns = stamp.time_ns;
		event.vcpu = stamp.vcpu;
		event.reason = stamp_reason(&stamp);
		take_event(parser, &event);
	}
	parser->cpus[cpu].last_stamp_ns = event.time_ns;
}
