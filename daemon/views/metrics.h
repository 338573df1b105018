/* metrics.h: the method Metrics: the snapshot, the status and the health as Prometheus text. */
#pragma once

#include "views/hub.h"
#include "views/prometheus.h"

extern const struct view_ops metrics_view;

/* Every metric that the method can give. */
void metrics_for_each(const struct hub *hub,
		      void (*visit)(void *owner, const struct metric *metric), void *owner);
