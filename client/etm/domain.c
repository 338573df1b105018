#include "domain.h"

const struct domain etm_domain = { "etm", "etm", "Instruction trace" };
