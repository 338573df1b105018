/* The fence that a client names, against a model that remembers one. */
#include "common/text.h"
#include "fence/model.h"
#include "fence/why.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static struct fence_model *model;

/* LeakSanitizer does not look for pointers in the pages that the model reserves. */
static void free_model(void)
{
	fence_model_free(model);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const struct fence_limits limits = { NS_PER_S, NS_PER_S };
	static struct explanation answer;
	struct why_request request = { .frame = UNKNOWN, .crtc = UNKNOWN };
	struct call call = { .parameters = &request };

	if (!model) {
		struct fact fact = fact_new(FACT_INIT, 1);

		fact.fence = fence_id(1, 1);
		model = fence_model_new(&limits);
		atexit(free_model);
		fence_model_feed(model, &fact);
	}
	text_copy(request.fence, sizeof(request.fence), (const char *)data, size);
	if (why_answer(model, &call, &answer) < 0 && !call.error[0])
		abort();
	return 0;
}
