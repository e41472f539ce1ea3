# AF_MISSING(WHAT, PACKAGE)
# Stops with an error that says what is missing and which package has it.
AC_DEFUN([AF_MISSING], [AC_MSG_ERROR([cannot find $1: install $2])])
