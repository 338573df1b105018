/*
 * libtraceevent can print a whole event, but not one argument of it. So this
 * evaluates the few kinds of node in its tree that names are made from.
 */
#include "kernel/symbols.h"

#include <event-parse.h>
#include <inttypes.h>

#include "common/hash.h"
#include "core/bytes.h"
#include "core/memory.h"

#define NAMER_ARGUMENTS 4
#define NAMER_INPUTS 4
#define NAMER_MEMORY 64

struct remembered {
	uint64_t inputs[NAMER_INPUTS];
	char name[EVENT_TEXT_BYTES];
	bool used;
};

struct namer {
	struct tep_event *event;
	/* Neighbours are printed as one word: a state and its "+". */
	const struct tep_print_arg *arguments[NAMER_ARGUMENTS];
	size_t argument_count;
	const struct tep_format_field *inputs[NAMER_INPUTS];
	size_t input_count;
	struct remembered memory[NAMER_MEMORY];
	/* While a name is worked out. */
	struct remembered *now;
};

bool format_is_within_limits(const char *text, size_t length)
{
	size_t operators = 0;

	if (length > FORMAT_LIMIT_BYTES)
		return false;
	for (size_t i = 0; i < length; i++)
		operators += text[i] && strchr("([?!~+-*/%&|^<>=", text[i]);
	return operators <= FORMAT_OPERATOR_LIMIT;
}

bool format_parse(struct format *format, const char *text, size_t length, bool with_print)
{
	static const char no_print[] = "print fmt: \"\"\n";
	const char *print = memmem(text, length, "\nprint fmt:", 11);
	size_t kept = with_print || !print ? length : (size_t)(print + 1 - text);
	CLEANUP(cleanup_free) char *copy = NULL;

	*format = (struct format){};
	if (!print || !format_is_within_limits(text, length))
		return false;
	copy = memory_new(1, kept + sizeof(no_print));
	memcpy(copy, text, kept);
	if (!with_print)
		memcpy(copy + kept, no_print, sizeof(no_print));

	tep_set_loglevel(TEP_LOG_NONE);
	format->handle = tep_alloc();
	if (format->handle &&
	    !tep_parse_format(format->handle, &format->event, copy, strlen(copy), "any"))
		return true;
	format_free(format);
	return false;
}

void format_free(struct format *format)
{
	if (format->handle)
		tep_free(format->handle);
	*format = (struct format){};
}

/* Calls @visit for each node, parents first and from left to right. */
static void walk(const struct tep_print_arg *node,
		 void (*visit)(void *owner, const struct tep_print_arg *node), void *owner)
{
	if (!node)
		return;
	visit(owner, node);
	if (node->type == TEP_PRINT_OP) {
		walk(node->op.left, visit, owner);
		walk(node->op.right, visit, owner);
	} else if (node->type == TEP_PRINT_TYPE) {
		walk(node->typecast.item, visit, owner);
	} else if (node->type == TEP_PRINT_SYMBOL) {
		walk(node->symbol.field, visit, owner);
	} else if (node->type == TEP_PRINT_FLAGS) {
		walk(node->flags.field, visit, owner);
	}
}

struct search {
	const char *field;
	bool found;
};

static void look_for_field(void *owner, const struct tep_print_arg *node)
{
	struct search *search = owner;

	search->found |= node->type == TEP_PRINT_FIELD && !strcmp(node->field.name, search->field);
}

static bool mentions(const struct tep_print_arg *node, const char *field)
{
	struct search search = { field };

	walk(node, look_for_field, &search);
	return search.found;
}

static bool is_choice(const struct tep_print_arg *node)
{
	return node->type == TEP_PRINT_OP && !strcmp(node->op.op, "?") && node->op.right &&
	       node->op.right->type == TEP_PRINT_OP;
}

static bool gives_words(const struct tep_print_arg *node)
{
	return node->type == TEP_PRINT_SYMBOL || node->type == TEP_PRINT_FLAGS || is_choice(node);
}

static void note_input(void *owner, const struct tep_print_arg *node)
{
	struct namer *namer = owner;
	const struct tep_format_field *field;

	if (node->type != TEP_PRINT_FIELD)
		return;
	field = tep_find_any_field(namer->event, node->field.name);
	for (size_t i = 0; i < namer->input_count; i++)
		if (namer->inputs[i] == field)
			return;
	if (field && field->offset >= 0 && field->size > 0 && field->size <= 8 &&
	    powerof2(field->size) && namer->input_count < NAMER_INPUTS)
		namer->inputs[namer->input_count++] = field;
}

static const struct tep_print_arg *arguments_of(const struct tep_event *event)
{
	return event->flags & TEP_EVENT_FL_FAILED ? NULL : event->print_fmt.args;
}

struct namer *namer_new(const struct format *format, const char *field)
{
	struct namer *namer = memory_new(1, sizeof(*namer));

	namer->event = format->event;
	for (const struct tep_print_arg *node = arguments_of(format->event);
	     node && namer->argument_count < NAMER_ARGUMENTS; node = node->next) {
		if (gives_words(node) && mentions(node, field)) {
			namer->arguments[namer->argument_count++] = node;
			walk(node, note_input, namer);
		} else if (namer->argument_count) {
			break;
		}
	}
	return namer;
}

void namer_free(struct namer *namer)
{
	free(namer);
}

static int64_t input_value(const struct namer *namer, const char *name)
{
	for (size_t i = 0; i < namer->input_count; i++) {
		unsigned int unused = 64 - 8 * namer->inputs[i]->size;
		uint64_t value = namer->now->inputs[i];

		if (strcmp(namer->inputs[i]->name, name) != 0)
			continue;
		if (namer->inputs[i]->flags & TEP_FIELD_IS_SIGNED)
			return (int64_t)(value << unused) >> unused;
		return (int64_t)value;
	}
	return 0;
}

