#include "config.h"

#include <dirent.h>
#include <errno.h>
#include <limits.h>
#include <stdarg.h>
#include <string.h>
#include <strings.h>

#include <ini.h>

#include "common/text.h"
#include "core/buffer.h"
#include "core/log.h"

#define LOGGED_FAULT_LIMIT 20

struct reader {
	struct config *config;
	const char *path;
	FILE *file;
	unsigned int line;
	unsigned int faults;
	size_t bytes;
};

struct section {
	const struct setting_table *table;
	void *values;
	/* Another collector's part of it. */
	const struct setting_table *more;
	void *more_values;
};

/* The tables of one section are kept together. */
void *config_add(struct config *config, const struct setting_table *table)
{
	size_t place = config->count++;

	for (size_t i = 0; i + 1 < config->count; i++)
		if (strcmp(config->tables[i]->section, table->section) == 0)
			place = i + 1;
	for (size_t i = config->count - 1; i > place; i--) {
		config->tables[i] = config->tables[i - 1];
		config->values[i] = config->values[i - 1];
	}
	config->tables[place] = table;
	return config->values[place] = settings_new(table);
}

void config_free(struct config *config)
{
	while (config->count)
		free(config->values[--config->count]);
}

void *config_values(const struct config *config, const struct setting_table *table)
{
	for (size_t i = 0; i < config->count; i++)
		if (config->tables[i] == table)
			return config->values[i];
	return NULL;
}

static PRINTF(2, 3) void fault(struct reader *reader, const char *format, ...)
{
	char message[800];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(message, sizeof(message), format, arguments);
	va_end(arguments);
	if (reader->faults++ < LOGGED_FAULT_LIMIT)
		log_error("%s:%u: %s", reader->path, reader->line, message);
}

static struct section section_at(const struct config *config, size_t index)
{
	struct section section = { config->tables[index], config->values[index] };

	if (++index < config->count && !config->tables[index]->help) {
		section.more = config->tables[index];
		section.more_values = config->values[index];
	}
	return section;
}

/* @header is "hyp" or, for a named section, "rule long_stay". */
static struct section find_section(struct reader *reader, const char *header)
{
	CLEANUP(buffer_free) struct buffer known = { 0 };
	const struct config *config = reader->config;
	char kind[64] = "", name[64] = "", more[2] = "";

	sscanf(header, "%63s %63s %1s", kind, name, more);
	for (size_t i = 0; i < config->count; i++) {
		const struct setting_table *table = config->tables[i];
		struct section named = { table->named };

		if (!name[0] && strcasecmp(kind, table->section) == 0)
			return section_at(config, i);
		if (!table->help)
			continue;
		buffer_printf(&known, " [%s]", table->section);
		if (!table->named)
			continue;
		buffer_printf(&known, " [%s NAME]", table->named->section);
		if (!name[0] || more[0] || strcasecmp(kind, table->named->section) != 0)
			continue;
		named.values = table->find_named(config->values[i], name);
		if (!named.values)
			fault(reader,
			      "[%s] is one too many, or its name is too long; see "
			      "hyptraced.conf(5)",
			      header);
		return named;
	}
	if (config->partial)
		return (struct section){ 0 };
	fault(reader, "%s%s%s; the sections are%s", kind[0] ? "there is no section [" : "", header,
	      kind[0] ? "]" : "a key needs a section above it", buffer_string(&known));
	return (struct section){ 0 };
}

static void list_keys(struct buffer *known, const struct setting_table *table)
{
	for (size_t i = 0; table && i < table->count; i++)
		if (table->settings[i].help)
			buffer_printf(known, "%s%s", known->length ? ", " : "",
				      table->settings[i].key);
}

static void fault_unknown_key(struct reader *reader, const struct section *section, const char *key)
{
	CLEANUP(buffer_free) struct buffer known = { 0 };

	list_keys(&known, section->table);
	list_keys(&known, section->more);
	fault(reader, "[%s] has no key \"%s\"; its keys are %s", section->table->section, key,
	      buffer_string(&known));
}

/* inih knows only ";" as the start of a comment after a value, and no quotes. */
static void trim_value(char *value)
{
	char *end = value;

	if (value[0] && strchr("\"'", value[0]) && (end = strchr(value + 1, value[0]))) {
		char *rest = end + 1 + strspn(end + 1, " \t");

		if (!*rest || *rest == '#') {
			text_copy(value, end - value, value + 1, end - value - 1);
			return;
		}
	}
	for (end = value; *end && !(*end == '#' && end > value && strchr(" \t", end[-1]));)
		end++;
	while (end > value && strchr(" \t", end[-1]))
		end--;
	*end = '\0';
}

