#include "profile/warnings.h"

#include <inttypes.h>
#include <stdarg.h>

#define LOSS_CAUSE                                                                              \
	": an input was cut or had lost them, or they did not fit in memory. From files, name " \
	"the binary by its build id; in the daemon, a spool that is saved often keeps more"

static PRINTF(2, 3) void warn(struct profile_warnings *warnings, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(warnings->items[warnings->count++].text, sizeof(warnings->items->text), format,
		  arguments);
	va_end(arguments);
}

static void warn_of_lines(struct profile_warnings *warnings, const struct store_binary *binary,
			  const struct profile_format *format)
{
	const struct layout *layout = &binary->layout;

	if (layout->lines == LINES_NONE)
		warn(warnings,
		     "%.200s has no line tables, so the converter will make an empty profile; "
		     "build it with -g or -gline-tables-only, and with clang "
		     "-fdebug-info-for-profiling; or put its debug file under --symfs",
		     binary->path);
	else if (layout->dwarf5 && strcmp(format->name, "autofdo") == 0)
		warn(warnings,
		     "%.200s has DWARF 5, of which AutoFDO 0.19 makes an empty profile; build it "
		     "with -gdwarf-4, or use --format autofdo-offsets with AutoFDO 0.30, or "
		     "llvm-ranges",
		     binary->path);
}

static void warn_of_losses(struct profile_warnings *warnings, const struct profile_store *store,
			   const struct store_binary *binary, const struct profile_format *format)
{
	if (warnings->lost_share > 0)
		warn(warnings, "%.3g%% of the counts of %.160s are missing" LOSS_CAUSE,
		     100 * warnings->lost_share, binary->path);
	if (warnings->lost_stacks && format->flags & HAS_STACKS)
		warn(warnings,
		     "%" PRIu64 " of the %" PRIu64 " call stacks of %.140s are missing" LOSS_CAUSE,
		     warnings->lost_stacks, binary->joined_windows, binary->path);
	if (table_evictions(store->functions) && format->flags & HAS_NAMES)
		warn(warnings,
		     "%" PRIu64 " functions, of this binary or others, did not fit in memory",
		     table_evictions(store->functions));
	if (table_evictions(store->binaries))
		warn(warnings,
		     "%" PRIu64
		     " binaries did not fit in memory, and an earlier part of this one may "
		     "be among them",
		     table_evictions(store->binaries));
	if (store->unlisted.instructions && !store_names_build(binary, store->wanted))
		warn(warnings,
		     "the inputs hold so many binaries that copies of this one under other "
		     "names may be left out; name it by its build id");
}

void profile_warn_of_absence(struct profile_warnings *warnings, const struct store_binary *binary)
{
	warn(warnings,
	     "some trace of %.200s is left out, as the file that ran is absent or of another "
	     "build; give --symfs the folder that holds it",
	     binary->path);
}

bool profile_examine(struct profile_warnings *warnings, const struct profile_store *store,
		     const struct store_binary *binary, const struct profile_format *format)
{
	const struct store_stack *stack;
	const struct store_edge *edge;
	uint64_t edges = 0, stacks = 0;

	TABLE_FOR_EACH(store->edges, edge)
		edges += edge->key.binary == binary->number ? edge->count : 0;
	TABLE_FOR_EACH(store->stacks, stack)
		stacks += stack->binary == binary->number ? stack->count : 0;
	warnings->lost_share = edges < binary->edge_total ?
				       ratio(binary->edge_total - edges, binary->edge_total) :
				       0;
	warnings->lost_stacks = binary->joined_windows - MIN(stacks, binary->joined_windows);
	warn_of_losses(warnings, store, binary, format);
	if (format->flags & NEEDS_LINES)
		warn_of_lines(warnings, binary, format);
	return edges || (stacks && format->flags & HAS_STACKS);
}
