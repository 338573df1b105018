/* why_parts.h: an answer of the method Why, and the file for each subject that fills it in. */
#pragma once

#include "core/explanation.h"
#include "core/vm_loss.h"
#include "views/history.h"
#include "views/span_report.h"
#include "views/why_overlap.h"
#include "views/why_stay.h"

#define EVIDENCE_LIMIT 8

struct evidence {
	const char *topic;
	char text[1024];
};

/* It points into itself, and borrows names from the rings: write it out at once. */
struct why {
	/* First, so that its field table describes the start of this struct. */
	struct explanation explanation;
	struct field_list evidence;
	struct overlap overlapped;
	uint64_t wall_offset_ns;

	/* Of a VM. */
	const struct span_report *span;
	uint64_t stall_ns;
	uint64_t stalls;
	uint64_t lost_ns;
	double lost_share;
	struct field_list losses;
	char remedy[400];

	struct vm_loss loss;
	struct span_report span_item;
	struct evidence evidence_items[EVIDENCE_LIMIT];

	/* Of a stay, which is also its span. */
	const struct stay_account *stay;
	struct stay_account stay_item;
};

/* The words for why->stay. */
void why_say_stay(struct why *why, const struct span *stay, bool is_longest);

/* A new, empty sentence, for SAY(). */
struct evidence *why_add_evidence(struct why *why, const char *topic);

/* Adds to the text in @array, as far as it fits. */
#define SAY(array, ...) why_say(array, sizeof(array), __VA_ARGS__)
PRINTF(3, 4) void why_say(char *text, size_t size, const char *format, ...);

/*
 * Each answers @call, whose parameters are a struct why_request, and says in why->overlapped
 * what time, CPUs and threads are involved.
 */
int why_frame(const struct hub *hub, struct call *call, struct why *why);
/* With no name, of the VM that fared worst. It looks back to @from_ns for stalls. */
int why_vm(const struct hub *hub, struct call *call, uint64_t from_ns, struct why *why);

/* Words for why->loss, which has some; and the remedy for why->explanation.cause. */
void why_say_losses(struct why *why, const struct hub *hub);
void why_say_vm_remedy(struct why *why);
