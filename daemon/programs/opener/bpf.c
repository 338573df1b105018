/*
 * The item "bpf": loads one embedded object and attaches its hooks.
 *
 * libbpf loads an object whole or not at all, and reads the kernel's BTF each
 * time. So each round loads the next alternative of every open hook together,
 * and only if that fails each of them alone. All loads share the first one's maps.
 */
#include <bpf/libbpf.h>
#include <errno.h>
#include <string.h>

#include "common/hash.h"
#include "common/text.h"
#include "kernel/opener_bpf_wire.h"
#include "programs/opener/objects.h"
#include "programs/opener/ops.h"

#define MAP_LIMIT_BYTES (256ULL << 20)
#define ALTERNATIVES 9
#define BIT(index) (1ULL << (index))

struct loader {
	struct opener_bpf_request request;
	struct opener_bpf_answer *answer;
	const struct embedded_object *source;
	const int *borrowed;
	size_t borrowed_count;
	bool have_maps;
	int maps[OPENER_BPF_MAPS];
	int links[OPENER_BPF_HOOKS];
	/* Of each hook, the alternatives that have been tried. */
	unsigned int tried[OPENER_BPF_HOOKS];
};

/* Constants belong to one load; all else is state, and shared. */
static bool is_shared(const struct bpf_map *map)
{
	return !(bpf_map__map_flags(map) & BPF_F_RDONLY_PROG) || !bpf_map__is_internal(map);
}

static const char *map_name(const struct bpf_map *map)
{
	return strchr(bpf_map__name(map), '.') ?: bpf_map__name(map);
}

static int prepare_map(const struct loader *loader, struct bpf_map *map)
{
	for (size_t i = 0; i < loader->borrowed_count; i++)
		if (strncmp(loader->request.borrowed[i], map_name(map), OPENER_NAME_BYTES) == 0)
			return bpf_map__reuse_fd(map, loader->borrowed[i]);
	for (size_t i = 0; i < ARRAY_SIZE(loader->request.sizes); i++) {
		const struct opener_map *size = &loader->request.sizes[i];
		uint64_t entry_bytes = bpf_map__key_size(map) + bpf_map__value_size(map);

		if (strncmp(size->name, map_name(map), sizeof(size->name)) != 0)
			continue;
		if (!size->entries || size->entries * MAX(entry_bytes, 1) > MAP_LIMIT_BYTES)
			return -E2BIG;
		return bpf_map__set_max_entries(map, size->entries);
	}
	return 0;
}

/* With its maps sized or reused, and no program chosen. NULL and errno on failure. */
static struct bpf_object *open_object(const struct loader *loader)
{
	LIBBPF_OPTS(bpf_object_open_opts, options, .object_name = loader->source->name);
	struct bpf_object *object =
		bpf_object__open_mem(loader->source->bytes, loader->source->size, &options);
	struct bpf_program *program;
	struct bpf_map *map;
	size_t index = 0;
	int result = 0;

	if (!object)
		return NULL;
	bpf_object__for_each_program(program, object)
		bpf_program__set_autoload(program, false);
	bpf_object__for_each_map(map, object)
		if (is_shared(map) && !result)
			result = loader->have_maps ? bpf_map__reuse_fd(map, loader->maps[index++]) :
						     prepare_map(loader, map);
	errno = -result;
	return result ? NULL : object;
}

/* A loaded object is never closed: that would close its maps. */
static int load(struct loader *loader, struct bpf_object *object)
{
	int result = bpf_object__load(object);
	struct bpf_map *map;
	size_t index = 0;

	if (result || loader->have_maps)
		return result;
	bpf_object__for_each_map(map, object)
		if (is_shared(map))
			loader->maps[index++] = bpf_map__fd(map);
	loader->have_maps = true;
	return 0;
}

static struct bpf_program *find_alternative(const struct bpf_object *object, const char *hook,
					    unsigned int number)
{
	char name[OPENER_NAME_BYTES + 16];
	struct bpf_program *program;

	snprintf(name, sizeof(name), "%s__%u", hook, number);
	program = bpf_object__find_program_by_name(object, name);
	return program || number > 1 ? program : bpf_object__find_program_by_name(object, hook);
}