#define OPERATOR(first, second) ((first) << 8 | (second))

static uint64_t operate(const char *op, uint64_t left, uint64_t right)
{
	switch (op[0] ? OPERATOR(op[0], op[1]) : 0) {
	case OPERATOR('&', 0):
		return left & right;
	case OPERATOR('|', 0):
		return left | right;
	case OPERATOR('+', 0):
		return left + right;
	case OPERATOR('-', 0):
		return left - right;
	case OPERATOR('~', 0):
		return ~right;
	case OPERATOR('!', 0):
		return !right;
	case OPERATOR('<', 0):
		return (int64_t)left < (int64_t)right;
	case OPERATOR('>', 0):
		return (int64_t)left > (int64_t)right;
	case OPERATOR('<', '<'):
		return left << (right & 63);
	case OPERATOR('>', '>'):
		return left >> (right & 63);
	case OPERATOR('=', '='):
		return left == right;
	case OPERATOR('!', '='):
		return left != right;
	case OPERATOR('&', '&'):
		return left && right;
	case OPERATOR('|', '|'):
		return left || right;
	default:
		return 0;
	}
}

static uint64_t evaluate(const struct namer *namer, const struct tep_print_arg *node)
{
	switch (node ? node->type : TEP_PRINT_NULL) {
	case TEP_PRINT_ATOM:
		return strtoull(node->atom.atom, NULL, 0);
	case TEP_PRINT_FIELD:
		return input_value(namer, node->field.name);
	case TEP_PRINT_TYPE:
		return evaluate(namer, node->typecast.item);
	case TEP_PRINT_OP:
		return operate(node->op.op, evaluate(namer, node->op.left),
			       evaluate(namer, node->op.right));
	default:
		return 0;
	}
}

static void add_word(struct namer *namer, const char *word)
{
	size_t used = strlen(namer->now->name);

	snprintf(namer->now->name + used, sizeof(namer->now->name) - used, "%s", word);
}

static void add_hex(struct namer *namer, uint64_t value)
{
	char digits[24];

	snprintf(digits, sizeof(digits), "0x%" PRIx64, value);
	add_word(namer, digits);
}

static void add_symbol(struct namer *namer, const struct tep_print_arg_symbol *table)
{
	uint64_t value = evaluate(namer, table->field);

	/* A table's -1 must also name a field of 32 bits. */
	for (const struct tep_print_flag_sym *entry = table->symbols; entry; entry = entry->next) {
		if ((uint32_t)strtoull(entry->value, NULL, 0) == (uint32_t)value) {
			add_word(namer, entry->str);
			return;
		}
	}
	add_hex(namer, value);
}

static void add_flags(struct namer *namer, const struct tep_print_arg_flags *table)
{
	uint64_t value = evaluate(namer, table->field);
	const char *between = "";

	for (const struct tep_print_flag_sym *entry = table->flags; entry; entry = entry->next) {
		uint64_t bits = strtoull(entry->value, NULL, 0);

		if (!bits || (value & bits) != bits)
			continue;
		add_word(namer, between);
		add_word(namer, entry->str);
		between = table->delim ? table->delim : "";
		value &= ~bits;
	}
	if (value) {
		add_word(namer, between);
		add_hex(namer, value);
	}
}

static void add_words(struct namer *namer, const struct tep_print_arg *node)
{
	while (node && is_choice(node))
		node = evaluate(namer, node->op.left) ? node->op.right->op.left :
							node->op.right->op.right;
	if (!node)
		return;
	if (node->type == TEP_PRINT_ATOM)
		add_word(namer, node->atom.atom);
	else if (node->type == TEP_PRINT_SYMBOL)
		add_symbol(namer, &node->symbol);
	else if (node->type == TEP_PRINT_FLAGS)
		add_flags(namer, &node->flags);
}

const char *namer_name(struct namer *namer, const void *record, size_t size)
{
	uint64_t inputs[NAMER_INPUTS] = {};

	for (size_t i = 0; i < namer->input_count; i++) {
		const struct tep_format_field *field = namer->inputs[i];

		if ((size_t)field->offset + field->size <= size)
			inputs[i] = load_number((const char *)record + field->offset, field->size);
	}
	namer->now = &namer->memory[hash_bytes(inputs, sizeof(inputs)) % NAMER_MEMORY];
	if (!namer->now->used || memcmp(namer->now->inputs, inputs, sizeof(inputs)) != 0) {
		*namer->now = (struct remembered){ .used = true };
		memcpy(namer->now->inputs, inputs, sizeof(inputs));
		for (size_t i = 0; i < namer->argument_count; i++)
			add_words(namer, namer->arguments[i]);
	}
	return namer->now->name;
}

struct table_search {
	const char *field;
	unsigned int left;
	const struct tep_print_flag_sym *found;
};

static void look_for_table(void *owner, const struct tep_print_arg *node)
{
	struct table_search *search = owner;

	if (node->type == TEP_PRINT_SYMBOL && mentions(node, search->field) && !search->left--)
		search->found = node->symbol.symbols;
}

void format_each_symbol(const struct format *format, const char *field, unsigned int nth,
			void (*each)(void *owner, uint64_t value, const char *symbol), void *owner)
{
	struct table_search search = { field, nth };

	for (const struct tep_print_arg *node = arguments_of(format->event); node;
	     node = node->next)
		walk(node, look_for_table, &search);
	for (const struct tep_print_flag_sym *entry = search.found; entry; entry = entry->next)
		each(owner, strtoull(entry->value, NULL, 0), entry->str);
}
