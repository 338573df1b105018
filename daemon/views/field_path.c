#include "views/field_path.h"

#include <math.h>
#include <string.h>

#define ITEM_BYTES 256

struct walk {
	void (*visit)(void *owner, const struct field_table *table, const struct field *field,
		      const void *object, const char *item);
	void *owner;
};

/* The first field of *@path, which moves to the next name or to the end. */
static const struct field *step(const struct field_table *table, const char **path)
{
	size_t length = strcspn(*path, ".[");
	const struct field *field = table ? field_find(table, *path, length) : NULL;

	*path += length;
	if (field && field->type == FIELD_LIST && strncmp(*path, "[]", 2) == 0)
		*path += 2;
	if (**path == '.' && (*path)[1])
		++*path;
	else if (**path)
		return NULL;
	return field;
}

const struct field *field_path_find(const struct field_table *table, const char *path)
{
	const struct field *field = step(table, &path);

	return field && *path ? field_path_find(field->table, path) : field;
}

static void name_item(const struct field_table *table, const void *item, char *name)
{
	const struct field *vm = field_find(table, "vm", strlen("vm"));
	const char *owner = vm && field_text(vm, item) ? "vm" : "process";

	for (const struct field *field = table->fields; field < table->fields + table->count;
	     field++) {
		bool is_text = field->type == FIELD_TEXT || field->type == FIELD_STRING;
		size_t used = strlen(name);

		/* A thread's number alone says little. */
		if (!(field->flags & FIELD_LABEL) && strcmp(field->name, owner) != 0)
			continue;
		if (is_text && field_text(field, item))
			snprintf(name + used, ITEM_BYTES - used, "%s%s %s", used ? ", " : "",
				 field->label ?: field->name, field_text(field, item));
		else if (!isnan(field_number(field, item)))
			snprintf(name + used, ITEM_BYTES - used, "%s%s %lld", used ? ", " : "",
				 field->name, llround(field_number(field, item)));
	}
}

static void descend(const struct walk *walk, const struct field_table *table, const void *object,
		    const char *path, const char *name)
{
	const struct field *field = object ? step(table, &path) : NULL;
	char item_name[ITEM_BYTES];
	const void *item;

	if (!field)
		return;
	if (!*path) {
		walk->visit(walk->owner, table, field, object, name);
	} else if (field->type != FIELD_LIST) {
		descend(walk, field->table, field_child(field, object), path, name);
	} else {
		for (size_t i = 0; (item = field_item(field, object, i)); i++) {
			snprintf(item_name, sizeof(item_name), "%s", name);
			name_item(field->table, item, item_name);
			descend(walk, field->table, item, path, item_name);
		}
	}
}

void field_path_visit(const struct field_table *table, const void *object, const char *path,
		      void (*visit)(void *owner, const struct field_table *table,
				    const struct field *field, const void *object,
				    const char *item),
		      void *owner)
{
	descend(&(struct walk){ visit, owner }, table, object, path, "");
}
