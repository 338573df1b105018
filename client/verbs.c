/* The table of verbs, in the order of the help. */
#include "verb.h"

extern const struct verb status_verb, snapshot_verb, stream_verb, why_verb, frames_verb, top_verb,
	check_verb, metrics_verb, record_verb, diff_verb, mark_verb, incidents_verb, export_verb,
	profile_verb, report_verb;

const struct verb *const verbs[] = {
	&status_verb, &snapshot_verb, &stream_verb, &why_verb,	&frames_verb, &top_verb,
	&check_verb,  &metrics_verb,  &record_verb, &diff_verb, &mark_verb,   &incidents_verb,
	&export_verb, &profile_verb,  &report_verb, NULL,
};

const struct option_spec global_options[] = {
	{ "file", "CAPTURE",
	  "Answer from a capture, not from the daemon; - is standard input. Profiles merge: give "
	  "several, or folders." },
	{ "symfs", "DIR", "The root under which traced code and its debug files lie." },
	{ "btf", "FILE", "With --file: name hypercalls from its kernel's BTF or vmlinux." },
	{ "config", "FILE", "With --file: take limits and health rules from this configuration." },
	{ "socket", "PATH", "Ask the daemon that listens here." },
	{ "json", NULL, "Print JSON, as is done when the output is no terminal." },
	{ "text", NULL, "Print for people, as is done on a terminal." },
	{ "help", NULL, "Describe the verb, or list the verbs.", 'h' },
	{ "version", NULL, "Print the version." },
	{ 0 },
};
