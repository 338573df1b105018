/* perf_etm.h: the operations of the item "etm". */
#pragma once

#include "kernel/opener_etm.h"
#include "programs/opener/ops.h"

/* Refuses @request, or takes from it the processes that the daemon may not know of. */
int etm_warrant(struct op_request *op, struct etm_request *request);

int etm_list_code(struct op_request *op, const struct etm_request *request);
int etm_copy_kernel(struct op_request *op);

/* Before and after the events of a CPU are opened. */
int etm_prepare_ring(struct op_request *op, const struct etm_request *request);
int etm_map_ring(struct op_request *op, const struct etm_request *request);
int etm_read_ring(struct op_request *op, const struct etm_request *request);
void etm_release_rings(void);