static bool set_key(struct reader *reader, const struct setting *setting, const char *value,
		    void *values)
{
	char wanted[256];

	if (!setting || setting_parse(setting, value[0] ? value : setting->fallback, values, wanted,
				      sizeof(wanted)) == 0)
		return true;
	fault(reader, "%s cannot be \"%.80s\"; %s", setting->key, value, wanted);
	return false;
}

/* Always succeeds, so that what inih reports is a fault of syntax. */
static int take_key(void *argument, const char *header, const char *key, const char *text)
{
	struct reader *reader = argument;
	struct section section = find_section(reader, header);
	const struct setting *setting = section.values ? setting_find(section.table, key) : NULL;
	const struct setting *more = section.more ? setting_find(section.more, key) : NULL;
	char value[CONFIG_LINE_LIMIT_BYTES];

	TEXT_SET(value, text);
	trim_value(value);
	if (section.values && !setting && !more && !reader->config->partial)
		fault_unknown_key(reader, &section, key);
	else if (set_key(reader, setting, value, section.values))
		set_key(reader, more, value, section.more_values);
	return 1;
}

/* CRLF and a lone CR are newlines, and the no-break space of a web page is a space. */
static int next_byte(FILE *file)
{
	int byte = getc(file);
	int next;

	if (byte != '\r' && byte != 0xc2)
		return byte;
	next = getc(file);
	if (byte == 0xc2 && next == 0xa0)
		return ' ';
	if (byte == 0xc2 || next != '\n')
		ungetc(next, file);
	return byte == '\r' ? '\n' : byte;
}

/* False at the end, or once the file has been found to be no configuration. */
static bool read_whole_line(struct reader *reader, char *line)
{
	size_t length = 0;
	int byte;

	reader->line++;
	while ((byte = next_byte(reader->file)) != EOF && byte != '\n') {
		if (!byte || length == CONFIG_LINE_LIMIT_BYTES - 1) {
			fault(reader, "%s",
			      byte ? "the line has more than 4095 bytes; shorten it" :
				     "this is not text; save the file as UTF-8");
			return false;
		}
		line[length++] = (char)byte;
	}
	line[length] = '\0';
	reader->bytes += length + 1;
	if (reader->bytes > CONFIG_FILE_LIMIT_BYTES)
		fault(reader, "the file is larger than 1 MiB; is it the right one?");
	else if (ferror(reader->file))
		fault(reader, "cannot read it: %m");
	else
		return byte != EOF || length;
	return false;
}

/* Lines reach inih without indent, or it would join them to the value before. */
static char *next_line(char *out, int size, void *argument)
{
	struct reader *reader = argument;
	char line[CONFIG_LINE_LIMIT_BYTES];
	const char *start = line;

	if (!read_whole_line(reader, line))
		return NULL;
	start += text_bom(start, strlen(start));
	start += strspn(start, " \t");
	if (*start == '#' || *start == ';')
		start = "";
	if (strlen(start) + 2 > (size_t)size) {
		fault(reader, "the line has more than %d bytes; shorten it", size - 2);
		start = "";
	}
	snprintf(out, size, "%s\n", start);
	return out;
}

static int read_file(struct config *config, const char *path, bool must_exist)
{
	CLEANUP(cleanup_fclose) FILE *file = fopen(path, "re");
	struct reader reader = { .config = config, .path = path, .file = file };
	int bad_line;

	if (!file && errno == ENOENT && !must_exist)
		return 0;
	if (!file) {
		log_error("cannot read the configuration %s: %m", path);
		return -EINVAL;
	}
	bad_line = ini_parse_stream(next_line, &reader, take_key, &reader);
	if (bad_line) {
		reader.line = bad_line;
		fault(&reader, "write [section], key = value, or # before a comment");
	}
	return reader.faults ? -EINVAL : 0;
}

static int is_drop_in(const struct dirent *entry)
{
	const char *suffix = strrchr(entry->d_name, '.');

	return entry->d_name[0] != '.' && suffix && strcasecmp(suffix, ".conf") == 0;
}

int config_read(struct config *config, const char *path, bool must_exist)
{
	CLEANUP(cleanup_free) struct dirent **entries = NULL;
	int result = read_file(config, path, must_exist);
	char name[PATH_MAX];
	int count;

	snprintf(name, sizeof(name), "%s.d", path);
	count = scandir(name, &entries, is_drop_in, alphasort);
	if (count < 0 && errno != ENOENT && errno != ENOTDIR) {
		log_error("cannot read the drop-ins in %s: %m", name);
		return -EINVAL;
	}
	for (int i = 0; i < count; i++) {
		snprintf(name, sizeof(name), "%s.d/%s", path, entries[i]->d_name);
		if (read_file(config, name, true) < 0)
			result = -EINVAL;
		free(entries[i]);
	}
	return result;
}
