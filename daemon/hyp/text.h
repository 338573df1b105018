/* text.h: the lines of the hypervisor's trace_pipe, upstream's and Android's. */
#pragma once

#include "hyp/event.h"

/* Names and lines are compared whole, so this much after a line's newline must be readable. */
#define HYP_TEXT_PADDING 64

/*
 * @line ends with a newline. Returns its length with that newline, or 0 if it is
 * not such a line. @event may borrow from it.
 */
size_t hyp_text_parse(const char *line, struct hyp_event *event);

/* The line, without a newline, that parses back to @event. Returns its length. */
size_t hyp_text_print(const struct hyp_event *event, char *line, size_t size);

/* The kernel's word for @reason; NULL for NONE and NAMED. */
const char *hyp_reason_name(enum hyp_reason reason);
