/*
 * whole.h: what /proc and the cgroups tell of a VM beyond its vCPUs, and the VMs
 * whose vCPUs have not run. The worker reads them, a few VMs every two seconds.
 */
#pragma once

#include "core/collector.h"
#include "kvm/model.h"

/* UNKNOWN or NAN where nothing was read, and for pressure unless the cgroup is the VM's own. */
struct whole_window {
	uint64_t threads_cpu_ns;
	uint64_t threads_wait_ns;
	uint64_t io_pressure_ns;
	uint64_t memory_pressure_ns;
	double io_pressure_share;
	double memory_pressure_share;
	/* Left to the caller of whole_read(), as they need the vCPUs' figures. */
	uint64_t disk_wait_ns;
	double disk_wait_share;
};

/* It has threads that are named as vCPUs, and none has run since we began to look. */
struct dormant_vm {
	uint32_t pid;
	uint32_t vcpus;
};

#define DORMANT_LIMIT KVM_VCPU_LIMIT

struct whole;

/* Live only. Both are borrowed. */
struct whole *whole_new(const struct environment *environment, const struct kvm_model *model);
void whole_free(struct whole *whole);

/* Looks for dormant VMs soon. */
void whole_look_for_vms(struct whole *whole, uint64_t now_ns);

/* Returns when it next needs to run, besides the ticks that running VMs bring. */
uint64_t whole_tick(struct whole *whole, uint64_t now_ns);

/* Both accept NULL. False if nothing is known of @pid. */
bool whole_read(const struct whole *whole, uint32_t pid, uint64_t now_ns,
		struct whole_window windows[WINDOW_COUNT]);
size_t whole_dormant(const struct whole *whole, const struct dormant_vm **vms);
