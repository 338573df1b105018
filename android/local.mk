if WITHOUT_SYSTEMD
noinst_LIBRARIES += libstandins.a
libstandins_a_SOURCES = android/elfutils_search.c android/no_systemd.c
# Automake does not look inside $(SYSTEMD_LIBS), and every program links this one.
EXTRA_libcommon_a_DEPENDENCIES = libstandins.a
endif

EXTRA_DIST += android/hyptrace
