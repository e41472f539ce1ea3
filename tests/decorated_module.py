"""Run CPython's tests of a module, with `@jit` on each function of its source: decorated_module.py NAME"""

import ast
import builtins
import importlib.machinery
import sys
import unittest

import anfora


class DecoratingLoader(importlib.machinery.SourceFileLoader):
    """Puts the decorator beneath all others, on methods and inner functions too."""

    def get_code(self, fullname):
        tree = ast.parse(self.get_source(fullname))
        for node in ast.walk(tree):
            if isinstance(node, ast.FunctionDef):
                node.decorator_list.append(ast.copy_location(ast.Name("_decorate", ast.Load()), node))
        return compile(tree, self.path, "exec")


class Finder:
    """Serves every import of one module, since some tests import theirs afresh."""

    def __init__(self, name):
        self.name = name

    def find_spec(self, name, path=None, target=None):
        spec = importlib.machinery.PathFinder.find_spec(name) if name == self.name else None
        if spec:
            spec.loader = DecoratingLoader(name, spec.origin)
        return spec


class Loader(unittest.TestLoader):
    """Leaves out a test of statistics that repeats a few calls millions of times."""

    def getTestCaseNames(self, case):
        return [name for name in super().getTestCaseNames(case) if name != "test_kde_random"]


def main(name):
    decorated = []

    def decorate(function):
        decorated.append(anfora.jit(function))
        return decorated[-1]

    builtins._decorate = decorate
    sys.meta_path.insert(0, Finder(name))
    sys.modules.pop(name, None)
    result = unittest.main(f"test.test_{name}", argv=[name], testLoader=Loader(), exit=False).result
    calls = sum(function.stats()["calls"] for function in decorated)
    print(f"{name}: {result.testsRun} tests, {len(decorated)} functions, {calls} calls")
    return 0 if result.wasSuccessful() and calls else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
