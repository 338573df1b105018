/* config.h: reads the configuration file and its drop-ins into the parts' settings. */
#pragma once

#include "core/setting.h"

#define CONFIG_PATH SYSCONFDIR "/hyptraced/hyptraced.conf"
#define CONFIG_SECTION_LIMIT 16
#define CONFIG_LINE_LIMIT_BYTES 4096
#define CONFIG_FILE_LIMIT_BYTES (1 << 20)

struct config {
	const struct setting_table *tables[CONFIG_SECTION_LIMIT];
	void *values[CONFIG_SECTION_LIMIT];
	size_t count;
	/* It has only some of the tables, so other sections and keys are no fault. */
	bool partial;
};

/*
 * Adds a section at its defaults. Returns its values, which stay at their address. A table
 * with no help goes on with an earlier one's section, and its keys with no help are both's.
 */
void *config_add(struct config *config, const struct setting_table *table);
void config_free(struct config *config);

/* The values of @table's section; NULL if it has none. */
void *config_values(const struct config *config, const struct setting_table *table);

/*
 * Reads @path, then the files that end in .conf in the folder @path.d, by name.
 * Logs every fault with its line, and then returns -EINVAL.
 */
int config_read(struct config *config, const char *path, bool must_exist);
