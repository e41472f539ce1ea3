"""What a user can do about the reasons that the compiler gives."""

import re

# The first pattern that is found in a reason decides.
CURES = {
    r"^a call of (print|debug|info|warning)$": "do the output before or after the compiled function",
    r"generator function|of type generator": "build a list, or consume a generator expression on the spot",
    r"py\.import": "import it at the top of the module",
    r"function's frame": "move that statement into a function of its own",
    r"at run time|only as it runs": "pass it as an argument, or write it as a literal",
    r"more than \d+ bits|above 2\*\*63": "cut the int down at once with & or %, or use a float",
    r"floats and ints above": "give the variable one type, with float() or int()",
    r"many classes|another type|a choice between|keep changing|type varies": "keep to one type there",
    r"too large once|more than \d+ (nodes|deep)": "jit the functions that it calls, and not this one",
    r"a global or a cell changed|changed what was guarded": "pass the value as an argument",
    r"without argtypes": "set its argtypes and restype, and no errcheck",
    r"type (list|tuple) where an array": "convert it with np.asarray before the call",
    r"type numpy\.ndarray": "pass an aligned array of bools or numbers, in this machine's byte order",
    r"type (Series|DataFrame|MaskedArray|matrix|Tensor)\b": "pass a plain ndarray, as from np.asarray",
    r"with these (arguments|values)|of these dtypes": "leave out the rarer arguments, or change the dtype",
    r"^a call of ": "move the call out of the hot code, or give it a native form with anfora.overload",
}

# Where there is no Python to fall back on, these come first.
AHEAD_OF_TIME = {
    r"^an error in every call": "correct that line, or the signature",
    r"^a call of (print|debug|info|warning)$": "return the value, and let the caller show it",
    r"at run time|only as it runs": "write it as a literal or a global constant",
    r"to a global": "pass the state in an array argument",
    r"^a result": "return numbers, arrays or tuples of them, always of one type, as the signature says",
    r"NumPy's own loop|a sort of complex": "build with --python, or have the caller do that step",
    r"C function": "have the caller call it, and pass the result",
    r"an object of type|Python object": "use numbers, arrays and tuples in its place",
    r"too large once|more than \d+ (nodes|deep)": "export the functions that it calls, and not this one",
    r"^a call of ": "have the caller do that, or give it a native form with anfora.overload",
}

# Before those, in libraries and programs alike.
OF_OBJECTS = {
    r"type (frozen)?set$": "use sorted() of it, as the order of a set is CPython's own",
    r"^showing": "give its class a __repr__ and use print or an f-string, or show its parts",
    r"^(comparing|ordering)|as a key$": "use a tuple of numbers and strings, or a dataclass",
    r"<genexpr>|^a lazy": "put list() around it, or use a list comprehension",
    r"generator function": "have it return a list",
    r"in a format string$": "use an f-string",
    r"more than 64 bits": "cut the int down at once with & or %, or use a float",
    r"^a negative power of an int": "make the base a float",
    r"^keeping": "use it where it is made, or put list() around it",
    r"^a handler for the errors of a recursive": "move the `try` inside the function, or test with `if`",
    r"combinations of types|a choice between|keep changing": "keep each variable to one type",
}

IN_PROGRAMS = {
    r"^a definition or an import that": "move that into a function, and call it from the script",
    r"py\.build_class": "define the class once, at the top level, before its use and from constants alone",
    r"ArgumentParser|argparse": "read sys.argv",
    r"^a call of (open|input)$": "pass the data in sys.argv, and print the results",
    r"default_rng|RandomState|Generator": "draw from the module random",
    r"at run time|only as it runs": "write it as a literal or a constant at the top level",
    r"global array": "make the array in the script itself",
    r"with these (arguments|values)|of these dtypes": "leave out the rarer arguments, or change the dtype",
    r"^a call of ": "write it in Python, or give it a native form with anfora.overload",
}


def cure_for(reason: str, cures: dict[str, str] = CURES) -> str | None:
    return next((cure for pattern, cure in cures.items() if re.search(pattern, reason)), None)


def cure_ahead_of_time(reason: str, is_program: bool) -> str:
    if cure := cure_for(reason, OF_OBJECTS):
        return cure
    if is_program:
        return (
            cure_for(reason, IN_PROGRAMS)
            or "write it with what docs/executables.md lists, or run it in Python"
        )
    return cure_for(reason, AHEAD_OF_TIME) or cure_for(reason) or "move it out of the exported function"
