#include "formats/perf_index.h"

#include <errno.h>

#include "common/hash.h"

#define READ_AHEAD_BYTES 8192
#define BUILD_ID_HAS_SIZE (1 << 15)

static int fail(struct perf_file *file, int error, const char *message)
{
	file->error = message;
	return error;
}

static bool holds(const struct perf_section *viewed, uint64_t offset, size_t size)
{
	return offset >= viewed->offset && offset + size <= viewed->offset + viewed->size;
}

/* One that ends where this begins is read on, so that reading in order needs only one. */
static size_t choose_view(struct perf_file *file, uint64_t offset)
{
	for (size_t i = 0; i < PERF_VIEWS; i++) {
		size_t index = (file->last_view + i) % PERF_VIEWS;

		if (holds(&file->viewed[index], offset, 0))
			return index;
	}
	return ++file->views_read % PERF_VIEWS;
}

/* NULL past the end of the file. Borrowed until the next call. */
static const uint8_t *view(struct perf_file *file, uint64_t offset, size_t size)
{
	size_t index = file->last_view = choose_view(file, offset);
	struct perf_section *viewed = &file->viewed[index];

	if (offset > file->size || size > PERF_VIEW_BYTES)
		return NULL;
	if (!holds(viewed, offset, size)) {
		ssize_t got =
			pread(file->fd, file->views[index], MAX(size, READ_AHEAD_BYTES), offset);

		*viewed = (struct perf_section){ offset, MAX(got, 0) };
		if (viewed->size < size)
			return NULL;
	}
	return file->views[index] + (offset - viewed->offset);
}

static bool copy(struct perf_file *file, uint64_t offset, void *out, size_t size)
{
	const uint8_t *bytes = view(file, offset, size);

	if (bytes)
		memcpy(out, bytes, size);
	return bytes;
}

/* A record of the recorder's own, which has no sample id. */
static bool read_plain(struct perf_file *file, uint64_t offset, struct perf_record *record)
{
	struct perf_event_header header;
	const uint8_t *bytes;

	if (!copy(file, offset, &header, sizeof(header)) || header.size < sizeof(header))
		return false;
	bytes = view(file, offset, header.size);
	return bytes && perf_record_parse(&(struct perf_shape){ 0 }, bytes, header.size, record);
}

bool perf_index_read(struct perf_file *file, uint64_t offset, struct perf_record *record)
{
	const struct perf_id *known;
	const uint8_t *bytes;
	uint64_t id;
	size_t size;

	if (!read_plain(file, offset, record))
		return false;
	bytes = record->body - sizeof(struct perf_event_header);
	size = record->size + sizeof(struct perf_event_header);
	id = perf_record_id(&file->shapes[0], bytes, size);
	known = table_find(file->ids, &id);
	return perf_record_parse(&file->shapes[known ? known->shape : 0], bytes, size, record);
}

static int add_event(struct perf_file *file, struct perf_section attr, struct perf_section ids)
{
	const uint8_t *bytes = view(file, attr.offset, attr.size);
	struct perf_shape *shape = &file->shapes[file->shape_count];
	uint64_t id;

	if (file->shape_count == PERF_EVENT_LIMIT)
		return fail(file, -E2BIG, "it has more than 64 events; record fewer at a time");
	if (!bytes || ids.size > (8U << 20))
		return fail(file, -EINVAL,
			    "its list of events is damaged; copy or record it again");
	*shape = perf_shape_from_attr(bytes, attr.size);
	file->facts.strobed |= shape->aux_action & AUX_PAUSE;
	file->facts.switches |= shape->context_switch;
	file->facts.overwritten |= shape->overwrites;
	file->facts.tracepoints |= shape->tracepoint;
	file->facts.tracepoints_thinned |= shape->tracepoint && shape->thinned;

	for (uint64_t at = 0; at + 8 <= ids.size && copy(file, ids.offset + at, &id, 8); at += 8) {
		struct perf_id *entry = table_get(file->ids, &id, NULL);

		entry->shape = file->shape_count;
	}
	file->shape_count++;
	return 0;
}

static int read_events(struct perf_file *file, const struct perf_header *header)
{
	struct perf_section ids = { 0, UINT64_MAX };
	uint64_t size = MAX(header->attr_size, sizeof(ids));
	int result = 0;

	for (uint64_t i = 0; !result && i < header->attrs.size / size; i++) {
		struct perf_section attr = { header->attrs.offset + i * size, size - sizeof(ids) };

		copy(file, attr.offset + attr.size, &ids, sizeof(ids));
		result = add_event(file, attr, ids);
	}
	return result;
}

