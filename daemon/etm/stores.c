/*
 * What walks a whole store or touches the spool runs on the worker. Only a window changes a
 * store, so windows wait in the burst's thread while a job has one.
 */
#include "etm/state.h"

/* A store of this many edges is ranked in under a millisecond, so a snapshot need not lag. */
#define RANK_AT_ONCE_EDGES 4096

bool stores_are_lent(const struct etm *self)
{
	return self->rank_work.pending || (self->work.pending && self->job.borrows_stores);
}

static void hold_windows(const struct etm *self)
{
	if (self->thread)
		burst_thread_hold(self->thread, stores_are_lent(self));
}

static void rank(void *owner)
{
	struct etm *self = owner;

	etm_rank(&self->next_ranking, self->model->store);
}

static void on_ranked(void *owner)
{
	struct etm *self = owner;

	self->report.ranking = self->next_ranking;
	hold_windows(self);
}

void stores_rank(struct etm *self)
{
	const struct profile_store *store = self->model->store;
	bool small = table_count(store->edges) <= RANK_AT_ONCE_EDGES;

	if (self->rank_work.pending || !etm_ranking_is_due(&self->report.ranking, self->model))
		return;
	self->rank_work = (struct work){ rank, on_ranked, self };
	worker_give(small ? NULL : self->environment->worker, &self->rank_work);
	hold_windows(self);
}

static void save(void *owner)
{
	struct spool_save *saving = &((struct etm *)owner)->saving;

	saving->error = spool_save(&saving->spool, saving->store);
	if (saving->error)
		return;
	saving->evictions = store_evictions(saving->store);
	store_free(saving->store);
	saving->store = store_new(&store_live_limits);
}

static void on_saved(void *owner)
{
	struct etm *self = owner;

	self->spool = self->saving.spool;
	self->unsaved = self->saving.store;
	self->spool_error = self->saving.error;
	self->spool_evictions += self->saving.evictions;
}

/* What did not fit the old quota is still in self->unsaved, and is tried again. */
static void apply_quota(struct etm *self)
{
	self->spool.quota_bytes = self->next_quota_bytes;
	if (!self->spool.quota_bytes) {
		store_free(TAKE_PTR(self->unsaved));
		self->spool_error = 0;
		return;
	}
	snprintf(self->spool.folder, sizeof(self->spool.folder), "%s/profiles",
		 self->environment->state_dir);
	self->unsaved = self->unsaved ?: store_new(&store_live_limits);
	self->next_save_ns = 0;
	self->save_due = true;
}

/* The save of a stop comes before the quota of the start that follows it. */
static void tend_spool(struct etm *self)
{
	if (self->work.pending)
		return;
	self->save_due = self->save_due && self->unsaved;
	if (!self->save_due && self->spool.quota_bytes != self->next_quota_bytes)
		apply_quota(self);
	if (!self->save_due)
		return;
	self->save_due = false;
	self->saving = (struct spool_save){ self->spool, self->unsaved };
	stores_give(self, (struct store_job){ save, on_saved, self, .borrows_stores = true });
}

static void run_job(void *owner)
{
	struct etm *self = owner;

	self->job.work(self->job.owner);
}

static void end_job(void *owner)
{
	struct etm *self = owner;

	self->job.done(self->job.owner);
	tend_spool(self);
	hold_windows(self);
}

void stores_give(struct etm *self, struct store_job job)
{
	self->job = job;
	self->work = (struct work){ run_job, end_job, self, .serving = job.owner != self };
	worker_give(self->environment->worker, &self->work);
	hold_windows(self);
}

void stores_save(struct etm *self)
{
	self->save_due = true;
	tend_spool(self);
}

void stores_set_quota(struct etm *self, uint64_t quota_bytes)
{
	self->next_quota_bytes = quota_bytes;
	tend_spool(self);
}

void stores_finish(struct etm *self)
{
	worker_finish(self->environment->worker, &self->rank_work);
	worker_finish(self->environment->worker, &self->work);
}
