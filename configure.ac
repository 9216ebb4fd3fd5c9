AC_PREREQ([2.69])
AC_INIT([profctl], [0.1.0])
AC_CONFIG_SRCDIR([ctl/main.c])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_HEADERS([config.h])
AC_CANONICAL_HOST
AM_INIT_AUTOMAKE([foreign subdir-objects tar-ustar -Wall -Wno-portability])
AM_SILENT_RULES([yes])

AC_SUBST([ARFLAGS], [cr])
AC_PROG_CC
AM_PROG_AS
AM_PROG_AR
AC_PROG_RANLIB
PKG_PROG_PKG_CONFIG

AS_CASE([$host_cpu-$host_os],
  [x86_64-linux-gnu*|aarch64-linux-gnu*], [],
  [AC_MSG_ERROR([profctl runs on x86_64 and aarch64 Linux with glibc, not on $host])])
AM_CONDITIONAL([X86_64], [test "$host_cpu" = x86_64])
AM_CONDITIONAL([AARCH64], [test "$host_cpu" = aarch64])

AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [treat compiler warnings as errors])])
AS_IF([test "$enable_werror" = yes], [WERROR=-Werror])
AC_SUBST([WERROR])

dnl PROFCTL_ADD_FLAG(VARIABLE, FLAG, [IF-REFUSED])
AC_DEFUN([PROFCTL_ADD_FLAG], [
  AC_MSG_CHECKING([whether $CC takes $2])
  saved_LDFLAGS=$LDFLAGS
  LDFLAGS="$LDFLAGS $2"
  AC_LINK_IFELSE([AC_LANG_PROGRAM], [taken=yes], [taken=no])
  LDFLAGS=$saved_LDFLAGS
  AC_MSG_RESULT([$taken])
  AS_IF([test $taken = yes], [$1="$$1 $2"], [$3])
  AC_SUBST([$1])
])
PROFCTL_ADD_FLAG([AGENT_LAST_CFLAGS], [-fno-lto])
PROFCTL_ADD_FLAG([AGENT_LAST_CFLAGS], [-fsemantic-interposition])
dnl valgrind 3.19 gives up on a program that has loaded a library with clang's DWARF 5.
PROFCTL_ADD_FLAG([AGENT_LAST_CFLAGS], [-fdebug-default-version=4])
PROFCTL_ADD_FLAG([AGENT_LAST_LDFLAGS], [-Wl,-Bno-symbolic],
  [AS_CASE([$LDFLAGS], [*-Bsymbolic*],
    [AC_MSG_ERROR([the agent can't work with -Bsymbolic or -Bsymbolic-functions; take it out of LDFLAGS])])])

AC_MSG_CHECKING([the version of glibc])
AC_COMPUTE_INT([glibc_minor], [__GLIBC_MINOR__], [#include <features.h>], [glibc_minor=0])
AC_MSG_RESULT([2.$glibc_minor])
AS_IF([test "$glibc_minor" -lt 28], [AC_MSG_ERROR([profctl needs glibc 2.28 or later])])
AS_IF([test "$glibc_minor" -lt 36], [OLD_GLIBC_CPPFLAGS='-include $(srcdir)/include/old_glibc.h'])
AS_IF([test "$glibc_minor" -lt 34], [LIBS="$LIBS -Wl,--as-needed -lpthread -ldl -lrt"])
AC_SUBST([OLD_GLIBC_CPPFLAGS])

dnl The agent has private copies of zlib and libev. It opens libunwind at run time, if at all.
AC_CHECK_HEADER([libunwind.h], [], [AC_MSG_ERROR([libunwind.h is missing; install libunwind-dev])])
AC_CHECK_HEADER([zlib.h], [], [AC_MSG_ERROR([zlib.h is missing; install zlib1g-dev or zlib-devel])])
AC_CHECK_HEADER([ev.h], [], [AC_MSG_ERROR([ev.h is missing; install libev-dev or libev-devel])])
AC_CHECK_LIB([:libz.a], [deflate], [:],
  [AC_MSG_ERROR([libz.a is missing; install zlib1g-dev or zlib-static])])

AC_ARG_WITH([libev-source], [AS_HELP_STRING([--with-libev-source=DIR],
  [compile libev from DIR/ev.c, where there is no libev.a @<:@/usr/share/libev-source@:>@])])
AS_CASE([$with_libev_source],
  [yes], [LIBEV_SOURCE=/usr/share/libev-source],
  [""|no], [AC_CHECK_LIB([:libev.a], [ev_run], [:], [LIBEV_SOURCE=/usr/share/libev-source], [-lm])],
  [LIBEV_SOURCE=$with_libev_source])
AS_IF([test -z "$LIBEV_SOURCE"], [AGENT_LIBEV=-l:libev.a],
  [test -f "$LIBEV_SOURCE/ev.c"], [AGENT_LIBEV=./libev.a],
  [AC_MSG_ERROR([found neither libev.a nor $LIBEV_SOURCE/ev.c; install libev-dev or libev-source])])
AM_CONDITIONAL([LIBEV_FROM_SOURCE], [test -n "$LIBEV_SOURCE"])
AC_SUBST([LIBEV_SOURCE])
AC_SUBST([AGENT_LIBEV])

dnl PROFCTL_OPTIONAL(NAME, CONDITIONAL, HEADER, WHAT)
AC_DEFUN([PROFCTL_OPTIONAL], [
  AC_ARG_WITH([$1], [AS_HELP_STRING([--without-$1], [leave out $4])])
  AS_IF([test "$with_$1" != no],
    [AC_CHECK_HEADER([$3], [with_$1=yes],
      [AS_IF([test "$with_$1" = yes], [AC_MSG_ERROR([--with-$1 needs $3])], [with_$1=no])])])
  AM_CONDITIONAL([$2], [test "$with_$1" = yes])
])
PROFCTL_OPTIONAL([gperftools], [WITH_GPERFTOOLS], [gperftools/profiler.h], [gperftools as a stack walker])
PROFCTL_OPTIONAL([valgrind], [WITH_VALGRIND], [valgrind/callgrind.h], [callgrind support])

AC_ARG_VAR([CLIENT_LDFLAGS], [linker flags for the client, but not the agent])
AC_ARG_ENABLE([client],
  [AS_HELP_STRING([--disable-client], [build the agent alone, for a target that only records])])
AM_CONDITIONAL([CLIENT], [test "$enable_client" != no])
AS_IF([test "$enable_client" != no], [
  PKG_CHECK_MODULES([CLIENT], [libdw >= 0.176 libelf jansson zlib libxxhash libzstd])
  PKG_CHECK_MODULES([MICROHTTPD], [libmicrohttpd])
  AC_CHECK_HEADER([libiberty/demangle.h], [],
    [AC_MSG_ERROR([libiberty/demangle.h is missing; install libiberty-dev])])
])

PKG_CHECK_MODULES([CMOCKA], [cmocka], [have_cmocka=yes], [have_cmocka=no])
AM_CONDITIONAL([HAVE_CMOCKA], [test "$have_cmocka" = yes])
AC_ARG_VAR([PYTHON], [the Python that runs the tests and the benchmark])
AC_PATH_PROG([PYTHON], [python3], [python3], [/usr/bin$PATH_SEPARATOR$PATH])

AC_CONFIG_FILES([Makefile])
AC_OUTPUT
AC_MSG_NOTICE([gperftools: $with_gperftools, valgrind: $with_valgrind, cmocka: $have_cmocka])
