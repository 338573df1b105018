/* perf_format.h: what perf.data and newer kernels have, and Debian 12's headers lack. */
#pragma once

#include <linux/perf_event.h>

#include "common/util.h"
#include "formats/trace_unit.h"

#define PERF_FILE_MAGIC "PERFILE2"

enum {
	RECORD_HW_ID = 21,
	RECORD_ATTR = 64,
	RECORD_TRACING_DATA = 66,
	RECORD_BUILD_ID = 67,
	RECORD_AUXTRACE_INFO = 70,
	RECORD_AUXTRACE = 71,
	RECORD_FEATURE = 80,
	RECORD_COMPRESSED = 81,
	RECORD_COMPRESSED2 = 83,
	RECORD_SIMPLEPERF_FIRST = 32768,
};

enum { FEATURE_TRACING_DATA = 1 };
enum { FEATURE_BUILD_ID = 2, FEATURE_ARCH = 6, FEATURE_CPUS = 7, FEATURE_AUXTRACE = 18 };

struct perf_section {
	uint64_t offset;
	uint64_t size;
};

/* In a pipe only the first two members are written. */
struct perf_header {
	char magic[8];
	uint64_t size;
	uint64_t attr_size;
	struct perf_section attrs;
	struct perf_section data;
	struct perf_section unused;
	uint64_t features[4];
};

/* @size bytes of trace follow it, which header.size does not count. */
struct perf_auxtrace {
	struct perf_event_header header;
	uint64_t size;
	uint64_t offset;
	uint64_t reference;
	uint32_t index;
	uint32_t tid;
	uint32_t cpu;
	uint32_t unused;
};

struct perf_mmap2 {
	uint32_t pid, tid;
	uint64_t start, length, offset;
	union {
		struct {
			uint32_t major, minor;
			uint64_t inode, generation;
		};
		struct {
			uint8_t build_id_size, unused[3];
			uint8_t build_id[20];
		};
	};
	uint32_t protection, flags;
};

struct perf_branch {
	uint64_t from, to;
	uint64_t flags;
};

/* perf sets it in what it makes of SPE, which samples such branches too. */
#define BRANCH_NOT_TAKEN (1ULL << 33)
/* AMD's LbrExtV2 also records branches that the CPU took on speculation, and then undid. */
#define BRANCH_SPECULATION (3ULL << 24)
#define BRANCH_WRONG_PATH (1ULL << 24)

#define AUXTRACE_CS_ETM 3
#define ETMV4_MAGIC 0x4040404040404040ULL
#define ETE_MAGIC 0x5050505050505050ULL

/* The words of each CPU in AUXTRACE_INFO, after its magic, number and word count. */
enum {
	INFO_CONFIGR,
	INFO_TRACE_ID,
	INFO_IDR0,
	INFO_IDR1,
	INFO_IDR2,
	INFO_IDR8,
	INFO_AUTHSTATUS,
	INFO_DEVARCH, /* ETE only */
};

#define AUX_FLAG_RAW 0x100

/* perf_event_attr.aux_action, a u32 at this offset. */
#define ATTR_AUX_ACTION_OFFSET 116
enum { AUX_START_PAUSED = 1, AUX_PAUSE = 2, AUX_RESUME = 4 };
