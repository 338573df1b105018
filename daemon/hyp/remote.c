#include "hyp/remote.h"

#include <errno.h>

#include "core/memory.h"
#include "core/worker.h"
#include "kernel/held.h"
#include "kernel/opener.h"

struct hyp_remote {
	const struct environment *environment;
	void (*replied)(void *owner, const struct hyp_remote_reply *reply);
	void *owner;
	struct work asking;
	struct work closing;
	bool restores;

	struct remote_request request;
	/* The answers to "remote", and to the last "pipes". */
	struct held claim;
	struct held more;
	struct held *latest;
};

static const struct remote_answer *claimed(const struct hyp_remote *remote)
{
	const struct remote_answer *answer = remote->claim.body;

	return answer && answer->status.state == STATE_RUNNING ? answer : NULL;
}

static void ask(void *self)
{
	struct hyp_remote *remote = self;
	bool first = remote->latest == &remote->claim;
	struct opener_question question = { first ? "remote" : "pipes",
					    &remote->request,
					    sizeof(remote->request),
					    first ? NULL : &remote->claim.fds[REMOTE_INOTIFY],
					    !first,
					    .command = remote->environment->opener };
	struct opener_call *call = NULL;

	held_ask(remote->latest, &call, &question, sizeof(struct remote_answer));
	opener_cancel(call);
}

static void tell(void *self)
{
	struct hyp_remote *remote = self;
	struct held *held = remote->latest;
	struct hyp_remote_reply reply = { held->error, held->message, held->unanswered,
					  held->body };

	if (held->fd_count) {
		reply.pipes = held->fds + held->fd_count - reply.answer->cpu_count;
		reply.formats = reply.pipes - reply.answer->format_count;
	}
	if (remote->replied)
		remote->replied(remote->owner, &reply);
}

/* Tracing is stopped from here too, in case the opener is out of reach. */
static void give_back(void *self)
{
	struct hyp_remote *remote = self;
	bool ours = claimed(remote);

	if (ours)
		held_switch(remote->claim.fds[REMOTE_TRACING_ON], false);
	held_close(&remote->claim);
	held_close(&remote->more);
	if (ours && remote->restores)
		opener_restore(remote->environment->opener, PART_REMOTE);
}

struct hyp_remote *
hyp_remote_new(const struct environment *environment,
	       void (*replied)(void *owner, const struct hyp_remote_reply *reply), void *owner)
{
	struct hyp_remote *remote = memory_new(1, sizeof(*remote));

	*remote = (struct hyp_remote){ environment, replied, owner, .asking = { ask, tell, remote },
				       .closing = { give_back, free, remote } };
	return remote;
}

void hyp_remote_free(struct hyp_remote *remote)
{
	if (!remote)
		return;
	remote->replied = NULL;
	remote->restores = !remote->environment->exiting;
	worker_give(remote->environment->worker, &remote->closing);
}

void hyp_remote_ask(struct hyp_remote *remote, const struct remote_request *request)
{
	remote->request = *request;
	remote->latest = remote->latest ? &remote->more : &remote->claim;
	worker_give(remote->environment->worker, &remote->asking);
}

bool hyp_remote_is_asking(const struct hyp_remote *remote)
{
	return remote->asking.pending;
}

int hyp_remote_fd(const struct hyp_remote *remote, size_t which)
{
	return remote->claim.fds[which];
}

/* An event that someone adds to ours does no harm, and is counted under its name. */
bool hyp_remote_mend_events(const struct hyp_remote *remote)
{
	bool changed = false;

	for (size_t i = 0; i < claimed(remote)->switch_count; i++) {
		int fd = remote->claim.fds[REMOTE_SWITCHES + i];

		if (held_is_on(fd) != 0)
			continue;
		held_switch(fd, true);
		changed = true;
	}
	return changed;
}
