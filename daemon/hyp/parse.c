#include "hyp/parse.h"

#include <string.h>

#include "hyp/page.h"

void hyp_parser_tap(const struct hyp_parser *parser, const struct hyp_event *event,
		    uint64_t time_ns)
{
	const struct environment *environment = parser->environment;
	char line[HYP_LINE_LIMIT_BYTES];

	environment->tap(environment->tap_owner, time_ns, line,
			 hyp_text_print(event, line, sizeof(line)));
}

static void take_event(void *parser, const struct hyp_event *event)
{
	hyp_parser_event(parser, event);
}

/* What could not be read may have been an enter or an exit. */
static void take_odd(struct hyp_parser *parser, uint32_t cpu)
{
	parser->model->odd_lines++;
	take_event(parser, &(struct hyp_event){ .type = HYP_LOST, .cpu = cpu, .value = UNKNOWN });
}

/* @end is just past a newline. */
static void take_lines(struct hyp_parser *parser, uint32_t cpu, const char *line, const char *end)
{
	while (line < end) {
		struct hyp_event event;
		size_t length = hyp_line_cache_parse(&parser->cache, line, &event);

		if (length)
			hyp_parser_event(parser, &event);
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
