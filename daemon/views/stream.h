/* stream.h: the method Stream, which follows one domain's ring of spans. */
#pragma once

#include "views/hub.h"

extern const struct view_ops stream_view;
