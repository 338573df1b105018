/* The methods Profiles and Profile. */
#include <errno.h>
#include <inttypes.h>

#include "common/text.h"
#include "core/memory.h"
#include "etm/methods.h"
#include "profile/warnings.h"

struct parameters {
	char binary[IMAGE_PATH_BYTES];
	char format[32];
};

/* What a call does next. With no spool it has nothing to save or load. */
enum stage { STAGE_CHOOSE, STAGE_SAVED, STAGE_LOAD, STAGE_RENDER, STAGE_SEND };

struct profiling {
	struct field_list binaries;
	const char *reason;
	struct binary_row about;
	uint64_t evictions;
	struct field_list warnings;
	uint64_t base;
	bool empty_dynsym;
	struct field_bytes data;

	struct etm *etm;
	enum stage stage;
	/* The worker has it; if the client leaves meanwhile, the job's end frees it. */
	bool lent;
	bool closed;
	bool listed;
	struct spool spool;
	struct parameters parameters;
	struct binary_row *rows;
	const struct profile_format *format;
	struct store_binary chosen;
	/* With a spool: its list of binaries, and then the chosen one's profile. */
	struct profile_store *catalogue;
	struct spool_cursor cursor;
	struct profile_store *loaded;
	const char *refusal;
	struct profile_warnings examined;
	struct buffer text;
	size_t sent;
};

static const struct field profiles_rows[] = {
	FIELD(struct profiling, binaries, LIST, "With a spool, all of it is counted.",
	      .table = &etm_binary_fields),
	FIELD(struct profiling, reason, STRING, "Why the list is empty, if it is."),
};
const struct field_table profiles_reply_fields =
	FIELD_TABLE("ProfileList", struct profiling, profiles_rows);

static const struct field parameter_rows[] = {
	FIELD(struct parameters, binary, TEXT,
	      "A path, a file name or a build id; it may be left out if there is only one."),
	FIELD(struct parameters, format, TEXT, PROFILE_FORMATS "; autofdo if it is left out."),
};
const struct field_table profile_parameter_fields =
	FIELD_TABLE("ProfileRequest", struct parameters, parameter_rows);

static const struct field warning_rows[] = {
	FIELD(struct profile_warning, text, TEXT, "What is amiss, and what to do."),
};
static const struct field_table warning_fields =
	FIELD_TABLE("ProfileWarning", struct profile_warning, warning_rows);

static const struct field reply_rows[] = {
	FIELD(struct profiling, about, OBJECT, "The binary.", .table = &etm_binary_fields),
	FIELD(struct profiling, evictions, NUMBER,
	      "Parts of any binary's profile that did not fit in memory."),
	FIELD_AS("lost_share", struct profiling, examined.lost_share, REAL,
		 "The part of this binary's counts that was lost to a limit or a cut input."),
	FIELD_AS("lost_stacks", struct profiling, examined.lost_stacks, NUMBER,
		 "Its call stacks that were lost likewise."),
	FIELD(struct profiling, warnings, LIST, "What a user must know of this profile.",
	      .table = &warning_fields),
	FIELD_AS("binary_file", struct profiling, chosen.file, TEXT,
		 "Where a replay found the binary."),
	FIELD_AS("debug_file", struct profiling, chosen.debug_file, TEXT,
		 "The separate file that has its line tables."),
	FIELD(struct profiling, base, ADDRESS,
	      "The address of its first segment, if that is known."),
	FIELD(struct profiling, empty_dynsym, BOOL,
	      "Its table of dynamic symbols is empty, at which eu-unstrip fails."),
	FIELD(struct profiling, data, BYTES, "The next piece of the file; it may be empty."),
};
const struct field_table profile_reply_fields =
	FIELD_TABLE("ProfilePiece", struct profiling, reply_rows);

static struct profiling *begin(struct etm *self, struct call *call)
{
	struct profiling *profiling = memory_new(1, sizeof(*profiling));

	call->reply = call->state = profiling;
	profiling->etm = self;
	return profiling;
}

