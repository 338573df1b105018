/* vms.h: where each VM's time went, as the host sees it. */
#pragma once

#include "render/domain.h"

/* Of the hyp section; nothing if it has no such figures. Verdict first. */
void print_vms(const json_t *section, const struct snapshot_look *look);

/* From this share up, a VM's lost time is pointed out. */
#define NOTABLE_LOSS 0.1

/* What took most of it in one window, such as "behind the VM noisy". */
const char *vm_lost_to(const json_t *figures);
