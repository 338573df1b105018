#include "formats/perf_file.h"

#include <errno.h>
#include <sys/stat.h>

#include "common/hash.h"
#include "common/order.h"
#include "common/text.h"
#include "core/memory.h"
#include "formats/perf_index.h"

#define ID_LIMIT (4 * CPU_LIMIT)
#define BUILD_LIMIT 16384
#define ENTRIES_BYTES (PERF_RECORD_LIMIT * sizeof(struct perf_entry))
#define PIECES_BYTES (PERF_AUXTRACE_LIMIT * sizeof(struct perf_piece))

static int compare_entries(const void *left, const void *right)
{
	const struct perf_entry *a = left, *b = right;

	return order(a->time_ns, b->time_ns) ?: order(a->offset, b->offset);
}

static int compare_pieces(const void *left, const void *right)
{
	const struct perf_piece *a = left, *b = right;

	return order(a->ring, b->ring) ?: order(a->ring_offset, b->ring_offset);
}

static struct perf_file *file_new(int fd)
{
	struct perf_file *file = memory_reserve(sizeof(*file));
	struct stat status;

	file->fd = fd;
	file->size = fstat(fd, &status) < 0 ? 0 : status.st_size;
	file->ids = table_new(ID_LIMIT, sizeof(uint64_t), sizeof(struct perf_id));
	file->builds = table_new(BUILD_LIMIT, sizeof(uint64_t), sizeof(struct perf_build));
	file->entries = memory_reserve(ENTRIES_BYTES);
	file->pieces = memory_reserve(PIECES_BYTES);
	return file;
}

int perf_file_open(int fd, struct perf_file **out, char *error, size_t error_size)
{
	struct perf_file *file = file_new(fd);
	int result = perf_index_build(file);

	if (!result && !file->facts.cpu_count && !file->facts.branch_stacks &&
	    !file->facts.tracepoints) {
		file->error =
			"it holds no tracepoints, no ETMv4 or ETE trace and no branch stacks; "
			"record "
			"with `perf kvm stat record`, `hyptracectl record --etm`, `perf record -e "
			"cs_etm//` or `perf record -b`, or pass SPE through `perf inject "
			"--itrace=il`";
		result = -ENODATA;
	}
	if (result) {
		text_set(error, error_size, file->error);
		perf_file_free(file);
		return result;
	}
	qsort(file->entries, file->entry_count, sizeof(*file->entries), compare_entries);
	qsort(file->pieces, file->piece_count, sizeof(*file->pieces), compare_pieces);
	*out = file;
	return 0;
}

void perf_file_free(struct perf_file *file)
{
	if (!file)
		return;
	table_free(file->ids);
	table_free(file->builds);
	memory_release(file->entries, ENTRIES_BYTES);
	memory_release(file->pieces, PIECES_BYTES);
	memory_release(file, sizeof(*file));
}

const struct perf_facts *perf_file_facts(const struct perf_file *file)
{
	return &file->facts;
}

bool perf_file_next(struct perf_file *file, struct perf_record *record)
{
	while (file->next_entry < file->entry_count) {
		const struct perf_entry *entry = &file->entries[file->next_entry++];

		if (perf_index_read(file, entry->offset, record)) {
			record->time_ns = entry->time_ns;
			return true;
		}
	}
	return false;
}

/* The last piece that sorts at or before @key. */
static const struct perf_piece *find_piece(const struct perf_file *file,
					   const struct perf_piece *key)
{
	size_t low = 0, high = file->piece_count;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (compare_pieces(&file->pieces[middle], key) <= 0)
			low = middle + 1;
		else
			high = middle;
	}
	return low && file->pieces[low - 1].ring == key->ring ? &file->pieces[low - 1] : NULL;
}

bool perf_file_find_trace(const struct perf_file *file, const struct perf_record *aux,
			  struct perf_section *trace)
{
	uint64_t offset = perf_record_u64(aux, 0), size = perf_record_u64(aux, 1);
	/* In snapshot mode the offset is of the end, and the start may be overwritten. */
	bool from_end = perf_record_u64(aux, 2) & PERF_AUX_FLAG_OVERWRITE;
	struct perf_piece key = { file->facts.per_thread ? aux->tid : aux->cpu, offset - from_end };
	const struct perf_piece *piece = find_piece(file, &key);

	if (!piece)
		return false;
	offset -= piece->ring_offset;
	if (from_end) {
		size = MIN(size, offset);
		offset -= size;
	}
	*trace = (struct perf_section){ piece->bytes.offset + offset, size };
	return offset <= piece->bytes.size && size <= piece->bytes.size - offset;
}

struct build_id perf_file_build_id(const struct perf_file *file, const char *path)
{
	uint64_t key = hash_bytes(path, strlen(path));
	const struct perf_build *build = table_find(file->builds, &key);

	return build ? build->id : (struct build_id){ 0 };
}
