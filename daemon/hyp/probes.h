/*
 * probes.h: what the running kernel can add to the hypervisor's trace: its hypercalls' names, and
 * on request probes on their call sites. Live only; in a replay nothing is ever started.
 */
#pragma once

#include "hyp/model.h"
#include "hyp/settings.h"

struct hyp_probes;

/* It borrows all three. */
struct hyp_probes *hyp_probes_new(const struct environment *environment,
				  const struct hyp_settings *settings, struct hyp_model *model);
void hyp_probes_free(struct hyp_probes *probes);

/* As those of struct collector_ops. */
void hyp_probes_start(struct hyp_probes *probes);
void hyp_probes_stop(struct hyp_probes *probes);
uint64_t hyp_probes_tick(struct hyp_probes *probes, uint64_t now_ns);
void hyp_probes_tap_changed(struct hyp_probes *probes, uint64_t now_ns);

#define HYP_PROBE_SOURCES 2

/* Tells @status if probes are awaited or have failed. Returns how many @sources it filled. */
size_t hyp_probes_status(struct hyp_probes *probes, struct status *status,
			 struct source_status sources[HYP_PROBE_SOURCES]);

/* The method ProbeHypercalls, which keeps the probes in place for as long as it is open. */
extern const struct field_table hyp_probes_reply_fields;
int hyp_probes_call(struct hyp_probes *probes, struct call *call);
int hyp_probes_next(struct hyp_probes *probes, struct call *call);
void hyp_probes_close(struct hyp_probes *probes, struct call *call);