/* A refusal says more than a later alternative's absence, so it stands. */
static void note(struct opener_hook *hook, const struct bpf_program *program, enum hook_state state,
		 int error)
{
	if (state == HOOK_ABSENT && hook->state == HOOK_FAILED)
		return;
	TEXT_SET(hook->section, bpf_program__section_name(program));
	hook->state = state;
	hook->error = error;
}

static const char *target_of(const char *section)
{
	const char *slash = strchr(section, '/');

	return slash ? slash + 1 : section;
}

static bool is_absent(const struct opener_hook *hook, struct bpf_program *program)
{
	const char *target = target_of(bpf_program__section_name(program));

	if (hook->state == HOOK_ABSENT && strcmp(target_of(hook->section), target) == 0)
		return true;
	return bpf_program__type(program) == BPF_PROG_TYPE_TRACING &&
	       bpf_program__set_attach_target(program, 0, target) < 0;
}

/* The hook's next alternative that may exist, set to load; NULL if it has none left. */
static struct bpf_program *choose(struct loader *loader, struct bpf_object *object, size_t index)
{
	struct opener_hook *hook = &loader->answer->hooks[index];

	for (; loader->tried[index] < ALTERNATIVES; loader->tried[index]++) {
		struct bpf_program *program =
			find_alternative(object, hook->name, loader->tried[index] + 1);

		if (program && !is_absent(hook, program)) {
			bpf_program__set_autoload(program, true);
			return program;
		}
		if (program)
			note(hook, program, HOOK_ABSENT, -ENOENT);
	}
	return NULL;
}

static void attach(struct loader *loader, size_t index, struct bpf_program *program, int load_error)
{
	struct opener_hook *hook = &loader->answer->hooks[index];
	struct bpf_link *link = load_error ? NULL : bpf_program__attach(program);
	int error = load_error ?: -errno;

	loader->tried[index]++;
	if (!link) {
		note(hook, program, !load_error && error == -ENOENT ? HOOK_ABSENT : HOOK_FAILED,
		     error);
		return;
	}
	note(hook, program, HOOK_ATTACHED, 0);
	loader->links[index] = bpf_link__fd(link);
	loader->tried[index] = ALTERNATIVES;
}

/* Tries the next alternative of @hooks, a mask. 1 if they do not load together. */
static int try_together(struct loader *loader, uint64_t hooks)
{
	struct bpf_program *programs[OPENER_BPF_HOOKS] = { 0 };
	struct bpf_object *object = open_object(loader);
	size_t chosen = 0;
	int result;

	if (!object)
		return -errno;
	for (size_t i = 0; i < loader->answer->hook_count; i++)
		if (hooks & BIT(i) && (programs[i] = choose(loader, object, i)))
			chosen++;

	result = chosen ? load(loader, object) : 0;
	for (size_t i = 0; i < loader->answer->hook_count; i++)
		if (programs[i] && (!result || chosen == 1))
			attach(loader, i, programs[i], result);
	if (result || !chosen)
		bpf_object__close(object);
	return result && chosen > 1;
}

static uint64_t open_hooks(const struct loader *loader)
{
	uint64_t hooks = 0;

	for (size_t i = 0; i < loader->answer->hook_count; i++)
		if (loader->tried[i] < ALTERNATIVES)
			hooks |= BIT(i);
	return hooks;
}

static int attach_all(struct loader *loader)
{
	struct bpf_object *object;
	uint64_t hooks;

	while ((hooks = open_hooks(loader))) {
		int result = try_together(loader, hooks);
		bool apart = result > 0;

		for (size_t i = 0; apart && i < OPENER_BPF_HOOKS && result >= 0; i++)
			if (hooks & BIT(i))
				result = try_together(loader, BIT(i));
		if (result < 0)
			return result;
	}
	if (loader->have_maps)
		return 0;
	object = open_object(loader);
	return object ? load(loader, object) : -errno;
}

static bool is_listed(const char *list, const char *name)
{
	size_t length = strlen(name);

	for (const char *at = list; (at = strstr(at, name)); at++)
		if ((at == list || at[-1] == ' ') && at[length] == ' ')
			return true;
	return false;
}

