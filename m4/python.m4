# AF_PYTHON
# Finds CPython and NumPy. Beyond what AM_PATH_PYTHON sets, it sets PYTHON_CPPFLAGS (the headers
# of both), PYTHON_EXT_SUFFIX and PYTHON_SCRIPTS (where pip puts commands).
AC_DEFUN([AF_PYTHON], [
  AC_PATH_PROGS([PYTHON], [$PYTHON python3], [$PYTHON])
  AS_IF(["$PYTHON" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>&AS_MESSAGE_LOG_FD], [],
    [AF_MISSING([CPython 3.11 or later], [the Debian package python3, or set PYTHON])])
  AM_PATH_PYTHON

  af_sysconfig() { "$PYTHON" -c "import sysconfig; print(sysconfig.$[]1)"; }
  AC_SUBST([PYTHON_EXT_SUFFIX], [$(af_sysconfig 'get_config_var("EXT_SUFFIX")')])
  AC_SUBST([PYTHON_SCRIPTS], [$(af_sysconfig 'get_path("scripts")')])

  AC_MSG_CHECKING([for Python.h])
  af_python_include=$(af_sysconfig 'get_path("include")')
  AS_IF([test -f "$af_python_include/Python.h"], [AC_MSG_RESULT([$af_python_include])],
    [AF_MISSING([Python.h], [the Debian package python$PYTHON_VERSION-dev])])

  AC_MSG_CHECKING([for NumPy 2])
  af_numpy_include=$("$PYTHON" -c 'import numpy; print(numpy.get_include())' 2>&AS_MESSAGE_LOG_FD)
  AS_IF([test -f "$af_numpy_include/numpy/npy_2_compat.h"], [AC_MSG_RESULT([$af_numpy_include])],
    [AF_MISSING([NumPy 2 for $PYTHON], [the PyPI package numpy])])

  AC_SUBST([PYTHON_CPPFLAGS], ["-isystem $af_python_include -isystem $af_numpy_include"])
])
