/* recorder.h: the flight recorder. Its name is "incidents", as its stream's is. */
#pragma once

#include "views/hub.h"

extern const struct view_ops recorder_view;
