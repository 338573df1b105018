/* vms.h: where each VM's time went, as the host sees it. */
#pragma once

#include "render/domain.h"

/* Of the hyp section; nothing if it has no such figures. Verdict first. */
void print_vms(const json_t *section, const struct snapshot_look *look);
