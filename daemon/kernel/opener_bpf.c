#include "kernel/opener_bpf.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>

#include "common/socket.h"
#include "common/text.h"
#include "core/memory.h"

struct opener_bpf {
	struct event_base *loop;
	void (*done)(void *owner, int error, const char *message);
	void *owner;
	struct opener_call *call;
	bool again;
	struct opener_bpf_request request;
	struct opener_bpf_answer known;
	/* Until the first answer, the borrowed ones. */
	int maps[OPENER_BPF_MAPS];
	size_t borrowed_count;
	int links[OPENER_BPF_HOOKS];
};

struct opener_bpf *opener_bpf_new(struct event_base *loop, const char *object,
				  void (*done)(void *owner, int error, const char *message),
				  void *owner)
{
	struct opener_bpf *bpf = memory_new(1, sizeof(*bpf));

	bpf->loop = loop;
	bpf->done = done;
	bpf->owner = owner;
	TEXT_SET(bpf->request.object, object);
	memset(bpf->links, -1, sizeof(bpf->links));
	return bpf;
}

void opener_bpf_free(struct opener_bpf *bpf)
{
	if (!bpf)
		return;
	opener_cancel(bpf->call);
	close_all(bpf->links, OPENER_BPF_HOOKS);
	close_all(bpf->maps, bpf->known.map_count);
	free(bpf);
}

void opener_bpf_size_map(struct opener_bpf *bpf, const char *map, uint32_t entries)
{
	for (size_t i = 0; i < ARRAY_SIZE(bpf->request.sizes); i++) {
		struct opener_map *size = &bpf->request.sizes[i];

		if (size->name[0])
			continue;
		TEXT_SET(size->name, map);
		size->entries = entries;
		return;
	}
}

void opener_bpf_borrow_map(struct opener_bpf *bpf, const struct opener_bpf *lender, const char *map)
{
	TEXT_SET(bpf->request.borrowed[bpf->borrowed_count], map);
	bpf->maps[bpf->borrowed_count++] = opener_bpf_map(lender, map);
}

static bool is_whole(const struct opener_answer *answer)
{
	const struct opener_bpf_answer *body = answer->body;
	size_t links = 0;

	if (answer->size != sizeof(*body) || body->map_count > OPENER_BPF_MAPS ||
	    body->hook_count > OPENER_BPF_HOOKS)
		return false;
	for (size_t i = 0; i < body->hook_count; i++)
		links += body->hooks[i].state == HOOK_ATTACHED;
	return answer->fd_count == body->map_count + links;
}

/* One build lists its maps and hooks in one order, and the opener refuses another build. */
static void adopt(struct opener_bpf *bpf, struct opener_answer *answer)
{
	const struct opener_bpf_answer *body = answer->body;
	int *link = answer->fds + body->map_count;

	if (!bpf->known.build) {
		bpf->known = *body;
		for (size_t i = 0; i < body->map_count; i++)
			bpf->maps[i] = TAKE_FD(answer->fds[i]);
	}
	for (size_t i = 0; i < body->hook_count; i++) {
		if (body->hooks[i].state != HOOK_UNTRIED)
			bpf->known.hooks[i] = body->hooks[i];
		if (body->hooks[i].state == HOOK_ATTACHED) {
			bpf->links[i] = TAKE_FD(*link);
			link++;
		}
	}
}

static void ask(struct opener_bpf *bpf);

static void on_answer(void *owner, struct opener_answer *answer)
{
	struct opener_bpf *bpf = owner;

	bpf->call = NULL;
	if (!answer->error && !is_whole(answer)) {
		answer->error = -EPROTO;
		answer->message = "hyptraced-opener is of another version than the daemon";
	}
	if (!answer->error)
		adopt(bpf, answer);
	if (bpf->again)
		ask(bpf);
	bpf->done(bpf->owner, answer->error, answer->message);
}

static void add_names(char *list, size_t size, const char *names)
{
	size_t length = strlen(list);

	snprintf(list + length, size - length, "%s ", names);
}

