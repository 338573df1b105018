/* why.h: finds the frame or fence that a user asks about. */
#pragma once

#include "core/method.h"
#include "fence/explain.h"

struct why_request {
	uint64_t frame;
	uint64_t crtc;
	char device[SPAN_NAME_BYTES];
	char fence[48];
};

extern const struct field_table why_request_fields;

/* Answers @call, whose parameters are a struct why_request, with @out. */
int why_answer(const struct fence_model *model, struct call *call, struct explanation *out);
