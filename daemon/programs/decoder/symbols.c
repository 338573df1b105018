#include "programs/decoder/symbols.h"

#include "common/order.h"
#include "etm/protocol.h"

/* "ffff800080010000 T " */
#define KALLSYMS_NAME_COLUMN 19

/* The C++ runtime's, which has no header for C. */
char *demangle(const char *name, char *out, size_t *size, int *status) __asm__("__cxa_demangle");

static int compare(const void *left, const void *right)
{
	const struct symbol *a = left, *b = right;

	return order(a->start, b->start) ?: order(b->rank, a->rank);
}

static size_t count_of(const struct symbols *symbols)
{
	return symbols->sorted.length / sizeof(struct symbol);
}

static void sort(struct symbols *symbols)
{
	if (count_of(symbols))
		qsort(symbols->sorted.data, count_of(symbols), sizeof(struct symbol), compare);
}

static void add(struct symbols *symbols, uint64_t start, uint64_t size, const char *name,
		size_t length)
{
	struct symbol symbol = { start, MIN(size, UINT32_MAX), name,
				 MIN(length, FUNCTION_NAME_BYTES - 1) };

	/* People know "memcpy" better than "__libc_memcpy". */
	while (symbol.rank < symbol.name_length && name[symbol.rank] == '_')
		symbol.rank++;
	if (length > 2 && !name[length] && strncmp(name, "_Z", 2) == 0)
		symbol.form = NAME_MANGLED;
	if (start < OUTSIDE && size && length)
		buffer_add(&symbols->sorted, &symbol, sizeof(symbol));
}

void symbols_from_module(struct symbols *symbols, Dwfl_Module *module, uint64_t base)
{
	for (int i = 1, count = dwfl_module_getsymtab(module); i < count; i++) {
		GElf_Addr address;
		GElf_Sym symbol;
		const char *name =
			dwfl_module_getsym_info(module, i, &symbol, &address, NULL, NULL, NULL);

		/* The lowest bit marks Thumb code. */
		if (name && GELF_ST_TYPE(symbol.st_info) == STT_FUNC &&
		    symbol.st_shndx != SHN_UNDEF)
			add(symbols, (address & ~1ULL) - base, symbol.st_size, name, strlen(name));
	}
	sort(symbols);
}

/* kallsyms gives no sizes: a function is taken to reach the next one. */
void symbols_from_kallsyms(struct symbols *symbols, const char *text, size_t size, uint64_t address,
			   uint64_t image_size)
{
	struct symbol *all;
	const char *end;

	for (; (end = memchr(text, '\n', size)); size -= end + 1 - text, text = end + 1) {
		const char *name = text + KALLSYMS_NAME_COLUMN;
		uint64_t start = strtoull(text, NULL, 16) - address;

		if (name < end && start < image_size)
			add(symbols, start, image_size - start, name, strcspn(name, "\t\n"));
	}
	sort(symbols);
	all = (struct symbol *)symbols->sorted.data;
	for (size_t i = 1; i < count_of(symbols); i++)
		all[i - 1].size = all[i].start - all[i - 1].start;
}

void symbols_free(struct symbols *symbols)
{
	struct symbol *all = (struct symbol *)symbols->sorted.data;

	for (size_t i = 0; i < count_of(symbols); i++)
		if (all[i].form == NAME_OWNED)
			free((char *)all[i].name);
	buffer_free(&symbols->sorted);
}

/* A symbol's version follows an "@". */
static void make_readable(struct symbol *symbol)
{
	CLEANUP(cleanup_free) char *mangled = strndup(symbol->name, strcspn(symbol->name, "@"));
	char *name = mangled ? demangle(mangled, NULL, NULL, &(int){ 0 }) : NULL;

	symbol->form = name ? NAME_OWNED : NAME_PLAIN;
	if (!name)
		return;
	symbol->name = name;
	symbol->name_length = strnlen(name, FUNCTION_NAME_BYTES - 1);
}

/* How many begin at or before @offset. */
static size_t count_up_to(const struct symbols *symbols, uint32_t offset)
{
	struct symbol *all = (struct symbol *)symbols->sorted.data;
	size_t low = 0, high = count_of(symbols);

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (all[middle].start <= offset)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

struct symbol *symbols_find(const struct symbols *symbols, uint32_t offset)
{
	size_t count = count_up_to(symbols, offset);
	struct symbol *symbol = count ? (struct symbol *)symbols->sorted.data + count - 1 : NULL;

	if (!symbol || offset - symbol->start >= symbol->size)
		return NULL;
	if (symbol->form == NAME_MANGLED)
		make_readable(symbol);
	return symbol;
}

uint32_t symbols_next(const struct symbols *symbols, uint32_t offset)
{
	size_t count = count_up_to(symbols, offset);

	return count < count_of(symbols) ? ((struct symbol *)symbols->sorted.data)[count].start :
					   OUTSIDE;
}

uint64_t symbols_address(Dwfl_Module *module, const char *wanted)
{
	for (int i = 1, count = dwfl_module_getsymtab(module); i < count; i++) {
		GElf_Addr address;
		GElf_Sym symbol;
		const char *name =
			dwfl_module_getsym_info(module, i, &symbol, &address, NULL, NULL, NULL);

		if (name && strcmp(name, wanted) == 0)
			return address;
	}
	return UNKNOWN;
}
