#include "views/incident_store.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <jansson.h>
#include <sys/stat.h>

#include "common/draft.h"
#include "common/file.h"
#include "common/order.h"
#include "common/text.h"
#include "core/json.h"
#include "core/memory.h"

#define LIST_BYTES (INCIDENT_LIMIT * sizeof(struct incident))

static const struct field rows[] = {
	FIELD(struct incident, format, NUMBER, "The version of its files."),
	FIELD(struct incident, id, NUMBER, "Its number, for Export."),
	FIELD(struct incident, trigger, TEXT, "rule or mark."),
	FIELD(struct incident, rule, TEXT, "The health rule that broke."),
	FIELD(struct incident, text, TEXT, "What the rule found, or the note of the mark."),
	FIELD(struct incident, critical, BOOL, "The rule is a critical one."),
	FIELD(struct incident, uid, NUMBER, "The user who marked it."),
	FIELD(struct incident, unix_ns, NUMBER, "When it was triggered, in Unix time."),
	FIELD(struct incident, time_ns, NUMBER, "The same on the trace's clock."),
	FIELD(struct incident, from_ns, NUMBER, "Where its trace begins."),
	FIELD(struct incident, spans, NUMBER, "The spans in its trace."),
	FIELD(struct incident, troubles, NUMBER, "Those that were late, stuck or failed."),
	FIELD(struct incident, size_bytes, NUMBER, "The size of its trace."),
	FIELD(struct incident, kernel, TEXT, "The kernel that was running."),
	FIELD(struct incident, why, JSON,
	      "What the method Why said then, under frame, fence or vm, for each that had trouble "
	      "in its time.",
	      .flags = FIELD_DETAIL),
};
const struct field_table incident_fields = FIELD_TABLE("Incident", struct incident, rows);

static const char *path_of(const struct incident_store *store, uint64_t id, const char *suffix,
			   char path[PATH_MAX])
{
	snprintf(path, PATH_MAX, "%s/%" PRIu64 "%s", store->folder, id, suffix);
	return path;
}

static void read_field(const struct field *field, const json_t *value, struct incident *incident)
{
	void *at = (char *)incident + field->offset;

	if (field->type == FIELD_TEXT)
		text_set(at, field->size, json_string_value(value));
	else if (field->type == FIELD_BOOL)
		*(bool *)at = json_is_true(value);
	else if (field->type == FIELD_NUMBER && json_is_integer(value) &&
		 json_integer_value(value) >= 0)
		*(uint64_t *)at = json_integer_value(value);
}

static bool read_incident(const struct incident_store *store, uint64_t id,
			  struct incident *incident)
{
	json_auto_t *description = NULL;
	char path[PATH_MAX];
	struct stat trace;
	char text[INCIDENT_WHY_BYTES + 4096];

	file_read(text, sizeof(text), "%s", path_of(store, id, ".json", path));
	description = json_loads(text, 0, NULL);
	field_clear(&incident_fields, incident);
	for (size_t i = 0; i < ARRAY_SIZE(rows); i++)
		read_field(&rows[i], json_object_get(description, rows[i].name), incident);
	if (incident->format != INCIDENT_FORMAT || incident->id != id ||
	    stat(path_of(store, id, ".pftrace", path), &trace) < 0 ||
	    (uint64_t)trace.st_size != incident->size_bytes)
		return false;
	if (json_is_object(json_object_get(description, "why")))
		incident->why = json_dumps(json_object_get(description, "why"), JSON_COMPACT);
	return true;
}

static void take_entry(struct incident_store *store, int folder, const char *name)
{
	char path[PATH_MAX];
	char *suffix;
	uint64_t id = strtoull(name, &suffix, 10);

	if (*name < '1' || *name > '9' || id > UINT32_MAX)
		return;
	if (!strcmp(suffix, ".json")) {
		store->next_id = MAX(store->next_id, id + 1);
		if (store->count < INCIDENT_LIMIT &&
		    read_incident(store, id, &store->incidents[store->count]))
			store->count++;
		else
			store->unreadable++;
	} else if (!strcmp(suffix, ".pftrace") &&
		   !file_exists("%s", path_of(store, id, ".json", path))) {
		unlinkat(folder, name, 0);
	}
}

static int by_id(const void *left, const void *right)
{
	const struct incident *a = left, *b = right;

	return order(a->id, b->id);
}