static void ask(struct opener_bpf *bpf)
{
	struct opener_bpf_request *request = &bpf->request;
	struct opener_question question = { .item = "bpf",
					    .body = request,
					    .size = sizeof(*request),
					    .fds = bpf->maps,
					    .fd_count =
						    bpf->known.map_count ?: bpf->borrowed_count };

	request->build = bpf->known.build;
	request->attached[0] = '\0';
	for (size_t i = 0; i < bpf->known.hook_count; i++)
		if (bpf->links[i] >= 0)
			add_names(request->attached, sizeof(request->attached),
				  bpf->known.hooks[i].name);
	bpf->again = false;
	bpf->call = opener_ask(bpf->loop, &question, on_answer, bpf);
}

void opener_bpf_attach(struct opener_bpf *bpf, const char *hooks)
{
	char *wanted = bpf->request.wanted;
	bool all = !hooks || (bpf->again && !wanted[0]);

	if (all || !bpf->again)
		wanted[0] = '\0';
	if (!all && !strstr(wanted, hooks))
		add_names(wanted, sizeof(bpf->request.wanted), hooks);
	if (bpf->call)
		bpf->again = true;
	else
		ask(bpf);
}

bool opener_bpf_busy(const struct opener_bpf *bpf)
{
	return bpf->call;
}

static int find_hook(const struct opener_bpf *bpf, const char *name)
{
	for (unsigned int i = 0; i < bpf->known.hook_count; i++)
		if (strcmp(bpf->known.hooks[i].name, name) == 0)
			return (int)i;
	return -1;
}

const struct opener_hook *opener_bpf_hook(const struct opener_bpf *bpf, const char *name)
{
	static const struct opener_hook untried;
	int index = find_hook(bpf, name);

	return index < 0 ? &untried : &bpf->known.hooks[index];
}

int opener_bpf_link(const struct opener_bpf *bpf, const char *name)
{
	int index = find_hook(bpf, name);

	return index < 0 ? -ENOENT : bpf->links[index];
}

bool opener_bpf_judge(const struct opener_bpf *bpf, const struct wanted_hook *hooks, size_t count,
		      struct status *status, unsigned int *sight)
{
	status_set_running(status);
	for (const struct wanted_hook *wanted = hooks; wanted < hooks + count; wanted++) {
		const struct opener_hook *hook = opener_bpf_hook(bpf, wanted->name);

		if (hook->state == HOOK_ATTACHED) {
			*sight |= wanted->sight;
			continue;
		}
		status_set(status, wanted->loss ? STATE_DEGRADED : STATE_UNAVAILABLE,
			   "Use Linux 6.1 or later; see journalctl -u 'hyptraced-opener@*'.",
			   "BPF cannot attach to %s (%s), so %s", hook->section,
			   strerror(-hook->error), wanted->loss ?: "nothing is seen");
		if (!wanted->loss)
			return false;
	}
	return true;
}

static int find_map(const struct opener_bpf *bpf, const char *name)
{
	for (unsigned int i = 0; i < bpf->known.map_count; i++)
		if (strcmp(bpf->known.maps[i].name, name) == 0)
			return (int)i;
	return -1;
}

int opener_bpf_map(const struct opener_bpf *bpf, const char *name)
{
	int index = find_map(bpf, name);

	return index < 0 ? -ENOENT : bpf->maps[index];
}

size_t opener_bpf_entries(const struct opener_bpf *bpf, const char *name)
{
	int index = find_map(bpf, name);

	return index < 0 ? 0 : bpf->known.maps[index].entries;
}

void *opener_bpf_mmap(const struct opener_bpf *bpf, const char *name, size_t value_bytes,
		      size_t count)
{
	int index = find_map(bpf, name);
	void *values;

	if (index < 0 || bpf->known.maps[index].value_bytes != value_bytes)
		return NULL;
	values = mmap(NULL, value_bytes * count, PROT_READ | PROT_WRITE, MAP_SHARED,
		      bpf->maps[index], 0);
	return values == MAP_FAILED ? NULL : values;
}
