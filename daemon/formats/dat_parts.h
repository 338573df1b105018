/* dat_parts.h: inside the reader of a trace.dat, the parts that both versions hold. */
#pragma once

#include "formats/dat.h"

#define DAT_CUT "it is cut short or damaged before its events; copy or record it again"

enum dat_option {
	OPTION_DONE = 0,
	OPTION_CPUSTAT = 2,
	OPTION_BUFFER = 3,
	OPTION_TRACECLOCK = 4,
	OPTION_TSC2NSEC = 14,
	OPTION_HEADER_INFO = 16,
	OPTION_EVENT_FORMATS = 18,
	OPTION_CMDLINES = 21,
};

/* Each takes one part from @from. */
void dat_read_headers(struct dat *dat, struct bytes *from);
void dat_read_system(struct dat *dat, struct bytes *from, const char *system);
void dat_read_formats(struct dat *dat, struct bytes *from);
void dat_read_tasks(struct dat *dat, struct bytes *from);

/* Unknown options, and known numbers of a wrong size, are foreign and passed over. */
void dat_read_common_option(struct dat *dat, unsigned int id, struct bytes option);

/* @clock is one name, or the kernel's list with the chosen one in brackets. */
void dat_note_clock(struct dat *dat, struct bytes clock);

/* Adds a CPU to the instance that is being read, unless it has no data. */
void dat_add_stream(struct dat *dat, struct dat_stream stream);

/* In dat_stream.c. Takes one packed block from @from. Its bytes last until @room is used again. */
struct bytes dat_unpack(struct dat *dat, struct bytes *from, struct dat_room *room);
void dat_room_release(struct dat *dat, struct dat_room *room);

/* In dat_v6.c and dat_v7.c: where each version keeps the parts. @from is past the common start. */
void dat_read_v6(struct dat *dat, struct bytes from);
void dat_read_v7(struct dat *dat, struct bytes from);
