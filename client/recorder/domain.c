#include "domain.h"

const struct domain incidents_domain = { "incidents", "incidents", "Incidents" };
