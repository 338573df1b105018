/* vmm_proc.h: reads a VMM's files in /proc and in its cgroup. It may block. */
#pragma once

#include "core/threads.h"
#include "kvm/whole.h"

/* Since the process or its cgroup began; UNKNOWN if it cannot be read. */
struct vmm_reading {
	uint64_t read_ns;
	uint64_t threads_cpu_ns;
	uint64_t threads_wait_ns;
	uint64_t io_pressure_ns;
	uint64_t memory_pressure_ns;
};

/* Of @pid's threads other than the @count in @vcpus. */
struct vmm_reading vmm_read(uint32_t pid, const char *cgroup, const uint32_t *vcpus, size_t count);

/* Every process of a VMM that we know, with how many of its threads are named as vCPUs. */
size_t vmm_find_all(struct dormant_vm vms[DORMANT_LIMIT]);