static int list_hook(struct loader *loader, const char *program)
{
	const struct opener_bpf_request *request = &loader->request;
	struct opener_bpf_answer *answer = loader->answer;
	char name[OPENER_NAME_BYTES];

	text_copy(name, sizeof(name), program,
		  (strstr(program, "__") ?: strchr(program, '\0')) - program);
	for (size_t i = 0; i < answer->hook_count; i++)
		if (strcmp(answer->hooks[i].name, name) == 0)
			return 0;
	if (answer->hook_count == OPENER_BPF_HOOKS)
		return -E2BIG;

	if (is_listed(request->attached, name) ||
	    (request->wanted[0] && !is_listed(request->wanted, name)))
		loader->tried[answer->hook_count] = ALTERNATIVES;
	TEXT_SET(answer->hooks[answer->hook_count].name, name);
	answer->hook_count++;
	return 0;
}

static int list_map(struct opener_bpf_answer *answer, const struct bpf_map *map)
{
	struct opener_map *entry;

	if (answer->map_count == OPENER_BPF_MAPS)
		return -E2BIG;
	entry = &answer->maps[answer->map_count++];
	TEXT_SET(entry->name, map_name(map));
	entry->entries = bpf_map__max_entries(map);
	entry->value_bytes = bpf_map__value_size(map);
	return 0;
}

static int list_contents(struct loader *loader)
{
	struct bpf_object *object = open_object(loader);
	struct bpf_program *program;
	struct bpf_map *map;
	int result = 0;

	if (!object)
		return -errno;
	bpf_object__for_each_program(program, object)
		result = result ?: list_hook(loader, bpf_program__name(program));
	bpf_object__for_each_map(map, object)
		if (is_shared(map))
			result = result ?: list_map(loader->answer, map);
	bpf_object__close(object);
	return result;
}

static int take_request(struct loader *loader, struct op_request *op)
{
	struct opener_bpf_request *request = &loader->request;
	int result;

	memcpy(request, op->body, sizeof(*request));
	request->object[sizeof(request->object) - 1] = '\0';
	request->wanted[sizeof(request->wanted) - 1] = '\0';
	request->attached[sizeof(request->attached) - 1] = '\0';
	for (loader->source = embedded_objects; loader->source->name; loader->source++)
		if (strcmp(loader->source->name, request->object) == 0)
			break;
	if (!loader->source->name)
		return op_fail(op, -ENOENT, "no BPF object \"%s\"", request->object);

	loader->answer->build = hash_bytes(loader->source->bytes, loader->source->size) | 1;
	result = list_contents(loader);
	if (result)
		return op_fail(op, result, "cannot open the BPF object %s at this size: %s",
			       request->object, strerror(-result));
	if (!request->build) {
		loader->borrowed = op->given_fds;
		loader->borrowed_count = MIN(op->given_count, ARRAY_SIZE(request->borrowed));
		return 0;
	}
	if (request->build != loader->answer->build || op->given_count != loader->answer->map_count)
		return op_fail(op, -ESTALE, "hyptraced was upgraded: restart it");
	memcpy(loader->maps, op->given_fds, op->given_count * sizeof(int));
	loader->have_maps = true;
	return 0;
}

static int serve(struct op_request *op)
{
	struct loader loader = { .answer = op->answer };
	int result = take_request(&loader, op);

	if (result)
		return result;
	result = attach_all(&loader);
	if (result)
		return op_fail(op, result, "the kernel refused the BPF object %s: %s",
			       loader.request.object, strerror(-result));

	for (size_t i = 0; i < loader.answer->map_count; i++)
		op_give(op, loader.maps[i]);
	for (size_t i = 0; i < loader.answer->hook_count; i++)
		if (loader.answer->hooks[i].state == HOOK_ATTACHED)
			op_give(op, loader.links[i]);
	op->answer_bytes = sizeof(*loader.answer);
	return 0;
}

_Static_assert(sizeof(struct opener_bpf_request) <= OPENER_REQUEST_BYTES, "it fits a message");
_Static_assert(sizeof(struct opener_bpf_answer) <= OPENER_ANSWER_BYTES, "it fits a message");

const struct opener_op bpf_op = { "bpf", sizeof(struct opener_bpf_request), serve };
