#include "parts.h"

#include <errno.h>

#include "budget.h"
#include "etm/collector.h"
#include "fence/collector.h"
#include "hyp/collector.h"
#include "kernel/proc.h"
#include "kvm/collector.h"
#include "sched/collector.h"
#include "views/health.h"
#include "views/history.h"
#include "views/metrics.h"
#include "views/overview.h"
#include "views/recorder.h"
#include "views/rules.h"
#include "views/snapshot.h"
#include "views/stream.h"
#include "views/why.h"

/* They start, stop and go in this order, so one may use those after it. */
static const struct collector_ops *const collectors[] = {
	&hyp_collector, &fence_collector, &etm_collector, &kvm_collector, &sched_collector,
};

/* A view may look up those before it when it is created. */
static const struct view_ops *const views[] = {
	&overview_view, &snapshot_view, &stream_view,	&health_view, &metrics_view,
	&history_view,	&why_view,	&recorder_view, &budget_view,
};

_Static_assert(ARRAY_SIZE(collectors) <= HUB_COLLECTOR_LIMIT, "raise HUB_COLLECTOR_LIMIT");
_Static_assert(ARRAY_SIZE(views) <= HUB_VIEW_LIMIT, "raise HUB_VIEW_LIMIT");

int parts_read_config(struct config *config, const char *path, bool must_exist)
{
	for (size_t i = 0; i < ARRAY_SIZE(collectors); i++)
		if (collectors[i]->settings)
			config_add(config, collectors[i]->settings);
	for (size_t i = 0; i < ARRAY_SIZE(views); i++)
		if (views[i]->settings)
			config_add(config, views[i]->settings);
	if (!path)
		return 0;
	if (config_read(config, path, must_exist) < 0)
		return -EINVAL;
	return rules_check(config_values(config, &rules_settings), collectors,
			   ARRAY_SIZE(collectors));
}

void parts_create(struct hub *hub, const struct config *config)
{
	hub->environment.threads = threads_new();
	if (hub->environment.live) {
		hub->environment.proc = proc_new(&hub->environment);
		hub->foreign_pids = !proc_is_usable(hub->environment.proc);
	}
	for (size_t i = 0; i < ARRAY_SIZE(collectors); i++) {
		const struct collector_ops *ops = collectors[i];
		void *self = ops->create(&hub->environment, config_values(config, ops->settings));

		hub->collectors[hub->collector_count++] = (struct collector){ ops, self };
	}
	for (size_t i = ARRAY_SIZE(collectors); i-- > 0;)
		if (collectors[i]->connect)
			collectors[i]->connect(hub->collectors[i].self, &hub->environment);
	for (size_t i = 0; i < ARRAY_SIZE(views); i++) {
		void *self = views[i]->create(hub, config_values(config, views[i]->settings));

		hub->views[hub->view_count++] = (struct view){ views[i], self };
	}
}

void parts_destroy(struct hub *hub)
{
	while (hub->view_count) {
		const struct view *view = &hub->views[--hub->view_count];

		view->ops->destroy(view->self);
	}
	for (size_t i = 0; i < hub->collector_count; i++)
		hub->collectors[i].ops->destroy(hub->collectors[i].self);
	hub->collector_count = 0;
	proc_free(TAKE_PTR(hub->environment.proc));
	threads_free(TAKE_PTR(hub->environment.threads));
}
