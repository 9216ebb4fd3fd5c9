AC_PREREQ([2.69])
AC_INIT([profctl], [0.1.0])
AC_CONFIG_SRCDIR([ctl/main.c])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_HEADERS([config.h])
AC_CANONICAL_HOST
AM_INIT_AUTOMAKE([foreign subdir-objects tar-ustar -Wall -Wno-portability])
AM_SILENT_RULES([yes])

AR_FLAGS=cr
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

dnl The agent links none of these: it opens them privately at run time, so headers are enough.
AC_CHECK_HEADER([ev.h], [], [AC_MSG_ERROR([ev.h is missing; install libev-dev])])
AC_CHECK_HEADER([libunwind.h], [], [AC_MSG_ERROR([libunwind.h is missing; install libunwind-dev])])
AC_CHECK_HEADER([zlib.h], [], [AC_MSG_ERROR([zlib.h is missing; install zlib1g-dev])])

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
