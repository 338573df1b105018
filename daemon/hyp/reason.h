/* reason.h: the name under which a stay is counted. */
#pragma once

#include "hyp/event.h"

/* For the stays of a source that gave them no reason. */
#define HYP_REASON_UNKNOWN "unknown"
/* For all reasons past the limit. */
#define HYP_REASON_OVERFLOW "(others)"

/* Of an enter, a hypercall, an SMC or a memory abort; or of an event of another kind. */
void hyp_reason_of(const struct hyp_event *event, char name[HYP_NAME_BYTES]);
