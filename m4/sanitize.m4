# AF_SANITIZE
# Adds --enable-sanitize. Sets SANITIZE_CFLAGS, and SANITIZE_ENV, which lets a stock Python load the result.
AC_DEFUN([AF_SANITIZE], [
  AC_ARG_ENABLE([sanitize], [AS_HELP_STRING([--enable-sanitize], [build with ASan and UBSan])])
  AS_IF([test "$enable_sanitize" = yes], [
    AC_CHECK_DECL([__clang__], [af_asan=libclang_rt.asan-$(uname -m).so], [af_asan=libasan.so])
    af_asan=$($CC -print-file-name=$af_asan)
    test -f "$af_asan" || AF_MISSING([$af_asan], [the Debian package gcc or libclang-rt-dev])
    # The outputs of `anfora build` are linked with neither library. Clang has both in one.
    test "$ac_cv_have_decl___clang__" = yes || af_asan=$af_asan:$($CC -print-file-name=libubsan.so)
    AC_SUBST([SANITIZE_CFLAGS],
      ["-fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer"])
    # ASan must find libstdc++ at start-up, or the first C++ exception in NumPy aborts.
    AC_SUBST([SANITIZE_ENV], ["LD_PRELOAD=$af_asan:libstdc++.so.6 PYTHONMALLOC=malloc \
ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1"])
  ])
])
