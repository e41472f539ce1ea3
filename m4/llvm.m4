# AF_LLVM(VERSIONS, COMPONENTS)
# Finds the first of VERSIONS that has its headers, and sets LLVM_CPPFLAGS and LLVM_LIBS.
# Prefers archives: the shared library loads slowly and can clash with another LLVM in the process.
AC_DEFUN([AF_LLVM], [
  AC_ARG_VAR([LLVM_CONFIG], [the llvm-config of the LLVM to use])
  AC_MSG_CHECKING([for LLVM])
  af_llvm=
  for af_config in ${LLVM_CONFIG:-m4_map_args_w([$1], [llvm-config-], [], [ ]) llvm-config}; do
    af_version=$("$af_config" --version 2>&AS_MESSAGE_LOG_FD)
    AS_CASE([$af_version], [m4_map_args_w([$1], [], [.*], [|])],
      [test -f "$("$af_config" --includedir)/llvm-c/Core.h" && af_llvm=$af_config && break])
  done
  AS_IF([test -n "$af_llvm"], [AC_MSG_RESULT([$af_version ($af_llvm)])],
    [AF_MISSING([LLVM (one of $1)],
      [the Debian package llvm-m4_car(m4_unquote(m4_split([$1])))-dev, or set LLVM_CONFIG])])

  AC_MSG_CHECKING([whether LLVM has static archives])
  AS_IF([af_libs=$("$af_llvm" --link-static --libs $2 2>&AS_MESSAGE_LOG_FD)], [
    AC_MSG_RESULT([yes])
    # llvm-config --system-libs also names libraries that these components do not use.
    AC_CHECK_LIB([z], [compress2], [:], [AF_MISSING([zlib], [the Debian package zlib1g-dev])])
    AC_CHECK_LIB([zstd], [ZSTD_compress], [:], [AF_MISSING([zstd], [the Debian package libzstd-dev])])
    AC_CHECK_LIB([stdc++], [__cxa_throw], [:], [AF_MISSING([libstdc++], [the Debian package g++])])
    af_libs="$af_libs -lz -lzstd -lstdc++"
  ], [
    AC_MSG_RESULT([no])
    af_libs="-Wl,-rpath,$("$af_llvm" --libdir) $("$af_llvm" --link-shared --libs $2)"
  ])

  AC_SUBST([LLVM_CPPFLAGS], ["-isystem $("$af_llvm" --includedir)"])
  AC_SUBST([LLVM_LIBS], ["-L$("$af_llvm" --libdir) $af_libs"])
])
