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
    r"^a handler for": "test for the condition with `if`, or let the caller handle the status",
    r"to a global": "pass the state in an array argument",
    r"^a result": "return numbers, arrays or tuples of them, always of one type, as the signature says",
    r"NumPy's own loop|a sort of complex": "build with --python, or have the caller do that step",
    r"C function": "have the caller call it, and pass the result",
    r"type (list|dict|set|tuple)\b": "use an array or a short tuple",
    r"an object of type|Python object": "use numbers, arrays and tuples in its place",
    r"too large once|more than \d+ (nodes|deep)": "export the functions that it calls, and not this one",
    r"^a call of ": "have the caller do that, or give it a native form with anfora.overload",
}


def cure_for(reason: str, cures: dict[str, str] = CURES) -> str | None:
    return next((cure for pattern, cure in cures.items() if re.search(pattern, reason)), None)


def cure_ahead_of_time(reason: str) -> str:
    return cure_for(reason, AHEAD_OF_TIME) or cure_for(reason) or "move it out of the exported function"