static int add_piped_event(struct perf_file *file, uint64_t at, const struct perf_record *record)
{
	struct perf_section attr = { at + sizeof(struct perf_event_header),
				     MIN(perf_record_u32(record, 1), record->size) };

	return add_event(
		file, attr,
		(struct perf_section){ attr.offset + attr.size, record->size - attr.size });
}

/* A perf that has found the kernel's file lists it by that path, and maps it by perf's name. */
static bool is_vmlinux(const struct perf_record *record, const char *path)
{
	return (record->misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL &&
	       strncmp(basename(path), "vmlinux", strlen("vmlinux")) == 0;
}

static void add_build_id(struct perf_file *file, const struct perf_record *record)
{
	const char *path = perf_record_text(record, 28);
	struct perf_build *build;

	/* Recorders write zeros for a binary that has none. */
	if (!path || memcmp(record->body + 4, (char[BUILD_ID_BYTES]){ 0 }, BUILD_ID_BYTES) == 0)
		return;
	if (is_vmlinux(record, path))
		path = "[kernel.kallsyms]";
	build = table_get(file->builds, &(uint64_t){ hash_bytes(path, strlen(path)) }, NULL);
	build->id = build_id_from_bytes(record->body + 4, record->misc & BUILD_ID_HAS_SIZE ?
								  record->body[24] :
								  BUILD_ID_BYTES);
}

/* A table after the data has a section for each feature that is present. */
static bool find_feature(struct perf_file *file, const struct perf_header *header, int feature,
			 struct perf_section *section)
{
	uint64_t before = __builtin_popcountll(header->features[0] & ((1ULL << feature) - 1));

	return header->features[0] & 1ULL << feature &&
	       copy(file, header->data.offset + header->data.size + before * sizeof(*section),
		    section, sizeof(*section));
}

/* The string follows its length. */
static void read_arch(struct perf_file *file, uint64_t offset)
{
	char name[8] = "";

	copy(file, offset + sizeof(uint32_t), name, sizeof(name));
	file->facts.arm64 = strncmp(name, "aarch64", sizeof(name)) == 0 ||
			    strncmp(name, "arm64", sizeof(name)) == 0;
}

static void read_features(struct perf_file *file, const struct perf_header *header)
{
	struct perf_section table;
	struct perf_record record;

	if (find_feature(file, header, FEATURE_ARCH, &table))
		read_arch(file, table.offset);
	if (!find_feature(file, header, FEATURE_BUILD_ID, &table))
		return;
	for (uint64_t at = 0; at < table.size && read_plain(file, table.offset + at, &record);
	     at += record.size + sizeof(struct perf_event_header))
		add_build_id(file, &record);
}

static struct trace_unit read_unit(const struct perf_record *info, size_t at, bool ete)
{
	return (struct trace_unit){
		.trace_id = perf_record_u64(info, at + INFO_TRACE_ID) & 0x7f,
		.configr = perf_record_u64(info, at + INFO_CONFIGR),
		.idr0 = perf_record_u64(info, at + INFO_IDR0),
		.idr1 = perf_record_u64(info, at + INFO_IDR1),
		.idr2 = perf_record_u64(info, at + INFO_IDR2),
		.idr8 = perf_record_u64(info, at + INFO_IDR8),
		.devarch = ete ? perf_record_u64(info, at + INFO_DEVARCH) : 0,
	};
}

/* Version 0 gives no word count. */
static void read_units(struct perf_file *file, const struct perf_record *info)
{
	bool counted = perf_record_u64(info, 1) > 0;

	if (perf_record_u32(info, 0) != AUXTRACE_CS_ETM)
		return;
	for (size_t at = 4; at < info->size / 8;) {
		uint64_t magic = perf_record_u64(info, at), cpu = perf_record_u64(info, at + 1);
		uint16_t words = counted ? perf_record_u64(info, at + 2) : INFO_DEVARCH;

		at += 2 + counted;
		if ((magic == ETMV4_MAGIC || magic == ETE_MAGIC) && cpu < CPU_LIMIT) {
			file->facts.units[cpu] = read_unit(info, at, magic == ETE_MAGIC);
			file->facts.cpu_count = MAX(file->facts.cpu_count, cpu + 1);
		}
		at += words;
	}
}

static int add_piece(struct perf_file *file, uint64_t trace_at, const struct perf_record *record)
{
	uint32_t tid = perf_record_u32(record, 7), cpu = perf_record_u32(record, 8);
	uint64_t size = MIN(perf_record_u64(record, 0), file->size - trace_at);

	if (file->piece_count == PERF_AUXTRACE_LIMIT)
		return fail(file, -E2BIG,
			    "it has over a million pieces of trace; record for less time");
	file->facts.has_trace = true;
	file->facts.per_thread |= cpu == PERF_NONE;
	file->pieces[file->piece_count++] = (struct perf_piece){ cpu == PERF_NONE ? tid : cpu,
								 perf_record_u64(record, 1),
								 { trace_at, size } };
	return 0;
}

static int add_entry(struct perf_file *file, uint64_t at)
{
	struct perf_record record;

	if (!perf_index_read(file, at, &record)) {
		file->facts.malformed_records++;
		return 0;
	}
	if (record.type == PERF_RECORD_SAMPLE && !record.aux_action && !record.branch_count &&
	    !record.raw)
		return 0;
	if (file->entry_count == PERF_RECORD_LIMIT)
		return fail(file, -E2BIG, "it has over 8 million records; record for less time");
	/* What `perf inject` makes of trace with no timestamps has only its place in the file. */
	file->latest_ns = MAX(file->latest_ns, record.time_ns);
	if (record.branch_count && !record.time_ns)
		record.time_ns = file->latest_ns;
	file->facts.branch_stacks += record.branch_count > 0;
	file->facts.branches_filtered |= record.branch_count && !record.every_branch;
	file->entries[file->entry_count++] = (struct perf_entry){ record.time_ns, at };
	return 0;
}

static int add_record(struct perf_file *file, uint64_t at, const struct perf_record *record)
{
	switch (record->type) {
	case RECORD_ATTR:
		return add_piped_event(file, at, record);
	case RECORD_TRACING_DATA:
		file->facts.tracing_data =
			(struct perf_section){ at + sizeof(struct perf_event_header) + record->size,
					       perf_record_u32(record, 0) };
		return 0;
	case RECORD_BUILD_ID:
		add_build_id(file, record);
		return 0;
	case RECORD_FEATURE:
		if (perf_record_u64(record, 0) == FEATURE_ARCH)
			read_arch(file, at + sizeof(struct perf_event_header) + sizeof(uint64_t));
		return 0;
	case RECORD_AUXTRACE_INFO:
		read_units(file, record);
		return 0;
	case RECORD_AUXTRACE:
		return add_piece(file, at + sizeof(struct perf_event_header) + record->size,
				 record);
	case RECORD_COMPRESSED:
	case RECORD_COMPRESSED2:
		return fail(file, -ENOTSUP, "its records are compressed twice; record it again");
	default:
		return record->type < RECORD_ATTR ? add_entry(file, at) : 0;
	}
}

/* Some records are longer than their header says. */
static uint64_t trailing_bytes(const struct perf_record *record)
{
	if (record->type == RECORD_AUXTRACE)
		return perf_record_u64(record, 0);
	if (record->type == RECORD_TRACING_DATA)
		return perf_record_u32(record, 0);
	return record->type >= RECORD_SIMPLEPERF_FIRST ? (uint64_t)record->misc << 16 : 0;
}

static int read_records(struct perf_file *file, uint64_t at, uint64_t end)
{
	struct perf_record record;
	int result = 0;

	while (!result && at < end && read_plain(file, at, &record)) {
		uint64_t next = at + sizeof(struct perf_event_header) + record.size +
				MIN(trailing_bytes(&record), file->size);

		result = add_record(file, at, &record);
		at = next;
	}
	file->facts.cut = at != end;
	return result;
}

int perf_index_build(struct perf_file *file)
{
	struct perf_header header = { 0 };
	int result;

	if (!copy(file, 0, &header, 16) || memcmp(header.magic, PERF_FILE_MAGIC, 8) != 0)
		return fail(file, -EINVAL, "it is not a little-endian perf.data");
	if (header.size == 16)
		return read_records(file, 16, file->size);
	if (!copy(file, 0, &header, sizeof(header)))
		return fail(file, -EINVAL,
			    "it is cut short in its header; copy or record it again");

	result = read_events(file, &header);
	if (result)
		return result;
	/* A recorder that was killed never wrote the size. */
	if (!header.data.size)
		return read_records(file, header.data.offset, file->size);
	if (header.features[0] & 1 << FEATURE_TRACING_DATA)
		copy(file, header.data.offset + header.data.size, &file->facts.tracing_data,
		     sizeof(file->facts.tracing_data));
	read_features(file, &header);
	return read_records(file, header.data.offset, header.data.offset + header.data.size);
}
