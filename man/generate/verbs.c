/* hyptracectl(1) and its completion, from the table of verbs. */
#include <string.h>

#include "generate.h"
#include "roff.h"
#include "verb.h"

static const char *const examples[][2] = {
	{ "hyptracectl snapshot --last 10s", "Where the last ten seconds went." },
	{ "hyptracectl stream --hyp --min 5ms", "Long stays and guest runs, as they end." },
	{ "hyptracectl --file trace.dat why", "What made the last late frame of a capture late." },
	{ "sudo hyptracectl record -o today.txt -- ./benchmark", "Every event of one run." },
	{ "hyptracectl diff good.txt today.txt", "Whether that run is worse than an earlier one." },
};

static void describe_options(FILE *out, const struct option_spec *option)
{
	for (; option && option->name; option++) {
		char term[64];

		if (option->letter)
			snprintf(term, sizeof(term), "-%c, --%s", option->letter, option->name);
		else
			snprintf(term, sizeof(term), "--%s", option->name);
		roff_term(out, term, option->argument);
		roff_text(out, "%s", option->help);
	}
}

void generate_client_manual(FILE *out, const struct product *product)
{
	roff_begin(out, "hyptracectl", 1, "ask hyptraced, or a capture, what the machine did");
	fputs(".SH SYNOPSIS\n", out);
	roff_text(out, "hyptracectl [--file CAPTURE | --socket PATH] VERB [OPTION...]");
	fputs(".SH DESCRIPTION\n", out);
	roff_text(out,
		  "It prints tables on a terminal and JSON into a pipe. Reading needs root or the "
		  "group hyptraced; whatever changes state or shows addresses needs root.\n"
		  "With --file it replays the capture in private, so it needs neither the daemon "
		  "nor root. The capture may be hypervisor trace text, ftrace or trace-cmd text, "
		  "trace.dat, a Perfetto trace or perf.data, plain or gzipped; its kind is found "
		  "from its bytes.");
	describe_options(out, global_options);
	fputs(".SH VERBS\n", out);
	for (const struct verb *const *verb = verbs; *verb; verb++) {
		fputs(".SS ", out);
		roff_text(out, "%s%s%s", (*verb)->name, (*verb)->usage[0] ? " " : "",
			  (*verb)->usage);
		roff_text(out, "%s.\n%s", (*verb)->summary, (*verb)->description ?: "");
		describe_options(out, (*verb)->options);
	}
	fputs(".SH EXAMPLES\n", out);
	for (size_t i = 0; i < ARRAY_SIZE(examples); i++) {
		roff_term(out, examples[i][0], NULL);
		roff_text(out, "%s", examples[i][1]);
	}
	fputs(".SH EXIT STATUS\n", out);
	roff_text(out, "0 for a result, with any warnings on standard error; 1 for a failure; 2 "
		       "for a wrong call. check and diff have their own, given above.");
	fputs(".SH ENVIRONMENT\n", out);
	roff_term(out, "NO_COLOR", NULL);
	roff_text(out, "If it is set and not empty, there is no colour.");
	roff_term(out, "TMPDIR", NULL);
	roff_text(out, "Where a gzipped or piped trace.dat or perf.data is unpacked, 2 GiB at "
		       "most; /var/tmp if it is not set.");
	roff_end(out);
}

static void list_options(FILE *out, const struct option_spec *option)
{
	for (; option && option->name; option++)
		fprintf(out, " --%s", option->name);
}

void generate_completion(FILE *out, const struct product *product)
{
	fputs("# shellcheck shell=bash\n# Made by `make reference` from the table of verbs.\n\n"
	      "_hyptracectl() {\n\tlocal word words='' typed=${COMP_WORDS[COMP_CWORD]}\n\n"
	      "\tfor word in \"${COMP_WORDS[@]:1:COMP_CWORD-1}\"; do\n"
	      "\t\t[ -z \"$words\" ] || break\n\t\tcase $word in\n",
	      out);
	for (const struct verb *const *verb = verbs; *verb; verb++) {
		fprintf(out, "\t\t%s) words='--help", (*verb)->name);
		list_options(out, (*verb)->options);
		fputs("' ;;\n", out);
	}
	fputs("\t\tesac\n\tdone\n\tif [[ $typed == -* ]]; then\n\t\twords+='", out);
	list_options(out, global_options);
	fputs("'\n\telif [[ -n $words || ${COMP_WORDS[COMP_CWORD - 1]} =~ ^--(", out);
	for (const struct option_spec *option = global_options; option->name; option++)
		if (option->argument)
			fprintf(out, "%s%s", option == global_options ? "" : "|", option->name);
	fputs(")$ ]]; then\n\t\t# The shell then offers files.\n\t\twords=''\n\telse\n\t\twords='",
	      out);
	for (const struct verb *const *verb = verbs; *verb; verb++)
		fprintf(out, "%s%s", verb == verbs ? "" : " ", (*verb)->name);
	fputs("'\n\tfi\n\tmapfile -t COMPREPLY < <(compgen -W \"$words\" -- \"$typed\" | sort "
	      "-u)\n}\n\n"
	      "complete -o default -F _hyptracectl hyptracectl\n",
	      out);
}
