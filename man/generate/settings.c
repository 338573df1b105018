/* hyptraced.conf(5) and the default configuration, from the setting tables. */
#include <string.h>

#include "generate.h"
#include "roff.h"
#include "views/rules.h"

#define COMMENT_COLUMNS 76

static void describe_section(FILE *out, const struct setting_table *table, const char *name)
{
	if (table->help) {
		fprintf(out, ".SH [%s%s]\n", table->section, name);
		roff_text(out, "%s", table->help);
	}
	for (const struct setting *setting = table->settings;
	     setting < table->settings + table->count; setting++) {
		char term[96];

		if (!setting->help)
			continue;
		snprintf(term, sizeof(term), "%s =", setting->key);
		roff_term(out, term, setting->fallback);
		roff_text(out, "%s", setting->help);
		for (const char *const *choice = setting->choices; choice && *choice; choice++)
			roff_text(out, "%s%s%s", choice == setting->choices ? "One of: " : "",
				  *choice, choice[1] ? "," : ".");
	}
}

static void describe_default_rules(FILE *out)
{
	fputs(".SH DEFAULT RULES\n", out);
	for (const struct default_rule *rule = default_rules; rule->name; rule++) {
		roff_term(out, rule->name, NULL);
		for (const char *const *pair = rule->settings; *pair; pair += 2) {
			roff_text(out, "%s = %s", pair[0], pair[1]);
			fputs(pair[2] ? ".br\n" : "", out);
		}
	}
}

void generate_config_manual(FILE *out, const struct product *product)
{
	roff_begin(out, "hyptraced.conf", 5, "the configuration of hyptraced");
	fputs(".SH DESCRIPTION\n", out);
	roff_text(
		out,
		"The daemon reads /etc/hyptraced/hyptraced.conf, then the files that end in .conf "
		"in /etc/hyptraced/hyptraced.conf.d by name. The last value of a key counts, and "
		"an empty value restores its default. No file need exist.\n"
		"A line is [section], key = value, or a comment that begins with # or ;. Letter "
		"case, indent, quotes round a value, CRLF and a BOM make no difference. Durations "
		"take ns, us, ms, s, min or h; sizes take B, K, M or G, in powers of 1024; shares "
		"take %%. A file may have 1 MiB, a line 198 bytes and a comment 4095.\n"
		"`hyptraced --check-config` reports every fault with its line. `systemctl reload "
		"hyptraced` applies a change: only the collectors whose section changed are "
		"restarted, and their totals carry on. After a fault the old configuration stays "
		"in force. Each key is shown here with its default.");
	for (size_t i = 0; i < product->config.count; i++) {
		describe_section(out, product->config.tables[i], "");
		if (product->config.tables[i]->named)
			describe_section(out, product->config.tables[i]->named, " NAME");
	}
	describe_default_rules(out);
	roff_end(out);
}

static void write_comment(FILE *out, const char *text)
{
	while (*text) {
		const char *space =
			strlen(text) > COMMENT_COLUMNS ? memrchr(text, ' ', COMMENT_COLUMNS) : NULL;
		size_t length = space ? (size_t)(space - text) : strlen(text);

		fprintf(out, "# %.*s\n", (int)length, text);
		text += length + (space != NULL);
	}
}

void generate_config_file(FILE *out, const struct product *product)
{
	write_comment(out, "Every key is shown with its default; see hyptraced.conf(5). Changes "
			   "are best put in a file of their own in hyptraced.conf.d.");
	for (size_t i = 0; i < product->config.count; i++) {
		const struct setting_table *table = product->config.tables[i];

		if (table->help)
			fprintf(out, "\n[%s]\n", table->section);
		for (size_t j = 0; j < table->count; j++) {
			const struct setting *setting = &table->settings[j];

			if (!setting->help)
				continue;
			write_comment(out, setting->help);
			fprintf(out, "#%s =%s%s\n", setting->key, setting->fallback[0] ? " " : "",
				setting->fallback);
		}
	}
	for (const struct default_rule *rule = default_rules; rule->name; rule++) {
		fprintf(out, "\n#[rule %s]\n", rule->name);
		for (const char *const *pair = rule->settings; *pair; pair += 2)
			fprintf(out, "#%s = %s\n", pair[0], pair[1]);
	}
}
