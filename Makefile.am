# One Makefile for the tree; each folder's local.mk adds its part.

AM_CPPFLAGS = -D_GNU_SOURCE -I$(srcdir) -I$(srcdir)/daemon -I$(srcdir)/bpf \
	-DPKGLIBEXECDIR='"$(pkglibexecdir)"' -DSYSCONFDIR='"$(sysconfdir)"' \
	$(SYSTEMD_CFLAGS) $(EVENT_CFLAGS) $(JANSSON_CFLAGS) $(INIH_CFLAGS) $(LIBBPF_CFLAGS) \
	$(TRACEEVENT_CFLAGS)
AM_CFLAGS = -std=gnu11 -pthread -Wall -Wextra -Wshadow -Wvla -Wformat=2 -Wmissing-prototypes \
	-Wno-unused-parameter -Wno-missing-field-initializers $(COMPILER_WARNINGS) \
	-fstack-protector-strong $(WERROR)
AM_LDFLAGS = -Wl,--as-needed -Wl,-z,relro,-z,now
ARFLAGS = cr

bin_PROGRAMS =
pkglibexec_PROGRAMS =
noinst_LIBRARIES =
check_PROGRAMS =
# Workloads and benchmarks: built on demand, by `make test-tools`.
EXTRA_PROGRAMS =
CLEANFILES = $(EXTRA_PROGRAMS)
EXTRA_DIST = README.md debian docs examples scripts tests ruff.toml .clang-format .clang-tidy
# Templates for units and the like: FILE is made from FILE.in.
templated =
systemdunitdir = $(prefix)/lib/systemd/system
systemdunit_DATA =
dist_systemdunit_DATA =

# What the daemon, replay and the unit tests link. Unused parts are left out.
daemon_libraries = libdaemon.a libhyp.a libkvm.a libsched.a libfence.a libetm.a libipc.a libviews.a \
	libprofile.a libformats.a libkernel.a libcore.a libcommon.a
daemon_system_libraries = $(SYSTEMD_LIBS) $(EVENT_LIBS) $(JANSSON_LIBS) $(INIH_LIBS) \
	$(LIBBPF_LIBS) $(TRACEEVENT_LIBS) $(ZLIB_LIBS) -lm
LDADD = $(daemon_libraries) $(daemon_system_libraries) $(CMOCKA_LIBS)

include bpf/local.mk
include common/local.mk
include daemon/core/local.mk
include daemon/kernel/local.mk
include daemon/sched/local.mk
include daemon/hyp/local.mk
include daemon/kvm/local.mk
include daemon/fence/local.mk
include daemon/etm/local.mk
include daemon/profile/local.mk
include daemon/formats/local.mk
include daemon/views/local.mk
include daemon/ipc/local.mk
include daemon/programs/decoder/local.mk
include daemon/programs/opener/local.mk
include daemon/programs/replay/local.mk
include daemon/local.mk
include client/local.mk
include systemd/local.mk
include android/local.mk
include conf/local.mk
include man/local.mk
include tests/local.mk

EXTRA_DIST += $(templated:=.in)
CLEANFILES += $(templated)
$(templated): %: %.in Makefile
	$(AM_V_GEN)$(MKDIR_P) $(@D) && $(SED) -e 's|@bindir[@]|$(bindir)|g' \
		-e 's|@pkglibexecdir[@]|$(pkglibexecdir)|g' \
		-e 's|@sysconfdir[@]|$(sysconfdir)|g' $< >$@

dist-hook:
	find $(distdir) -name __pycache__ -prune -exec rm -rf {} +
