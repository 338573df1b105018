#include "hyp/text.h"

#include <inttypes.h>
#include <string.h>

/* Moves *at past @word if it is there. Of a literal, this is two loads and no call. */
#define SKIP(at, word) (memcmp(*(at), word, sizeof(word) - 1) == 0 && (*(at) += sizeof(word) - 1))

static const char *const reason_names[HYP_REASON_COUNT] = {
	[HYP_REASON_HVC] = "hvc",
	[HYP_REASON_SMC] = "smc",
	[HYP_REASON_SYS] = "sys",
	[HYP_REASON_PSCI] = "psci",
	[HYP_REASON_HOST_ABORT] = "host_abort",
	[HYP_REASON_GUEST_EXIT] = "guest_exit",
	[HYP_REASON_ERET_HOST] = "eret_host",
	[HYP_REASON_ERET_GUEST] = "eret_guest",
};

const char *hyp_reason_name(enum hyp_reason reason)
{
	return reason_names[reason];
}

static inline bool is_digit(char byte)
{
	return (unsigned char)(byte - '0') < 10;
}

static inline bool ends_word(char byte)
{
	return (unsigned char)byte <= ' ';
}

static inline void skip_blanks(const char **at)
{
	while (**at == ' ' || **at == '\t')
		++*at;
}

/* Returns the number of digits. With 20 or more the value may have wrapped. */
static inline size_t take_digits(const char **at, uint64_t *value)
{
	const char *start = *at;

	for (*value = 0; is_digit(**at); ++*at)
		*value = *value * 10 + (uint64_t)(**at - '0');
	return *at - start;
}

static inline bool take_number(const char **at, uint64_t limit, uint64_t *value)
{
	size_t digits = take_digits(at, value);

	return digits && digits < 20 && *value <= limit;
}

static inline bool take_time(const char **at, struct hyp_event *event)
{
	uint64_t seconds, fraction;
	size_t digits;

	if (!take_number(at, UINT64_MAX / NS_PER_S, &seconds) || !SKIP(at, "."))
		return false;
	digits = take_digits(at, &fraction);
	if ((digits != 6 && digits != 9) || !SKIP(at, ":"))
		return false;
	event->resolution_ns = digits == 6 ? NS_PER_US : 1;
	event->time_ns = seconds * NS_PER_S + fraction * event->resolution_ns;
	return true;
}

static bool take_name(const char **at, struct hyp_event *event)
{
	event->name = *at;
	while (!ends_word(**at))
		++*at;
	event->name_length = MIN(*at - event->name, HYP_NAME_BYTES - 1);
	return event->name_length;
}

static inline enum hyp_reason take_known_reason(const char **at)
{
	if (SKIP(at, "eret_host"))
		return HYP_REASON_ERET_HOST;
	if (SKIP(at, "hvc"))
		return HYP_REASON_HVC;
	if (SKIP(at, "eret_guest"))
		return HYP_REASON_ERET_GUEST;
	if (SKIP(at, "guest_exit"))
		return HYP_REASON_GUEST_EXIT;
	if (SKIP(at, "host_abort"))
		return HYP_REASON_HOST_ABORT;
	if (SKIP(at, "smc"))
		return HYP_REASON_SMC;
	if (SKIP(at, "psci"))
		return HYP_REASON_PSCI;
	return SKIP(at, "sys") ? HYP_REASON_SYS : HYP_REASON_NAMED;
}

/* Android has neither field, and the series before it was merged had no vcpu. */
static inline bool take_edge(const char **at, struct hyp_event *event)
{
	uint64_t vcpu;

	if (!SKIP(at, " reason=")) {
		skip_blanks(at);
		if (!SKIP(at, "reason="))
			return **at == '\n' || **at == '\r';
	}
	event->name = *at;
	event->reason = take_known_reason(at);
	if (event->reason == HYP_REASON_NAMED || !ends_word(**at)) {
		event->reason = HYP_REASON_NAMED;
		*at = event->name;
		if (!take_name(at, event))
			return false;
	}
	skip_blanks(at);
	if (!SKIP(at, "vcpu="))
		return true;
	event->names_vcpus = take_number(at, INT32_MAX, &vcpu) && ends_word(**at);
	event->vcpu = vcpu;
	return event->names_vcpus;
}

static bool is_named(const struct hyp_event *event, const char *name)
{
	return event->name_length == strlen(name) && memcmp(event->name, name, strlen(name)) == 0;
}

static bool is_identifier(const struct hyp_event *event)
{
	for (size_t i = 0; i < event->name_length; i++) {
		char byte = event->name[i];

		if (!is_digit(byte) && byte != '_' && (unsigned char)((byte | 0x20) - 'a') >= 26)
			return false;
	}
	return true;
}

static bool take_key(const char **at, const char *key)
{
	size_t length = key ? strlen(key) : 0;

	if (!key || strncmp(*at, key, length) != 0 || (*at)[length] != '=')
		return false;
	*at += length + 1;
	return true;
}

/* SMC ids are printed as 64 bits, sometimes with the sign extended. */
static uint64_t read_argument(const char *text, const struct hyp_argument *argument)
{
	char *end;
	uint64_t value;

	if (ends_word(*text))
		return UNKNOWN;
	value = strtoull(text, &end, argument->form == ARGUMENT_HEX ? 16 : 10);
	if (!ends_word(*end))
		return UNKNOWN;
	return argument->form == ARGUMENT_SIGNED ? (uint32_t)value : value;
}

