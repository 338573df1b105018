#include "roff.h"

#include <ctype.h>
#include <stdarg.h>

static void escape(FILE *out, const char *text)
{
	for (const char *at = text; *at; at++) {
		if ((*at == '.' || *at == '\'') && (at == text || at[-1] == '\n'))
			fputs("\\&", out);
		if (*at == '\\' || *at == '-')
			fputs(*at == '-' ? "\\-" : "\\e", out);
		else if (*at == '\n')
			fputs("\n.PP\n", out);
		else
			fputc(*at, out);
	}
}

void roff_begin(FILE *out, const char *name, int section, const char *summary)
{
	fputs(".\\\" Made by `make reference` from the tables in the source.\n.TH ", out);
	for (const char *at = name; *at; at++)
		fputc(toupper((unsigned char)*at), out);
	fprintf(out, " %d \"\" hyptraced\n.ad l\n.nh\n.SH NAME\n", section);
	roff_text(out, "%s - %s", name, summary);
}

void roff_end(FILE *out)
{
	fputs(".SH SEE ALSO\n.BR hyptraced (8),\n.BR hyptracectl (1),\n.BR hyptraced.conf (5),\n"
	      ".BR hyptraced\\-fields (7),\n.BR hyptraced\\-metrics (7)\n",
	      out);
}

void roff_text(FILE *out, const char *format, ...)
{
	char text[8192];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	escape(out, text);
	fputc('\n', out);
}

void roff_term(FILE *out, const char *term, const char *detail)
{
	fputs(".TP\n\\fB", out);
	escape(out, term);
	fputs(detail && detail[0] ? "\\fR \\fI" : "", out);
	escape(out, detail ?: "");
	fputs("\\fR\n", out);
}
