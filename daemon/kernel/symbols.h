/* symbols.h: the words that an event's print format gives for a number. */
#pragma once

#include "kernel/event.h"

struct tep_event;
struct tep_handle;

/* A format file as libtraceevent reads it. */
struct format {
	struct tep_handle *handle;
	struct tep_event *event;
};

/* The largest format file that is read. */
#define FORMAT_LIMIT_BYTES 65536
/* libtraceevent recurses for each operator and bracket of a print format. */
#define FORMAT_OPERATOR_LIMIT 4096

bool format_is_within_limits(const char *text, size_t length);

/* The print format is costly, and is read only if @with_print. False if @text is no format. */
bool format_parse(struct format *format, const char *text, size_t length, bool with_print);
void format_free(struct format *format);

/*
 * Calls @each for the entries of table number @nth (from 0) among those that the print
 * format has for @field. On x86, kvm_exit's "exit_reason" has VMX's as 0 and SVM's as 1.
 */
void format_each_symbol(const struct format *format, const char *field, unsigned int nth,
			void (*each)(void *owner, uint64_t value, const char *symbol), void *owner);

/* Names one field of one event, and remembers recent answers. */
struct namer;

/* Borrows @format. */
struct namer *namer_new(const struct format *format, const char *field);
void namer_free(struct namer *namer);

/* "" if the format has no words for the field. Borrowed until the next call. */
const char *namer_name(struct namer *namer, const void *record, size_t size);
