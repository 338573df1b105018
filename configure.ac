AC_INIT([hyptraced], [0.1.0])
AC_CONFIG_SRCDIR([common/util.h])
AC_CONFIG_AUX_DIR([tools-aux])
AM_INIT_AUTOMAKE([foreign subdir-objects tar-ustar no-dist-gzip dist-xz -Wall -Wno-portability])
AM_SILENT_RULES([yes])

AC_PROG_CC
AM_PROG_AR
AC_PROG_RANLIB
AC_PROG_SED
PKG_PROG_PKG_CONFIG

dnl HT_LIBRARY(PREFIX, pkg-config name, Debian package)
AC_DEFUN([HT_LIBRARY], [PKG_CHECK_MODULES([$1], [$2], [],
	[AC_MSG_ERROR([$2 is missing: install $3, or run scripts/install-packages])])])

HT_LIBRARY([SYSTEMD], [libsystemd], [libsystemd-dev])
AC_ARG_WITH([systemd], [AS_HELP_STRING([--without-systemd],
	[link no libsystemd, as for Android; its headers are still needed])])
AS_IF([test "$with_systemd" = no], [SYSTEMD_LIBS=libstandins.a])
AM_CONDITIONAL([WITHOUT_SYSTEMD], [test "$with_systemd" = no])
HT_LIBRARY([EVENT], [libevent_core >= 2.1], [libevent-dev])
HT_LIBRARY([JANSSON], [jansson >= 2.14], [libjansson-dev])
HT_LIBRARY([INIH], [inih], [libinih-dev])
HT_LIBRARY([LIBBPF], [libbpf >= 1.1], [libbpf-dev])
HT_LIBRARY([TRACEEVENT], [libtraceevent >= 1.7], [libtraceevent-dev])
HT_LIBRARY([ZLIB], [zlib], [zlib1g-dev])
HT_LIBRARY([ZSTD], [libzstd], [libzstd-dev])
HT_LIBRARY([ARCHIVE], [libarchive], [libarchive-dev])
HT_LIBRARY([ELF], [libelf], [libelf-dev])
HT_LIBRARY([DW], [libdw], [libdw-dev])
HT_LIBRARY([NCURSES], [ncursesw], [libncurses-dev])
AC_CHECK_HEADER([opencsd/c_api/opencsd_c_api.h], [],
	[AC_MSG_ERROR([libopencsd is missing: install libopencsd-dev])])
AC_SUBST([OPENCSD_LIBS], ["-lopencsd_c_api -lopencsd"])
dnl Only `make check` needs it.
PKG_CHECK_MODULES([CMOCKA], [cmocka], [], [CMOCKA_LIBS=-lcmocka])
dnl Only the tests that compare our trace.dat reader with it need it.
PKG_CHECK_MODULES([TRACECMD], [libtracecmd >= 1.3], [have_tracecmd=yes], [have_tracecmd=no])
AM_CONDITIONAL([HAVE_TRACECMD], [test "$have_tracecmd" = yes])

AC_ARG_VAR([CLANG], [the clang that compiles the BPF programs])
AC_CHECK_PROGS([CLANG], [clang])
AS_IF([test -z "$CLANG"], [AC_MSG_ERROR([clang is missing: the BPF programs need it])])
AC_ARG_VAR([PYTHON], [a Python with pytest, for `make check`])
: "${PYTHON:=/usr/bin/python3}"

AC_CANONICAL_HOST
AS_CASE([$host_cpu], [aarch64], [BPF_ARCH=arm64], [x86_64], [BPF_ARCH=x86],
	[AC_MSG_ERROR([hyptraced runs on arm64 and x86-64, not on $host_cpu])])
AC_SUBST([BPF_ARCH])

dnl Names and messages are cut to their bounds on purpose. Only GCC warns of it.
AC_CHECK_DECL([__clang__], [], [COMPILER_WARNINGS=-Wno-format-truncation])
AC_SUBST([COMPILER_WARNINGS])

AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [treat warnings as errors])])
AS_IF([test "$enable_werror" = yes], [WERROR=-Werror])
AC_SUBST([WERROR])

AC_CONFIG_FILES([Makefile])
AC_OUTPUT
