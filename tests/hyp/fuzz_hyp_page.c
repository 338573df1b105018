/* Android's raw pages, by the formats in tests/hyp/formats, which are constructed. */
#include "formats.h"
#include "hyp/reason.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void take(void *owner, const struct hyp_event *event)
{
	char name[HYP_NAME_BYTES];

	hyp_reason_of(event, name);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static struct hyp_layout *layout;

	layout = layout ?: layout_of_folder("tests/hyp/formats");
	if (!layout)
		abort();
	hyp_page_read(layout, 0, data, size, take, NULL);
	return 0;
}
