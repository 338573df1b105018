/* why_stay.h: the method WhyStay, which explains one stay in the hypervisor. */
#pragma once

#include "views/hub.h"
#include "views/span_report.h"

#define STAY_DELAYED_LIMIT 8

struct why;

struct delayed_vcpu {
	char vm[VM_NAME_BYTES];
	uint64_t tid;
	uint64_t delay_ns;
	bool own;
};

struct delayed_frame {
	char device[SPAN_NAME_BYTES];
	uint64_t crtc;
	uint64_t vblank_seq;
	uint64_t delay_ns;
};

/* It points into itself. */
struct stay_account {
	struct field_list inside, before, vcpus, frames;
	struct span_report spans[STORY_SPANS];
	struct delayed_vcpu vcpu_items[STAY_DELAYED_LIMIT];
	struct delayed_frame frame_items[STAY_DELAYED_LIMIT];
};

extern const struct field_table stay_request_fields, stay_account_fields;

/*
 * Looks among the spans that have come since it last did. CALL_WAIT while a capture that goes by
 * may yet hold the stay; after CALL_DONE, ask why_stay(). Either way, free() call->state.
 */
int why_stay_search(struct hub *hub, struct call *call);
int why_stay(const struct hub *hub, struct call *call, struct why *why);
