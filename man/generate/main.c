/* generate-reference ROOT: writes the reference files into the tree at ROOT. */
#include <limits.h>

#include <event2/event.h>

#include "core/log.h"
#include "core/memory.h"
#include "generate.h"
#include "ipc/idl.h"
#include "parts.h"

static void generate_idl(FILE *out, const struct product *product)
{
	CLEANUP(buffer_free) struct buffer text = { 0 };

	idl_write(&text, &product->hub);
	fputs(buffer_string(&text), out);
}

static const struct {
	const char *path;
	void (*write)(FILE *out, const struct product *product);
} files[] = {
	{ "conf/completion/hyptracectl", generate_completion },
	{ "conf/hyptraced.conf", generate_config_file },
	{ "conf/io.hyptraced.varlink", generate_idl },
	{ "conf/schema.json", generate_schema },
	{ "man/hyptracectl.1", generate_client_manual },
	{ "man/hyptraced-fields.7", generate_fields_manual },
	{ "man/hyptraced-metrics.7", generate_metrics_manual },
	{ "man/hyptraced.conf.5", generate_config_manual },
};

static bool write_files(const char *root, const struct product *product)
{
	for (size_t i = 0; i < ARRAY_SIZE(files); i++) {
		char path[PATH_MAX];
		FILE *out;

		snprintf(path, sizeof(path), "%s/%s", root, files[i].path);
		out = fopen(path, "we");
		if (out)
			files[i].write(out, product);
		if (!out || fclose(out) != 0) {
			log_error("cannot write %s: %m", path);
			return false;
		}
	}
	return true;
}

int main(int argc, char **argv)
{
	struct product product = { .hub.environment.loop = memory_must(event_base_new()) };
	bool written;

	parts_read_config(&product.config, NULL, false);
	parts_create(&product.hub, &product.config);
	written = write_files(argc > 1 ? argv[1] : ".", &product);
	parts_destroy(&product.hub);
	config_free(&product.config);
	event_base_free(product.hub.environment.loop);
	return written ? EXIT_SUCCESS : EXIT_FAILURE;
}