static void profiling_free(struct profiling *profiling)
{
	free(profiling->rows);
	store_free(profiling->catalogue);
	store_free(profiling->loaded);
	spool_cursor_close(&profiling->cursor);
	buffer_free(&profiling->text);
	free(profiling);
}

void profile_close(void *self, struct call *call)
{
	struct profiling *profiling = call->state;

	if (profiling && profiling->lent)
		profiling->closed = true;
	else if (profiling)
		profiling_free(profiling);
}

static void take_back(void *owner)
{
	struct profiling *profiling = owner;

	profiling->lent = false;
	if (profiling->closed)
		profiling_free(profiling);
}

static void lend(struct profiling *profiling, struct store_job job)
{
	job.owner = profiling;
	profiling->lent = true;
	profiling->spool = profiling->etm->spool;
	stores_give(profiling->etm, job);
}

static void list_spool(void *owner)
{
	struct profiling *profiling = owner;

	profiling->catalogue = store_new(&store_file_limits);
	spool_list(&profiling->spool, profiling->catalogue);
}

/* It comes straight after list_spool(): a save between them would lose these from both. */
static void list_unsaved(void *owner)
{
	struct profiling *profiling = owner;
	const struct etm *self = profiling->etm;
	const struct store_binary *binary;

	TABLE_FOR_EACH(self->model->store->binaries, binary) {
		const struct store_binary *fresh =
			binary->build_id.size ? table_find(self->unsaved->binaries, &binary->key) :
						binary;
		struct store_binary *entry, before;

		if (!fresh)
			continue;
		entry = table_get(profiling->catalogue->binaries, &binary->key, NULL);
		before = *entry;
		*entry = *fresh;
		entry->instructions += before.instructions;
		entry->joined_windows += before.joined_windows;
	}
	take_back(profiling);
}

/* The binaries to choose from: those of the spool and those that it lacks. NULL until known. */
static const struct profile_store *catalogue_of(struct etm *self, struct profiling *profiling)
{
	if (!profiling->listed && !self->work.pending) {
		profiling->listed = true;
		if (self->unsaved)
			lend(profiling, (struct store_job){ list_spool, list_unsaved });
	}
	if (!profiling->listed || profiling->lent)
		return NULL;
	return profiling->catalogue ?: self->model->store;
}

static int compare_rows(const void *left, const void *right)
{
	const struct binary_row *a = left, *b = right;

	return (a->share < b->share) - (a->share > b->share) ?: strcmp(a->binary, b->binary);
}

static bool is_named(const char *path, const char *name)
{
	return !name[0] || strcmp(path, name) == 0 || strcmp(basename(path), name) == 0;
}

/* SPE gives branches, and no ranges. */
static bool has_profile(const struct store_binary *binary)
{
	return binary->instructions || binary->edge_total;
}

static const struct missing_code *worst_missing(const struct etm *self, const char *name)
{
	const struct missing_code *missing, *worst = NULL;

	TABLE_FOR_EACH(self->model->missing, missing)
		if (is_named(missing->path, name) && (!worst || missing->count > worst->count))
			worst = missing;
	return worst;
}

/* Why there is no profile of @name. With @others, some binary has one. */
static const char *explain_nothing(const struct etm *self, const char *name, bool others,
				   struct buffer *out)
{
	const struct missing_code *missing = worst_missing(self, name);
	const struct status *status = &self->report.status;
	struct etm_counts total = etm_model_total(self->model);

