#include "formats/perf_writer.h"

#include <errno.h>
#include <sys/mman.h>

#include "common/file.h"
#include "core/bytes.h"

#define FLUSH_BYTES 65536
#define INFO_VERSION 2
#define LEGACY_TRACE_ID(cpu) (0x10 + 2 * (cpu) % 0x60)

static const char zeros[sizeof(struct perf_header)];

static void flush(struct perf_writer *writer)
{
	struct buffer *pending = &writer->pending;

	if (!writer->error)
		writer->error = pending->failed ?
					-ENOMEM :
					file_write_all(writer->fd, pending->data, pending->length);
	buffer_reset(pending);
}

void perf_writer_add(struct perf_writer *writer, const void *record, size_t size)
{
	if (size)
		buffer_add(&writer->pending, record, size);
	writer->size += size;
	if (writer->pending.length >= FLUSH_BYTES)
		flush(writer);
}

static void add_header(struct perf_writer *writer, uint32_t type, uint16_t misc, size_t body_size)
{
	struct perf_event_header header = { type, misc, sizeof(header) + body_size };

	perf_writer_add(writer, &header, sizeof(header));
}

static void add_events(struct perf_writer *writer, const struct perf_events *events)
{
	struct perf_section ids = { writer->size, events->cpu_count * sizeof(uint64_t) };
	const char *attrs = events->attrs;

	for (size_t event = 0; event < events->count; event++)
		for (size_t i = 0; i < events->cpu_count; i++)
			perf_writer_add(writer, &events->cpus[i].ids[event], sizeof(uint64_t));
	writer->header.attr_size = events->attr_bytes + sizeof(ids);
	writer->header.attrs =
		(struct perf_section){ writer->size, events->count * writer->header.attr_size };
	for (size_t event = 0; event < events->count; event++, ids.offset += ids.size) {
		perf_writer_add(writer, attrs + event * events->attr_bytes, events->attr_bytes);
		perf_writer_add(writer, &ids, sizeof(ids));
	}
}

/* Each ends with ts_source, which is 0: we ask for no timestamps. */
static void describe_unit(struct buffer *info, const struct perf_cpu *traced)
{
	const struct trace_unit *unit = &traced->unit;
	bool ete = DEVARCH_IS_ETE(unit->devarch);
	uint64_t count = INFO_DEVARCH + 1 + ete;
	uint64_t head[] = { ete ? ETE_MAGIC : ETMV4_MAGIC, traced->cpu, count };
	uint64_t words[INFO_DEVARCH + 2] = {
		[INFO_CONFIGR] = unit->configr,
		[INFO_TRACE_ID] = LEGACY_TRACE_ID(traced->cpu),
		[INFO_IDR0] = unit->idr0,
		[INFO_IDR1] = unit->idr1,
		[INFO_IDR2] = unit->idr2,
		[INFO_IDR8] = unit->idr8,
		[INFO_DEVARCH] = ete ? unit->devarch : 0,
	};

	buffer_add(info, head, sizeof(head));
	buffer_add(info, words, count * sizeof(*words));
}

static void add_info(struct perf_writer *writer, const struct perf_events *events)
{
	uint64_t pmu_type = load_number(events->attrs, sizeof(uint32_t));
	uint64_t head[] = { AUXTRACE_CS_ETM, INFO_VERSION, pmu_type << 32 | events->cpu_count, 0 };
	CLEANUP(buffer_free) struct buffer info = { 0 };

	buffer_add(&info, head, sizeof(head));
	for (size_t i = 0; i < events->cpu_count; i++)
		describe_unit(&info, &events->cpus[i]);
	add_header(writer, RECORD_AUXTRACE_INFO, 0, info.length);
	perf_writer_add(writer, info.data, info.length);
}

void perf_writer_begin(struct perf_writer *writer, const struct perf_events *events)
{
	perf_writer_add(writer, zeros, sizeof(writer->header));
	add_events(writer, events);
	writer->header.data.offset = writer->size;
	writer->tracking_id = events->cpus->ids[events->tracking];
	writer->cpu_count = events->cpus[events->cpu_count - 1].cpu + 1;
	add_info(writer, events);
}

