/* methods.h: the calls of the etm domain; methods.c lists them. */
#pragma once

#include "etm/state.h"

/* Of a file on its way out, in each reply. */
#define CHUNK_BYTES (192U << 10)

extern const struct field_table profiles_reply_fields;
int profiles_call(void *self, struct call *call);
int profiles_next(void *self, struct call *call);

extern const struct field_table profile_parameter_fields, profile_reply_fields;
int profile_call(void *self, struct call *call);
int profile_next(void *self, struct call *call);

/* Of both Profiles and Profile. */
void profile_close(void *self, struct call *call);

extern const struct field_table functions_reply_fields;
int functions_call(void *self, struct call *call);
int functions_next(void *self, struct call *call);
void functions_close(void *self, struct call *call);

extern const struct field_table etm_record_parameter_fields, etm_record_reply_fields;
int etm_record_call(void *self, struct call *call);
int etm_record_next(void *self, struct call *call);
void etm_record_close(void *self, struct call *call);