	if (missing)
		buffer_printf(out, "the profile is empty: the code of %.200s is missing (%s); %s",
			      missing->path[0] ? missing->path : "the traced addresses",
			      missing->reason,
			      self->environment->live ?
				      "`snapshot --etm` lists what is lacking" :
				      "give --symfs the folder that holds the very files that ran");
	else if (others)
		buffer_printf(
			out,
			"no window has caught %.200s; `profile --list` shows what has a profile",
			name);
	else if (!status_is_collecting(status))
		buffer_printf(out, "the profile is empty: %s", status->reason);
	else if (!self->environment->live && !total.windows)
		buffer_printf(
			out,
			"the profile is empty: nothing in the inputs ran in code that they name");
	else if (!total.windows)
		buffer_printf(
			out,
			"the profile is empty: no window has been taken yet; wait for a burst");
	else
		buffer_printf(out,
			      "the profile is empty: of %" PRIu64 " windows, %" PRIu64
			      " caught nothing in scope and %" PRIu64
			      " were dropped; `stream --etm --history` says why",
			      total.windows, total.empty_windows, total.dropped_windows);
	return buffer_string(out);
}

int profiles_next(void *self, struct call *call)
{
	struct profiling *profiling = call->state;
	const struct profile_store *store = catalogue_of(self, profiling);
	const struct store_binary *binary;
	size_t count = 0;
	uint64_t whole;

	if (!store)
		return CALL_WAIT;
	whole = store_instructions(store);
	profiling->rows = memory_new(table_count(store->binaries), sizeof(*profiling->rows));
	TABLE_FOR_EACH(store->binaries, binary)
		if (has_profile(binary))
			etm_report_binary(&profiling->rows[count++], binary, whole);
	qsort(profiling->rows, count, sizeof(*profiling->rows), compare_rows);
	profiling->binaries = (struct field_list){ profiling->rows, count };
	if (!count)
		profiling->reason = explain_nothing(self, "", false, &profiling->text);
	return CALL_DONE;
}

int profiles_call(void *self, struct call *call)
{
	begin(self, call);
	return profiles_next(self, call);
}

static int choose(struct etm *self, struct call *call, const struct profile_store *store)
{
	struct profiling *profiling = call->state;
	const char *name = profiling->parameters.binary;
	bool one_build = true;
	uint64_t whole = store_instructions(store);
	const struct store_binary *binary;
	size_t count = 0;

	TABLE_FOR_EACH(store->binaries, binary) {
		if (has_profile(binary) && store_names(binary, name)) {
			one_build &= !count || (binary->build_id.size &&
						build_id_equal(&binary->build_id,
							       &profiling->chosen.build_id));
			profiling->chosen = *binary;
			count++;
		}
	}
	if (!count)
		return call_fail(call, -ENOENT, "%s",
				 explain_nothing(self, name, whole, &profiling->text));
	if (count > 1 && one_build)
		return call_fail(call, -EINVAL,
				 "the inputs count the addresses of %.200s in different ways; give "
				 "--symfs the folder that holds it",
				 profiling->chosen.path);
	if (count > 1)
		return call_fail(
			call, -EINVAL,
			"%zu binaries fit; name one by its path or build id, from `profile --list`",
			count);
	etm_report_binary(&profiling->about, &profiling->chosen, whole);
	return 0;
}

static int begin_profile(struct etm *self, struct call *call)
{
	struct profiling *profiling = call->state;
	const struct profile_store *store = catalogue_of(self, profiling);
	int result = store ? choose(self, call, store) : 0;

	if (!store || result)
		return result;
	profiling->stage = STAGE_RENDER;
	if (self->unsaved && profiling->chosen.build_id.size) {
		profiling->stage = STAGE_SAVED;
		stores_save(self);
	}
	return 0;
}

static int begin_loading(const struct etm *self, struct call *call)
{
	struct profiling *profiling = call->state;

	if (self->spool_error && table_find(self->unsaved->binaries, &profiling->chosen.key))
		return call_fail(
			call, self->spool_error,
			"the spool cannot be written (%s); free some disk, or raise spool_quota",
			strerror(-self->spool_error));
	profiling->evictions = self->spool_evictions;
	profiling->loaded = profiling->cursor.reader.store = store_new(&store_file_limits);
	profiling->stage = STAGE_LOAD;
	return 0;
}

/* A slice to a job, so that the worker's other jobs go on meanwhile. */
static void load_slice(void *owner)
{
	struct profiling *profiling = owner;

	if (!spool_load(&profiling->spool, &profiling->chosen.build_id, &profiling->cursor))
		profiling->stage = STAGE_RENDER;
}

