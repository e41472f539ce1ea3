AC_PREREQ([2.71])
AC_INIT([anfora], [0.1.0])
AC_CONFIG_SRCDIR([src/ir/graph.h])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_MACRO_DIRS([m4])
AM_INIT_AUTOMAKE([1.16 foreign subdir-objects tar-ustar -Wall -Werror])
AM_SILENT_RULES([yes])

AC_PROG_CC
AC_PROG_RANLIB
AM_PROG_AR

AF_PYTHON
AF_LLVM([22 21 20 19], [native nvptxcodegen orcjit passes bitreader irreader linker])
AC_CHECK_HEADER([sleef.h], [], [AF_MISSING([SLEEF], [the Debian package libsleef-dev])])
AC_CHECK_HEADER([ffi.h], [], [AF_MISSING([libffi], [the Debian package libffi-dev])])
AF_CHECK

AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [treat compiler warnings as errors])])
AS_IF([test "$enable_werror" = yes], [AC_SUBST([WERROR], [-Werror])])
AF_SANITIZE

AC_CONFIG_FILES([Makefile])
AC_OUTPUT
