#include "domain.h"

const struct domain fence_domain = { "fence", "fences", "Frames and fences" };
