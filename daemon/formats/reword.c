/* Undoes what libtraceevent's sched_switch and kvm plugins do to `trace-cmd report`. */
#include <ctype.h>

#include "common/text.h"
#include "formats/line.h"
#include "kernel/pattern.h"

#define SLOTS(...)          \
	{                   \
		__VA_ARGS__ \
	}
#define AT(slot)           \
	{                  \
		NULL, slot \
	}

struct rewording {
	/* Padded with zeros, as a line's is. */
	char name[24];
	/* Only the kernel's own wording begins so. */
	const char *kernel_start;
	struct event_shape plugin;
	struct event_shape kernel;
};

#define SWITCH_FIELDS SLOTS(AT(0), AT(1), AT(2), AT(3), AT(4), AT(5), AT(6))
#define WAKEUP_FIELDS SLOTS(AT(0), AT(1), AT(2), AT(3))
#define WAKEUP(event)                                                                              \
	{                                                                                          \
		event, "comm=", { .pattern = "%s:%d [%d]%*CPU:%d", .fields = WAKEUP_FIELDS },      \
		{                                                                                  \
			.pattern = "comm=%s pid=%d prio=%d target_cpu=%d", .fields = WAKEUP_FIELDS \
		}                                                                                  \
	}

enum { EXIT_REASON, EXIT_RIP };

static const struct rewording rewordings[] = {
	{ "sched_switch",
	  "prev_comm=",
	  { .pattern = "%s:%d [%d] %y ==> %s:%d [%d]", .fields = SWITCH_FIELDS },
	  { .pattern = "prev_comm=%s prev_pid=%d prev_prio=%d prev_state=%y ==> "
		       "next_comm=%s next_pid=%d next_prio=%d",
	    .fields = SWITCH_FIELDS } },
	WAKEUP("sched_wakeup"),
	WAKEUP("sched_wakeup_new"),
	{ "kvm_entry",
	  "PC:",
	  { .pattern = "vcpu %u rip %x", .fields = { AT(0), AT(1) } },
	  { .pattern = "vcpu %u, rip %x", .fields = { AT(0), AT(1) } } },
	{ "kvm_exit",
	  "vcpu ",
	  { .pattern = "reason %y rip %x%*", .fields = { AT(EXIT_REASON), AT(EXIT_RIP) } },
	  { .pattern = "vcpu %u reason %y rip %x",
	    .fields = { AT(NO_SLOT), AT(EXIT_REASON), AT(EXIT_RIP) } } },
};

/* The plugin has its own names for SVM's exits. Most differ only by prefix and case. */
static void rename_exit(char reason[EVENT_TEXT_BYTES])
{
	static const char *const names[][2] = {
		{ "EXIT_INTR", "interrupt" },
		{ "EXIT_IOIO", "io" },
		{ "EXIT_VMMCALL", "hypercall" },
		{ "EXIT_FERR_FREEZE", "ferr_freeze" },
		{ "EXIT_EXCP_DB", "DB excp" },
		{ "EXIT_EXCP_BP", "BP excp" },
		{ "EXIT_EXCP_UD", "UD excp" },
		{ "EXIT_EXCP_GP", "GP excp" },
		{ "EXIT_EXCP_PF", "PF excp" },
		{ "EXIT_EXCP_MC", "MC excp" },
		{ "EXIT_EXCP_AC", "AC excp" },
		{ "EXIT_ERR", "invalid_guest_state" },
		{ "PENDING_INTERRUPT", "INTERRUPT_WINDOW" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		if (!strcmp(reason, names[i][0]))
			text_set(reason, EVENT_TEXT_BYTES, names[i][1]);
	if (strncmp(reason, "EXIT_", 5) != 0)
		return;
	while ((*reason = tolower((unsigned char)reason[5])))
		reason++;
}

/* On arm64 the plugin looks for x86's fields, complains, and prints the kernel's text. */
static const char *skip_complaints(const char *text)
{
	for (const char *end;; text = end + 1) {
		if (scan_word(&text, "CAN'T FIND FIELD \""))
			end = strchr(text, '"');
		else if (scan_word(&text, "<CANT FIND FIELD "))
			end = strchr(text, '>');
		else
			return text;
		if (!end)
			return text;
	}
}

static void apply(const struct rewording *rewording, struct trace_line *parts)
{
	struct event_strings strings;
	struct trace_event event;
	const char *text = parts->text;

	if (scan_word(&text, rewording->kernel_start) ||
	    !pattern_match(&rewording->plugin, text, &event, &strings))
		return;
	if (!strcmp(rewording->name, "kvm_exit"))
		rename_exit(strings.slots[EXIT_REASON]);
	event.shape = &rewording->kernel;
	pattern_print(&event, parts->reworded, sizeof(parts->reworded));
	parts->text = parts->reworded;
}

void line_reword(struct trace_line *parts)
{
	if (parts->name[0] != 's' && parts->name[0] != 'k')
		return;
	if (parts->text[0] == 'C' || parts->text[0] == '<')
		parts->text = skip_complaints(parts->text);
	for (size_t i = 0; i < ARRAY_SIZE(rewordings); i++)
		if (!memcmp(parts->name, rewordings[i].name, sizeof(rewordings[i].name)))
			apply(&rewordings[i], parts);
}