void perf_writer_add_trace(struct perf_writer *writer, uint32_t cpu, uint64_t offset,
			   const void *trace, size_t size)
{
	struct perf_auxtrace record = { .header = { RECORD_AUXTRACE, 0, sizeof(record) },
					.size = roundup(size, 8),
					.offset = offset,
					.reference = writer->size,
					.index = cpu,
					.tid = PERF_NONE,
					.cpu = cpu };
	struct perf_section entry = { writer->size, sizeof(record) };

	buffer_add(&writer->index, &entry, sizeof(entry));
	perf_writer_add(writer, &record, sizeof(record));
	perf_writer_add(writer, trace, size);
	perf_writer_add(writer, zeros, record.size - size);
}

/* A record of ours is of time 0. Its sample id is thread, time, CPU and event. */
static void add_with_text(struct perf_writer *writer, struct perf_event_header header,
			  struct iovec body, const char *text)
{
	uint32_t pid = *(uint32_t *)body.iov_base;
	uint64_t sample_id[] = { (uint64_t)pid << 32 | pid, 0, 0, writer->tracking_id };
	size_t length = strlen(text), padding = 8 - length % 8;

	add_header(writer, header.type, header.misc,
		   body.iov_len + length + padding + sizeof(sample_id));
	perf_writer_add(writer, body.iov_base, body.iov_len);
	perf_writer_add(writer, text, length);
	perf_writer_add(writer, zeros, padding);
	perf_writer_add(writer, sample_id, sizeof(sample_id));
}

void perf_writer_add_mapping(struct perf_writer *writer, const struct code_mapping *mapping)
{
	struct perf_mmap2 body = { mapping->pid,	mapping->pid,
				   mapping->start,	mapping->length,
				   mapping->offset,	.protection = PROT_READ | PROT_EXEC,
				   .flags = MAP_PRIVATE };
	struct perf_event_header header = { PERF_RECORD_MMAP2, mapping->pid == PERF_NONE ?
								       PERF_RECORD_MISC_KERNEL :
								       PERF_RECORD_MISC_USER };

	if (mapping->build_id.size) {
		header.misc |= PERF_RECORD_MISC_MMAP_BUILD_ID;
		body.build_id_size = mapping->build_id.size;
		memcpy(body.build_id, mapping->build_id.bytes, BUILD_ID_BYTES);
	} else {
		body.inode = mapping->inode;
	}
	add_with_text(writer, header, (struct iovec){ &body, sizeof(body) }, mapping->path);
}

void perf_writer_add_name(struct perf_writer *writer, uint32_t pid, const char *name)
{
	uint32_t body[] = { pid, pid };

	add_with_text(writer, (struct perf_event_header){ PERF_RECORD_COMM },
		      (struct iovec){ body, sizeof(body) }, name);
}

/* perf cuts the trace at AUX records only if it finds the index. */
static void add_features(struct perf_writer *writer)
{
	struct {
		uint32_t length;
		char name[12];
	} arch = { sizeof(arch.name), "aarch64" };
	uint32_t cpus[] = { writer->cpu_count, writer->cpu_count };
	uint64_t pieces = writer->index.length / sizeof(struct perf_section);
	uint64_t at = writer->size + 3 * sizeof(struct perf_section);
	struct perf_section sections[] = {
		{ at, sizeof(arch) },
		{ at + sizeof(arch), sizeof(cpus) },
		{ at + sizeof(arch) + sizeof(cpus), sizeof(pieces) + writer->index.length },
	};

	writer->header.features[0] = 1 << FEATURE_ARCH | 1 << FEATURE_CPUS | 1 << FEATURE_AUXTRACE;
	perf_writer_add(writer, sections, sizeof(sections));
	perf_writer_add(writer, &arch, sizeof(arch));
	perf_writer_add(writer, cpus, sizeof(cpus));
	perf_writer_add(writer, &pieces, sizeof(pieces));
	perf_writer_add(writer, writer->index.data, writer->index.length);
}

int perf_writer_end(struct perf_writer *writer)
{
	struct perf_header *header = &writer->header;

	memcpy(header->magic, PERF_FILE_MAGIC, sizeof(header->magic));
	header->size = sizeof(*header);
	header->data.size = writer->size - header->data.offset;
	add_features(writer);
	flush(writer);
	if (!writer->error && pwrite(writer->fd, header, sizeof(*header), 0) < 0)
		writer->error = -errno;
	buffer_free(&writer->pending);
	buffer_free(&writer->index);
	return writer->error;
}
