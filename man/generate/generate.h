/* generate.h: each of these writes one file of the reference from the program's own tables. */
#pragma once

#include "config.h"
#include "views/hub.h"

struct product {
	struct config config;
	struct hub hub;
};

void generate_client_manual(FILE *out, const struct product *product);
void generate_completion(FILE *out, const struct product *product);
void generate_config_manual(FILE *out, const struct product *product);
void generate_config_file(FILE *out, const struct product *product);
void generate_fields_manual(FILE *out, const struct product *product);
void generate_metrics_manual(FILE *out, const struct product *product);
void generate_schema(FILE *out, const struct product *product);
