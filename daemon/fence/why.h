/* why.h: finds the frame or fence that a user asks about. */
#pragma once

#include "core/method.h"
#include "fence/explain.h"

/* The collector's operation explain(). */
int why_answer(const struct fence_model *model, struct call *call, struct explanation *out);
