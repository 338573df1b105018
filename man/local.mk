dist_man_MANS = man/hyptraced.8 man/hyptracectl.1 man/hyptraced.conf.5 man/hyptraced-fields.7 \
	man/hyptraced-metrics.7

# `make reference` rewrites the files that come from the tables. They are committed,
# so that a change to the interface shows in a diff.
check_PROGRAMS += generate-reference
generate_reference_SOURCES = man/generate/generate.h man/generate/main.c \
	man/generate/roff.c man/generate/roff.h man/generate/replies.c man/generate/schema.c \
	man/generate/settings.c man/generate/verbs.c
generate_reference_CPPFLAGS = $(AM_CPPFLAGS) -I$(srcdir)/client
generate_reference_LDADD = $(daemon_libraries) $(daemon_system_libraries) $(client_libraries)

reference: generate-reference
	./generate-reference $(srcdir)
.PHONY: reference
