"""Ahead-of-time compilation: what `export`, `load`, `callback` and `anfora build` are made of."""
