"""Programs that `@jit` must not change.

A case is a function `case_<name>(jit)`. What it returns or raises must be the same with the real decorator
as with one that does nothing. A `case_native_<name>` must also pass with `jit(strict=True)`.
"""
