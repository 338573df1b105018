/* A line of /proc/PID/maps, whose path any user can choose and the opener reads with privilege. */
/* NOLINTNEXTLINE(bugprone-suspicious-include): the opener is a program, and no library. */
#include "programs/opener/perf_etm_code.c"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Parsing gives and fails nothing. */
int op_give(struct op_request *op, int fd)
{
	abort();
}

int op_fail(struct op_request *op, int error, const char *format, ...)
{
	abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	CLEANUP(cleanup_free) char *line = strndup((const char *)data, size);
	struct etm_mapping mapping = { 0 };

	if (line && parse_line(line, &mapping) && (!mapping.path[0] || strchr(mapping.path, '\n')))
		abort();
	return 0;
}
