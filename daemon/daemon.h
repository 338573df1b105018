/* daemon.h: the life of the live daemon: lock, socket, signals and systemd. */
#pragma once

#include "config.h"

#define RUNTIME_DIR "/run/hyptraced"
#define STATE_DIR "/var/lib/hyptraced"
#define SOCKET_NAME "hyptraced.sock"
#define SOCKET_PATH RUNTIME_DIR "/" SOCKET_NAME
#define HTTP_SOCKET_PATH RUNTIME_DIR "/http.sock"

struct daemon_options {
	/* NULL for the default, which need not exist. */
	const char *config;
	/* NULL for the one that systemd passes, else the default. */
	const char *socket;
	const char *runtime_dir;
	const char *state_dir;
};

/* Each logs why it fails and returns -errno. */
int daemon_read_config(const struct daemon_options *options, struct config *config);
/* A reload rewrites @config, which stays the caller's. */
int daemon_run(const struct daemon_options *options, struct config *config);
int daemon_restore(const struct daemon_options *options);
