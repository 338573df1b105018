/*
 * proc_maps.h: the kernel reports only mappings made while we watch. This adds, for
 * the processes that were traced, those from before, and has their code kept open.
 */
#pragma once

#include "etm/code_files.h"
#include "etm/perf_session.h"
#include "formats/perf_writer.h"
#include "kernel/opener.h"

struct proc_maps;

/* All are borrowed. With a pid in @settings, other processes are ignored. */
struct proc_maps *proc_maps_new(struct etm_opener *opener, struct code_files *files,
				struct perf_writer *writer, const struct etm_settings *settings);
void proc_maps_free(struct proc_maps *proc_maps);

/* @pid ran while the trace unit was on. */
void proc_maps_want(struct proc_maps *proc_maps, uint32_t pid);
void proc_maps_fork(struct proc_maps *proc_maps, uint32_t pid, uint32_t parent);

/* False if the mapping must not be recorded. */
bool proc_maps_mapping(struct proc_maps *proc_maps, const struct code_mapping *mapping);

/*
 * proc_maps_ask() reads the wanted processes' mappings; false if there were none.
 * Drain the rings before proc_maps_write(), which leaves out those that are new.
 */
bool proc_maps_ask(struct proc_maps *proc_maps);
void proc_maps_write(struct proc_maps *proc_maps);

/* Copies the kernel's text and records where it lies. On failure @message says why. */
void proc_maps_kernel(struct proc_maps *proc_maps, char *message, size_t message_size);
