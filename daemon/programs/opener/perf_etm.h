/* perf_etm.h: the operations of the item "etm". */
#pragma once

#include "kernel/opener_etm.h"
#include "programs/opener/ops.h"

int etm_list_code(struct op_request *op, const struct etm_request *request);
int etm_copy_kernel(struct op_request *op);
