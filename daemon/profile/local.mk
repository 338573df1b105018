noinst_LIBRARIES += libprofile.a
libprofile_a_SOURCES = \
	daemon/profile/address_spaces.c daemon/profile/address_spaces.h \
	daemon/profile/compiler_formats.c daemon/profile/compiler_formats.h \
	daemon/profile/execution.c daemon/profile/execution.h \
	daemon/profile/image.c daemon/profile/image.h \
	daemon/profile/json_split.c daemon/profile/json_split.h \
	daemon/profile/layout.h \
	daemon/profile/pprof.c \
	daemon/profile/profile_json.c daemon/profile/profile_json.h \
	daemon/profile/spool.c daemon/profile/spool.h \
	daemon/profile/store.c daemon/profile/store.h \
	daemon/profile/warnings.c daemon/profile/warnings.h
