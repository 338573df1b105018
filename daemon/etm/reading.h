/* reading.h: the state of one recording_read(); private to recording.c and decode_aux.c. */
#pragma once

#include "etm/cpu_state.h"
#include "etm/recording.h"
#include "formats/perf_file.h"

struct reading {
	struct recording_reader *reader;
	int fd;
	struct perf_file *file;
	const struct perf_facts *facts;
	struct address_spaces *spaces;
	struct decoder_link *link;
	/* NULL until a CPU is heard of. */
	struct cpu_state *cpu_states[CPU_LIMIT];
	bool hardware_ids;
	/* Not 0 once the reading must stop. */
	int error;
};

/* Decodes the AUX record that is held for @cpu, and passes on its windows. */
void decode_aux_held(struct reading *reading, uint32_t cpu);

/* Passes on a window in which the trace unit was on and wrote nothing. */
void decode_aux_empty(struct reading *reading, uint32_t cpu, struct interval when);
