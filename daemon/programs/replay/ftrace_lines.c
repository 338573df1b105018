#include "programs/replay/ftrace_lines.h"

struct ftrace_lines *ftrace_lines_new(struct replay *replay) { return NULL; }
void ftrace_lines_free(struct ftrace_lines *lines) {}
bool ftrace_lines_feed(struct ftrace_lines *lines, const char *line, size_t length) { return line[0] == '#' || line[0] == 'C'; }
void ftrace_lines_finish(struct ftrace_lines *lines) {}