static void take_arguments(const char **at, struct hyp_event *event)
{
	const struct hyp_argument *arguments = hyp_details[event->detail].arguments;

	memset(event->arguments, 0xff, sizeof(event->arguments));
	for (skip_blanks(at); !ends_word(**at); skip_blanks(at)) {
		for (size_t i = 0; i < HYP_ARGUMENTS; i++)
			if (take_key(at, arguments[i].name) || take_key(at, arguments[i].alias))
				event->arguments[i] = read_argument(*at, &arguments[i]);
		while (!ends_word(**at))
			++*at;
	}
}

/* An event is known by the word after the time, never by what its text may quote. */
static bool take_other(const char **at, struct hyp_event *event)
{
	const char *start = *at;

	event->type = HYP_OTHER;
	if (SKIP(at, "UNKNOWN id=") || SKIP(at, "Unknown event id ")) {
		bool numbered = take_number(at, UINT16_MAX, &event->value);

		event->name = start;
		event->name_length = *at - start;
		return numbered;
	}
	if (!take_name(at, event) || !is_identifier(event))
		return false;
	if (is_named(event, "hypercall") || is_named(event, "hypercall_name") ||
	    is_named(event, "hypercall_lost")) {
		event->type = HYP_CALL_LINE;
		event->name_length = MIN(strcspn(start, "\r\n"), HYP_CALL_LINE_BYTES - 1);
		return true;
	}
	event->detail = hyp_detail_named(event->name, event->name_length);
	event->type = hyp_type_of_detail(event->detail);
	if (event->detail)
		take_arguments(at, event);
	if (event->type != HYP_HCALL && event->type != HYP_SMC)
		return true;
	event->value = event->arguments[0];
	return event->value != UNKNOWN;
}

static inline bool take_event(const char **at, struct hyp_event *event)
{
	const char *name;
	uint64_t cpu;

	if (!take_number(at, CPU_LIMIT - 1, &cpu) || !SKIP(at, "]"))
		return false;
	event->cpu = cpu;
	skip_blanks(at);
	if (!take_time(at, event))
		return false;
	skip_blanks(at);

	name = *at;
	if (SKIP(at, "hyp_enter"))
		event->type = HYP_ENTER;
	else if (SKIP(at, "hyp_exit"))
		event->type = HYP_EXIT;
	if (*at != name && ends_word(**at))
		return take_edge(at, event);
	*at = name;
	return take_other(at, event);
}

static bool take_loss(const char **at, struct hyp_event *event)
{
	uint64_t cpu;

	if (!SKIP(at, "CPU:") || !take_number(at, CPU_LIMIT - 1, &cpu) || !SKIP(at, " [LOST "))
		return false;
	event->type = HYP_LOST;
	event->cpu = cpu;
	event->value = UNKNOWN;
	return SKIP(at, "EVENTS]") ||
	       (take_number(at, 1ULL << 48, &event->value) && SKIP(at, " EVENTS]"));
}

size_t hyp_text_parse(const char *line, struct hyp_event *event)
{
	const char *at = line;

	*event = (struct hyp_event){ 0 };
	skip_blanks(&at);
	if (!(SKIP(&at, "[") ? take_event(&at, event) : take_loss(&at, event)))
		return 0;
	while (*at != '\n')
		at++;
	return at + 1 - line;
}

static void print_detail(const struct hyp_event *event, char *out, size_t size)
{
	const struct hyp_detail_shape *shape = &hyp_details[event->detail];
	char text[HYP_ARGUMENT_BYTES];

	snprintf(out, size, "%s", shape->event);
	for (size_t i = 0; i < HYP_ARGUMENTS && shape->arguments[i].name; i++) {
		size_t used = strlen(out);

		hyp_argument_print(&shape->arguments[i], event->arguments[i], text);
		if (event->arguments[i] != UNKNOWN)
			snprintf(out + used, size - used, " %s=%s", shape->arguments[i].name, text);
	}
}

static void print_body(const struct hyp_event *event, char *out, size_t size)
{
	const char *edge = event->type == HYP_ENTER ? "hyp_enter" : "hyp_exit";
	const char *reason = hyp_reason_name(event->reason) ?: event->name;
	int length = reason == event->name ? (int)event->name_length : HYP_NAME_BYTES;

	if (event->detail)
		print_detail(event, out, size);
	else if (event->type == HYP_OTHER || event->type == HYP_CALL_LINE)
		snprintf(out, size, "%.*s", length, event->name);
	else if (event->reason == HYP_REASON_NONE)
		snprintf(out, size, "%s", edge);
	else if (!event->names_vcpus)
		snprintf(out, size, "%s reason=%.*s", edge, length, reason);
	else
		snprintf(out, size, "%s reason=%.*s vcpu=%" PRIu32, edge, length, reason,
			 event->vcpu);
}

size_t hyp_text_print(const struct hyp_event *event, char *line, size_t size)
{
	bool coarse = event->resolution_ns == NS_PER_US;
	uint64_t fraction = event->time_ns % NS_PER_S / (coarse ? NS_PER_US : 1);
	char body[HYP_CALL_LINE_BYTES];

	if (event->type == HYP_LOST && event->value == UNKNOWN) {
		snprintf(line, size, "CPU:%" PRIu32 " [LOST EVENTS]", event->cpu);
	} else if (event->type == HYP_LOST) {
		snprintf(line, size, "CPU:%" PRIu32 " [LOST %" PRIu64 " EVENTS]", event->cpu,
			 event->value);
	} else {
		print_body(event, body, sizeof(body));
		snprintf(line, size, "[%03" PRIu32 "]\t%5llu.%0*" PRIu64 ": %s", event->cpu,
			 event->time_ns / NS_PER_S, coarse ? 6 : 9, fraction, body);
	}
	return strlen(line);
}
