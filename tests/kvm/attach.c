/*
 * attach OBJECT HOOK...: asks the opener for each hook in turn, as the daemon does
 * when modules load, and prints what became of it. For test guests only.
 */
#include <event2/event.h>
#include <string.h>

#include "kernel/opener_bpf.h"

static void on_done(void *owner, int error, const char *message)
{
	if (!error)
		return;
	fprintf(stderr, "attach: %s\n", message);
	exit(1);
}

int main(int argc, char **argv)
{
	static const char *const states[] = { "untried", "attached", "absent", "failed" };
	struct event_base *loop;
	struct opener_bpf *bpf;

	if (argc < 3 || access("/etc/hyptraced-test-guest", F_OK) < 0) {
		fputs("Usage, in a test guest: attach OBJECT HOOK...\n", stderr);
		return 2;
	}
	loop = event_base_new();
	bpf = opener_bpf_new(loop, argv[1], on_done, NULL);
	for (int i = 2; i < argc; i++) {
		opener_bpf_attach(bpf, argv[i]);
		event_base_dispatch(loop);
	}
	for (int i = 2; i < argc; i++) {
		const struct opener_hook *hook = opener_bpf_hook(bpf, argv[i]);

		printf("%s %s %s\n", argv[i], states[hook->state], hook->section);
	}
	opener_bpf_free(bpf);
	event_base_free(loop);
	return 0;
}
