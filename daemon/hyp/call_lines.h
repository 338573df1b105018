/*
 * call_lines.h: the lines by which hypercalls and their names travel in a recording. Each has
 * the hypervisor's prefix, and then one of:
 *
 *	hypercall id=N call_ns=N pid=N tid=N function=WORD process=TEXT
 *	hypercall_name id=N name=WORD
 *	hypercall_lost count=N
 */
#pragma once

#include "hyp/model.h"

/* Each does nothing unless someone records. */
void call_line_tap(const struct environment *environment, const struct hypercall *call);
void call_line_tap_names(const struct environment *environment, const struct hypercall_names *names,
			 uint64_t time_ns);
void call_line_tap_loss(const struct environment *environment, uint64_t count, uint64_t time_ns);

/* Takes an event of the type HYP_CALL_LINE. False if it makes no sense. */
bool call_line_take(struct hyp_model *model, const struct hyp_event *event);
