/* field_path.h: finds values by a path such as "vcpus[].last_10s.wait_share". */
#pragma once

#include "core/field.h"

/* The field at the end of @path; NULL if there is none. */
const struct field *field_path_find(const struct field_table *table, const char *path);

/*
 * Calls @visit for each value that @path leads to: once, or once for each item of
 * a list. @item names the list item by its labels, or is empty.
 */
void field_path_visit(const struct field_table *table, const void *object, const char *path,
		      void (*visit)(void *owner, const struct field_table *table,
				    const struct field *field, const void *object,
				    const char *item),
		      void *owner);