/* Other inputs, that need no file, may have given it a profile all the same. */
static bool lacked_file(const struct etm *self, const struct store_binary *binary)
{
	const struct missing_code *missing;

	TABLE_FOR_EACH(self->model->missing, missing)
		if (missing->absent.size && build_id_equal(&missing->absent, &binary->build_id))
			return true;
	return false;
}

static const char *write_profile(struct profiling *profiling, const struct profile_store *store,
				 const struct store_binary *binary)
{
	struct profile_warnings *examined = &profiling->examined;

	profiling->base = binary->layout.text_size ? binary->layout.base : UNKNOWN;
	profiling->empty_dynsym = binary->layout.empty_dynsym;
	if (binary->layout.lines != LINES_SEPARATE)
		profiling->chosen.debug_file[0] = '\0';
	if (!profile_examine(examined, store, binary, profiling->format))
		return "it is empty: its input was cut, or all its counts were pushed out of "
		       "memory";
	if (!profiling->etm->environment->live && lacked_file(profiling->etm, binary))
		profile_warn_of_absence(examined, binary);
	profiling->warnings = (struct field_list){ examined->items, examined->count };
	return profiling->format->write(&profiling->text, store, binary);
}

static void render(void *owner)
{
	struct profiling *profiling = owner;
	const struct profile_store *store = profiling->loaded ?: profiling->etm->model->store;
	const struct store_binary *binary = table_find(store->binaries, &profiling->chosen.key);

	if (binary)
		profiling->refusal = write_profile(profiling, store, binary);
	else
		profiling->refusal = profiling->loaded ?
					     "the spool no longer holds it; raise spool_quota" :
					     "newer ones have pushed it out; a spool keeps more";
	if (!profiling->refusal && profiling->text.failed)
		profiling->refusal = "it is larger than 64 MiB; use another format";
	profiling->evictions += store_evictions(store);
	store_free(TAKE_PTR(profiling->loaded));
	profiling->stage = STAGE_SEND;
}

static int send_piece(struct call *call, struct profiling *profiling)
{
	size_t size = MIN(profiling->text.length - profiling->sent, CHUNK_BYTES);

	if (profiling->refusal)
		return call_fail(call, -ENOENT, "no %s profile of %.160s: %s",
				 profiling->format->name, profiling->chosen.path,
				 profiling->refusal);
	profiling->data = (struct field_bytes){ profiling->text.data + profiling->sent, size };
	profiling->sent += size;
	return profiling->sent < profiling->text.length ? CALL_MORE : CALL_DONE;
}

int profile_next(void *owner, struct call *call)
{
	struct profiling *profiling = call->state;
	struct etm *self = owner;
	int result = 0;

	while (!result) {
		if (profiling->lent || (profiling->stage != STAGE_SEND && self->work.pending))
			return CALL_WAIT;
		if (profiling->stage == STAGE_CHOOSE)
			result = begin_profile(self, call);
		else if (profiling->stage == STAGE_SAVED)
			result = begin_loading(self, call);
		else if (profiling->stage == STAGE_LOAD)
			lend(profiling, (struct store_job){ load_slice, take_back });
		else if (profiling->stage == STAGE_RENDER)
			lend(profiling, (struct store_job){ render, take_back,
							    .borrows_stores = !profiling->loaded });
		else
			return send_piece(call, profiling);
	}
	return result;
}

int profile_call(void *owner, struct call *call)
{
	const struct parameters *parameters = call->parameters;
	struct profiling *profiling = begin(owner, call);

	profiling->parameters = *parameters;
	profiling->format =
		profile_format_find(parameters->format[0] ? parameters->format : "autofdo");
	if (!profiling->format)
		return call_fail(call, -EINVAL, "\"%s\" is no profile format; use " PROFILE_FORMATS,
				 parameters->format);
	return profile_next(owner, call);
}
