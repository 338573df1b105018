#include "kvm/reasons.h"

#include "common/text.h"
#include "core/memory.h"
#include "kernel/held.h"
#include "kernel/symbols.h"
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

struct kvm_reasons {
	void (*ready)(void *owner);
	void *owner;
	struct opener_call *call;
	struct format format;
};

static void on_answer(void *self, struct opener_answer *answer)
{
	CLEANUP(cleanup_free) char *text = memory_new(1, FORMAT_LIMIT_BYTES);
	ssize_t length = answer->fd_count ? held_read(answer->fds[0], text, FORMAT_LIMIT_BYTES) : 0;
	struct kvm_reasons *reasons = self;

	reasons->call = NULL;
	if (length > 0)
		format_parse(&reasons->format, text, length, true);
	reasons->ready(reasons->owner);
}

struct kvm_reasons *kvm_reasons_new(const struct environment *environment,
				    void (*ready)(void *owner), void *owner)
{
	struct opener_question question = { "kvm_exit", .command = environment->opener };
	struct kvm_reasons *reasons = memory_new(1, sizeof(*reasons));

	*reasons = (struct kvm_reasons){
		ready, owner, opener_ask(environment->loop, &question, on_answer, reasons)
	};
	return reasons;
}

void kvm_reasons_free(struct kvm_reasons *reasons)
{
	if (!reasons)
		return;
	opener_cancel(reasons->call);
	format_free(&reasons->format);
	free(reasons);
}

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

void kvm_reason_name(const struct kvm_reasons *reasons, char *name, size_t size, uint64_t code)
{
	struct search search = { (uint32_t)code, name, size };
	uint64_t family = code >> CODE_FAMILY_SHIFT;

	snprintf(name, size, "0x%x", search.number);
	if (family < ARRAY_SIZE(tables) && reasons->format.event)
		format_each_symbol(&reasons->format, tables[family].field, tables[family].nth,
				   compare, &search);
}
