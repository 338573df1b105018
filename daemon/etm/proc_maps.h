/*
 * proc_maps.h: the kernel reports only mappings made while we watch. This adds, for
 * the processes that were traced, those from before, and has their code kept open.
 */
#pragma once

#include "etm/code_files.h"
#include "formats/perf_writer.h"
#include "kernel/opener.h"

struct census;

/* All are borrowed. With @only_pid, other processes are ignored. */
struct census *census_new(struct opener_call **opener, struct library *library,
			  struct perf_writer *writer, uint32_t only_pid);
void census_free(struct census *census);

/* @pid ran while the trace unit was on. */
void census_want(struct census *census, uint32_t pid);
void census_fork(struct census *census, uint32_t pid, uint32_t parent);

/* False if the mapping must not be recorded. */
bool census_mapping(struct census *census, const struct perf_mapping *mapping);

/*
 * census_ask() reads the wanted processes' mappings; false if there were none.
 * Drain the rings before census_write(), which leaves out those that are new.
 */
bool census_ask(struct census *census);
void census_write(struct census *census);

/* Copies the kernel's text and records where it lies. On failure @message says why. */
void census_kernel(struct census *census, char *message, size_t message_size);
