# AF_CHECK
# Finds Check, which only the C unit tests need. Sets CHECK_CFLAGS, CHECK_LIBS and HAVE_CHECK.
AC_DEFUN([AF_CHECK], [
  AC_MSG_CHECKING([for Check])
  AS_IF([pkg-config --exists check 2>&AS_MESSAGE_LOG_FD], [
    af_have_check=yes
    AC_SUBST([CHECK_CFLAGS], [$(pkg-config --cflags check)])
    AC_SUBST([CHECK_LIBS], [$(pkg-config --libs check)])
  ], [af_have_check=no])
  AC_MSG_RESULT([$af_have_check])
  AM_CONDITIONAL([HAVE_CHECK], [test $af_have_check = yes])
])
