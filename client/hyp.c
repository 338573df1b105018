#include "domain.h"

const struct domain hyp_domain = { "hyp", "hyp", "Hypervisor" };