void incident_store_open(struct incident_store *store, const char *state_dir)
{
	DIR *folder;

	*store = (struct incident_store){ .incidents = memory_reserve(LIST_BYTES), .next_id = 1 };
	if (!state_dir)
		return;
	snprintf(store->folder, sizeof(store->folder), "%s/incidents", state_dir);
	draft_sweep(store->folder);
	folder = opendir(store->folder);
	if (!folder)
		return;
	for (const struct dirent *entry; (entry = readdir(folder));)
		take_entry(store, dirfd(folder), entry->d_name);
	closedir(folder);
	qsort(store->incidents, store->count, sizeof(*store->incidents), by_id);
}

void incident_store_close(struct incident_store *store)
{
	worker_finish(store->worker, &store->work);
	for (size_t i = 0; i < store->count; i++)
		free(store->incidents[i].why);
	memory_release(store->incidents, LIST_BYTES);
}

static int write_files(const struct incident_store *store, const struct buffer *description)
{
	CLEANUP(cleanup_close) int folder = -1;
	char trace_path[PATH_MAX];
	char path[PATH_MAX];
	int result;

	if (mkdir(store->folder, 0700) < 0 && errno != EEXIST)
		return -errno;
	result = file_replace(path_of(store, store->fresh.id, ".pftrace", trace_path),
			      store->trace.data, store->trace.length);
	if (!result)
		result = file_replace(path_of(store, store->fresh.id, ".json", path),
				      description->data, description->length);
	if (result) {
		unlink(trace_path);
		return result;
	}
	/* The new names must last before older incidents go. */
	folder = open(store->folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (folder >= 0)
		fsync(folder);
	return 0;
}

static void remove_leaving(const struct incident_store *store)
{
	char path[PATH_MAX];

	for (size_t i = 0; i < store->count; i++) {
		if (!store->files[i].goes)
			continue;
		unlink(path_of(store, store->incidents[i].id, ".json", path));
		unlink(path_of(store, store->incidents[i].id, ".pftrace", path));
	}
}

static void write_fresh(void *self)
{
	CLEANUP(buffer_free) struct buffer description = {};
	struct incident_store *store = self;

	json_write(&description, &incident_fields, &store->fresh, FIELD_DETAIL);
	buffer_add_char(&description, '\n');
	store->result = description.failed || store->trace.failed ?
				-ENOMEM :
				write_files(store, &description);
	if (!store->result)
		remove_leaving(store);
}

static void list_fresh(void *self)
{
	struct incident_store *store = self;
	size_t kept = 0;

	buffer_free(&store->trace);
	if (store->result) {
		free(TAKE_PTR(store->fresh.why));
		return;
	}
	for (size_t i = 0; i < store->count; i++) {
		if (store->files[i].goes)
			free(store->incidents[i].why);
		else
			store->incidents[kept++] = store->incidents[i];
	}
	store->incidents[kept] = store->fresh;
	store->count = kept + 1;
	store->next_id++;
}

uint64_t incident_store_used_bytes(const struct incident_store *store)
{
	uint64_t bytes = 0;

	for (size_t i = 0; i < store->count; i++)
		bytes += store->incidents[i].size_bytes;
	return bytes;
}

/* Anyone may mark, so marks must not push out all that the rules found, nor the reverse. */
static void choose_leaving(struct incident_store *store, uint64_t quota_bytes)
{
	for (size_t i = 0; i <= store->count; i++) {
		const struct incident *incident =
			i < store->count ? &store->incidents[i] : &store->fresh;

		store->files[i] = (struct quota_file){ incident->size_bytes,
						       !strcmp(incident->trigger, "mark") };
	}
	quota_choose((struct quota){ quota_bytes, INCIDENT_LIMIT, .keeps_newest = true },
		     store->files, store->count + 1);
}

void incident_store_save(struct incident_store *store, const struct incident *incident,
			 struct buffer *trace, uint64_t quota_bytes)
{
	store->fresh = *incident;
	store->fresh.format = INCIDENT_FORMAT;
	store->fresh.id = store->next_id;
	store->fresh.size_bytes = trace->length;
	store->trace = *trace;
	*trace = (struct buffer){};
	choose_leaving(store, quota_bytes);
	store->saving = true;
	store->work = (struct work){ write_fresh, list_fresh, store };
	worker_give(store->worker, &store->work);
}

int incident_store_poll(struct incident_store *store)
{
	if (store->work.pending)
		return -EINPROGRESS;
	store->saving = false;
	return store->result;
}

const struct incident *incident_store_find(const struct incident_store *store, uint64_t id)
{
	const struct incident key = { .id = id };

	return bsearch(&key, store->incidents, store->count, sizeof(key), by_id);
}

int incident_store_open_trace(const struct incident_store *store, uint64_t id)
{
	char path[PATH_MAX];
	int fd;

	fd = open(path_of(store, id, ".pftrace", path), O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
	return fd < 0 ? -errno : fd;
}
