#include "kvm/reasons.h"

#include "common/text.h"
#include "kernel/event.h"
#include "kvm_shared.h"

/* Where the format of kvm_exit has each family's names. */
static const struct {
	const char *field;
	unsigned int nth;
} tables[] = {
	[FAMILY_ARM_TRAP] = { "esr_ec", 0 },
	[FAMILY_VMX] = { "exit_reason", 0 },
	[FAMILY_SVM] = { "exit_reason", 1 },
	[FAMILY_ARM_OTHER] = { "ret", 0 },
};

struct search {
	uint32_t number;
	char *name;
	size_t size;
};

static void compare(void *owner, uint64_t value, const char *symbol)
{
	const struct search *search = owner;

	if ((uint32_t)value == search->number)
		text_set(search->name, search->size, symbol);
}

void kvm_reason_name(char *name, size_t size, const char *tracefs, uint64_t code)
{
	struct search search = { (uint32_t)code, name, size };
	uint64_t family = code >> CODE_FAMILY_SHIFT;

	snprintf(name, size, "0x%x", search.number);
	if (family < ARRAY_SIZE(tables))
		trace_symbols_read(tracefs, "kvm", "kvm_exit", tables[family].field,
				   tables[family].nth, compare, &search);
}
