/*
 * event.h: a kernel event as a domain sees it, whatever bytes it came in.
 *
 * A domain lists the shapes of the events that it wants. One shape serves to
 * read ftrace text, to read raw records and to write text that reads back:
 *
 *	{ "dma_fence", "dma_fence_signaled", KIND_SIGNALED,
 *	  "driver=%s timeline=%s context=%u seqno=%u",
 *	  { { "driver", DRIVER }, { "timeline", TIMELINE },
 *	    { "context", CONTEXT }, { "seqno", SEQNO } } },
 *
 * A name may have several shapes. The first is taken whose pattern matches the
 * whole text or, for raw records, whose fields are all in the event's format.
 * So list the one with more fields first. To be traced live, its event must also
 * be in instance_plans.c.
 */
#pragma once

#include "core/collector.h"

#define EVENT_SLOTS 16
#define EVENT_FIELDS 12
/* A longer text is cut. With its NUL. */
#define EVENT_TEXT_BYTES 128
/* A thread's name in a line of text. */
#define EVENT_COMM_BYTES 64
/* Holds any line that trace_event_print() makes. */
#define EVENT_LINE_BYTES 2048

/* In a record's common_flags: the kernel's TRACE_FLAG_HARDIRQ, _SOFTIRQ and _NMI. */
#define EVENT_FLAGS_IN_INTERRUPT (0x08 | 0x10 | 0x40)

/* The slot of a field that must be there but is not wanted. It prints as 0 or "-". */
#define NO_SLOT EVENT_SLOTS

struct event_field {
	/* In the format file. NULL if only the text has it: raw records leave it out. */
	const char *name;
	unsigned int slot;
};

enum shape_flag {
	/* No kernel has it: a BPF program fills it, and it is read only from text. */
	SHAPE_MADE_UP = 1 << 0,
};

/*
 * The pattern is the kernel's wording, with one field for each conversion:
 *
 *	%u %d	decimal. %d is sign-extended to 64 bits
 *	%x	hexadecimal or a pointer, with or without "0x" (do not write the "0x")
 *	%s	a name, which may be empty or hold spaces
 *	%{a|b}	one of these words, for the numbers 0, 1 and so on
 *	%y	a word that the kernel prints for a number: an exit reason, a task state.
 *		It gives a text always, by the format's own tables, and from raw records
 *		the number too
 *	%l	a list such as "0x0,0x2", or a dynamic array, of indices below 64: a mask
 *	%*	anything or nothing. It takes no field and prints nothing
 *
 * Numbers may have spaces before them. What trace-cmd's plugins reword is put
 * back into the kernel's words first; for x86 that gives "vcpu 0, rip 0x1" and
 * "vcpu 0 reason npf rip 0x1", each with nothing after it.
 */
struct event_shape {
	const char *system;
	const char *name;
	int kind; /* the domain's own */
	const char *pattern;
	struct event_field fields[EVENT_FIELDS];
	unsigned int flags;
};

/* Borrowed, with its strings, for the length of the call that it is passed to. */
struct trace_event {
	const struct event_shape *shape;
	uint64_t time_ns;
	/* The step of time_ns: 1, or 1000 from text in microseconds. */
	uint32_t resolution_ns;
	uint32_t cpu;
	uint32_t pid; /* the thread */
	uint32_t tgid; /* its process; 0 if the source does not tell */
	const char *comm; /* "" if the source does not tell, never NULL */
	/* It fired in a hard or soft interrupt, so the thread is a bystander. */
	bool in_interrupt;
	/* Bit N is set if slot N is filled. The others hold rubbish. */
	uint32_t present;
	uint64_t numbers[EVENT_SLOTS + 1];
	const char *texts[EVENT_SLOTS + 1];
};

/* UNKNOWN if this shape has no such number. */
static inline uint64_t event_number(const struct trace_event *event, unsigned int slot)
{
	return event->present >> slot & 1 ? event->numbers[slot] : UNKNOWN;
}

/* NULL if this shape has no such text. */
static inline const char *event_text(const struct trace_event *event, unsigned int slot)
{
	return event->present >> slot & 1 ? event->texts[slot] : NULL;
}

static inline void event_set_number(struct trace_event *event, unsigned int slot, uint64_t number)
{
	event->present |= 1U << slot;
	event->numbers[slot] = number;
	event->texts[slot] = NULL;
}

static inline void event_set_text(struct trace_event *event, unsigned int slot, const char *text)
{
	event->present |= 1U << slot;
	event->numbers[slot] = UNKNOWN;
	event->texts[slot] = text;
}

/* How a recording tells of one domain's loss, which ftrace's own marker cannot. */
extern const struct event_shape gap_shape;
enum { GAP_DOMAIN, GAP_LOST };

/* One line of ftrace text, in nanoseconds, with no newline. Returns its length. */
size_t trace_event_print(const struct trace_event *event, char line[EVENT_LINE_BYTES]);

/*
 * These give a line to environment->tap, if it is set. A trace_source does so
 * itself for all that goes through it. In a replay the gap reaches only the
 * collector named @domain.
 */
void trace_tap_event(const struct environment *environment, const struct trace_event *event);
void trace_tap_gap(const struct environment *environment, const char *domain, unsigned int cpu,
		   uint64_t count, uint64_t time_ns);
