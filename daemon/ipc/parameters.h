/* parameters.h: reads a call's JSON parameters into the struct that its table describes. */
#pragma once

#include <jansson.h>

#include "core/field.h"

/*
 * @table and @given may be NULL. Returns NULL, or the name of the parameter that
 * is unknown, of the wrong type or too long. STRING fields borrow from @given.
 */
const char *parameters_read(const struct field_table *table, json_t *given, void *object);
