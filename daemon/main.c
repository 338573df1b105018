#include <getopt.h>
#include <limits.h>

#include "common/file.h"
#include "config.h"
#include "core/log.h"
#include "daemon.h"

#define EXIT_USAGE 2
/* As sysexits.h has it; the unit does not restart after it. */
#define EXIT_CONFIG 78

static const char usage[] =
	"Usage: hyptraced [--config FILE] [--socket PATH] [--runtime-dir DIR] [--state-dir DIR]\n"
	"       hyptraced --replay FILE --socket PATH [--symfs DIR] [--btf FILE]\n"
	"                 [--config FILE]\n"
	"       hyptraced --check-config [--config FILE]\n"
	"       hyptraced --restore [--runtime-dir DIR]\n"
	"\n"
	"Keeps hypervisor residency, fence chains and instruction trace in memory,\n"
	"and serves them on a Unix socket. Start it with `systemctl start hyptraced`.\n"
	"\n"
	"  --config FILE   read this, not " CONFIG_PATH "\n"
	"  --socket PATH   listen here, not at " SOCKET_NAME " in the runtime folder\n"
	"  --runtime-dir DIR  for the lock, the socket and what must be put back;\n"
	"                  not " RUNTIME_DIR "\n"
	"  --state-dir DIR for incidents and profiles; not " STATE_DIR "\n"
	"  --replay FILE   serve the figures of a capture; trace nothing\n"
	"  --symfs DIR     the root under which that capture's code lies\n"
	"  --btf FILE      its kernel's BTF or vmlinux, for the names of hypercalls\n"
	"  --check-config  report the configuration's faults and exit\n"
	"  --restore       undo what a killed daemon left in the kernel and exit\n"
	"  --help, --version\n";

static const struct option long_options[] = {
	{ "config", required_argument, NULL, 'c' },
	{ "socket", required_argument, NULL, 's' },
	{ "replay", required_argument, NULL, 'r' },
	{ "symfs", required_argument, NULL, 'y' },
	{ "btf", required_argument, NULL, 'y' },
	{ "runtime-dir", required_argument, NULL, 'R' },
	{ "state-dir", required_argument, NULL, 'S' },
	{ "check-config", no_argument, NULL, 'k' },
	{ "restore", no_argument, NULL, 'u' },
	{ "help", no_argument, NULL, 'h' },
	{ "version", no_argument, NULL, 'V' },
	{ 0 },
};

/* The file readers are in a program of their own, which takes the same options. */
static int run_replay(const struct daemon_options *options, char **argv)
{
	char path[PATH_MAX];

	if (!options->socket) {
		log_error("--replay needs --socket PATH; or use `hyptracectl --file FILE VERB`");
		return EXIT_USAGE;
	}
	file_find_program(path, sizeof(path), "hyptraced-replay");
	execv(path, argv);
	log_error("cannot run %s: %m; install hyptraced again", path);
	return EXIT_FAILURE;
}

static int run(int mode, const struct daemon_options *options, char **argv)
{
	CLEANUP(config_free) struct config config = { 0 };

	if (mode == 'r')
		return run_replay(options, argv);
	if (mode == 'u')
		return daemon_restore(options) < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
	if (daemon_read_config(options, &config) < 0)
		return EXIT_CONFIG;
	return mode != 'k' && daemon_run(options, &config) < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}

int main(int argc, char **argv)
{
	struct daemon_options options = { .runtime_dir = RUNTIME_DIR, .state_dir = STATE_DIR };
	bool of_replay = false;
	bool wrong = false;
	int option, mode = 0;

	while ((option = getopt_long(argc, argv, "h", long_options, NULL)) != -1) {
		if (option == 'h' || option == 'V') {
			fputs(option == 'h' ? usage : PACKAGE_STRING "\n", stdout);
			return EXIT_SUCCESS;
		}
		if (option == 'c')
			options.config = optarg;
		else if (option == 's')
			options.socket = optarg;
		else if (option == 'R')
			options.runtime_dir = optarg;
		else if (option == 'S')
			options.state_dir = optarg;
		else if (option == 'y')
			of_replay = true;
		else if (option == '?' || mode)
			wrong = true;
		else
			mode = option;
	}
	if (wrong || optind < argc || (of_replay && mode != 'r')) {
		fputs(usage, stderr);
		return EXIT_USAGE;
	}
	return run(mode, &options, argv);
}
