/* identity.h: who a vCPU's thread is, from /proc. */
#pragma once

#include "hyp/tally.h"

/* Fills in the rest from identity->tid; leaves it as it is if the thread is gone. */
void hyp_identify(struct hyp_identity *identity);
