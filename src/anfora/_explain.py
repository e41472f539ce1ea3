"""`anfora.explain`: from the compiler's facts to marks on the user's lines, and the causes of versions."""

import re
from collections import defaultdict
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from ._calls import Call, Place
from ._core import find_refusal, list_versions, rehearse
from ._cures import cure_for
from ._jit import MODES
from ._listing import UNCHANGED, Explanation, Line, Listing, Note, Version, count, list_source

if TYPE_CHECKING:
    from ._core import Facts

KERNEL_MARKS = ("fused", "vectorised", "parallel", "GPU")
DETAILS = {"numpy": "NumPy's own loop", "allocates": "new array"}

# What the compiler says of an operation on an object whose type it has not been shown.
OF_UNKNOWN_TYPE = re.compile("a Python object|many classes|not known yet")
# And of one that it always leaves to CPython, as that may raise.
NO_REASON = "an exception"


def explain(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Explanation:
    """Tell what becomes of each line of a function, and why, without running it.

    With arguments, among which arrays may be given as specs, it is about that call. With none, it is about
    the calls that a jitted function has had. Print the result, or let a notebook show it.
    """
    call = Call(function, args, kwargs)
    return explain_call(call, of_the_past=not args and not kwargs)


def explain_call(call: Call, of_the_past: bool) -> Explanation:
    code = call.function.__code__
    if refusal := find_refusal(code):
        return Explanation(code, [list_as_python(call, *refusal)], [])

    known = list_versions(call.jitted)
    history = [v for v in known if v["origin"] != "profile"]
    loops = [v for v in history if v["is_loop"] and not v["is_retired"] and not v["refusal"]]
    entries = [v for v in history if not v["is_loop"] and not v["is_retired"]]
    listings: list[Listing] = []
    trial = None
    if of_the_past and known:
        latest = [v for v in known if not v["is_loop"]][-1:] or known[-1:]
        for entry in entries or latest:
            listing = list_versions_of(call, [entry, *loops])
            if listing not in listings:
                listings.append(listing)
            listings[listings.index(listing)].versions += numbers_of([entry], history)
    else:
        trial, is_provisional, graphs = call.put_to(rehearse, call.jitted)
        same = [v for v in entries if not differences(v, trial)][-1:]
        history += [] if same else [trial]
        # A rehearsal goes on where a real compile stops, so it knows more of the lines, but nothing of runs.
        trial["origin"] = "compiler"
        for version in same:
            trial["refusal"] = version["refusal"]
            trial["sites"] += [site for site in version["sites"] if site[0] in ("left", "taught")]
        if graphs and call.jitted and call.jitted._strict:
            trial["refusal"] = None
        listings.append(list_versions_of(call, [trial, *loops], is_provisional))
        listings[0].versions += numbers_of(same or [trial], history)
    versions = [tell(v, history[:i], v is trial) for i, v in enumerate(history)]
    return Explanation(code, listings, versions)


def numbers_of(versions: "list[Facts]", history: "list[Facts]") -> list[int]:
    return [number for number, known in enumerate(history, 1) if any(known is v for v in versions)]


# --- Lines ---


def line_at(place: Place) -> str:
    return f"line {place[1]} of {place[0].co_qualname}"


def reason(why: str, start: str = "") -> Note:
    return Note(start + why, cure_for(why))


def handed_back(place: Place, why: str) -> Note:
    return Note(f"CPython runs the whole call ({line_at(place)}: {why})")


def list_as_python(call: Call, place: Place, why: str) -> Listing:
    """For a function that the compiler has not got through."""
    code = call.function.__code__
    lines = {(code, n): Line(["Python"]) for *_, n in code.co_lines() if n and n > code.co_firstlineno}
    lines[place] = Line(["Python"], [reason(why)])
    return Listing([handed_back(place, why)], list_source(call.function, lines))


def list_versions_of(call: Call, versions: "list[Facts]", is_provisional: bool = False) -> Listing:
    """The first version has the say. Those that start at loops fill in what it leaves to the interpreter."""
    refusal = versions[0]["refusal"]
    if refusal and not versions[0]["lines"]:
        return list_as_python(call, *refusal)
    lines: dict[Place, Line] = {}
    for version in versions:
        lines |= {place: line for place, line in mark(version, is_provisional).items() if place not in lines}
    for kind, _, _, _, soon, later in (site for version in versions for site in version["sites"]):
        for place in soon + later:
            lines.setdefault(place, Line(["Python" if kind == "leaves" and place in soon else "unknown"]))

    remarks = []
    if refusal:
        remarks.append(handed_back(*refusal))
        line = lines.setdefault(refusal[0], Line(["Python"]))
        line.notes += [] if any(refusal[1] in note.text for note in line.notes) else [reason(refusal[1])]
    if versions[0]["origin"] == "profile":
        text = "the interpreter has run it once to learn its types, and the next call will be compiled"
        remarks.append(Note(text, "explain it with its arguments, to see that call"))
    if is_provisional and not refusal:
        text = "some types show only in a run, so this may change, and so may whether compiling pays"
        remarks.append(Note(text, "call the jitted function once, and explain it again"))
    if call.jitted and call.jitted._strict and any("Python" in line.marks for line in lines.values()):
        remarks.append(Note("it is strict, so a call that comes to a Python line raises FallbackError"))
    if call.jitted and call.jitted._mode:
        remarks.append(Note(f"ANFORA_MODE is {MODES[call.jitted._mode]}, so no native code runs", "unset it"))
    return Listing(remarks, list_source(call.function, lines), is_hypothetical=bool(refusal))


def mark(version: "Facts", is_provisional: bool) -> dict[Place, Line]:
    facts: dict[Place, set[str]] = defaultdict(set)
    notes: dict[Place, dict[str, Note]] = defaultdict(dict)  # one for each reason
    for place, fact in version["lines"]:
        facts[place].add(fact)
        if ": " in fact:
            notes[place][fact] = Note(fact)
    for kind, why, (place, *callers), exits, _, _ in version["sites"]:
        if kind == "learns" or (is_provisional and OF_UNKNOWN_TYPE.search(why)):
            facts[place].add("unknown")
        elif kind in ("python", "leaves"):
            text = "an operation that may run Python code" if why == NO_REASON else why
            notes[place][why] = reason(text, "leaves native code for " if kind == "leaves" else "")
            for caller in callers:
                notes[caller][why] = Note(f"{text}, on {line_at(place)}")
            for needy in place, *callers:
                facts[needy].add("Python")
        elif kind == "raises":
            facts[place].add("raises")
            notes[place] |= {} if why == "a raise" else {why: Note(why)}
        elif kind == "quiet":
            notes[place] |= {} if why == NO_REASON else {why: Note(f"CPython's C code carries out {why}")}
        else:
            notes[place][why] = reason(why, f"left native code {count(exits, 'time')} for ")

    lines = {}
    for place, known in facts.items():
        trouble = [word for word in ("Python", "raises", "unknown") if word in known][:1]
        marks = trouble + [word for word in KERNEL_MARKS if word in known]
        details = [text for fact, text in DETAILS.items() if fact in known]
        lines[place] = Line(marks or ["native"], [*notes[place].values()], details)
    return lines


# --- Versions ---


def differences(old: "Facts", new: "Facts") -> list[str]:
    """Return how the call that one version was compiled for fails the guards of another."""
    now = {(subject, aspect): (condition, identity) for subject, aspect, condition, identity in new["guards"]}
    found: dict[str, str] = {}
    for subject, aspect, condition, identity in old["guards"]:
        whole = next((name for name in found if subject.startswith((f"{name}.", f"{name}["))), None)
        actual = now.get((subject, aspect)) or now.get((subject, "identity" if aspect == "type" else "type"))
        if whole or subject in found or actual == (condition, identity):
            continue
        if aspect == "value" and (subject, aspect) not in now:
            found[subject] = f"{subject} is not {condition}"
        elif actual and actual[0] != condition:
            found[subject] = f"{subject} is {actual[0]} (was {condition})"
        elif actual:
            found[subject] = f"{subject} is another object than it was"
    return list(found.values())


def cause_of(version: "Facts", earlier: "list[Facts]") -> str:
    """The version that came closest to serving the call tells why there is another."""
    rivals = [
        (differences(v, version), -n, v)
        for n, v in enumerate(earlier, 1)
        if v["start"] == version["start"] and v["is_loop"] == version["is_loop"]
    ]
    if not rivals:
        return "the interpreter came to this loop" if version["is_loop"] else "a call, with no version yet"
    failed, number, rival = min(rivals, key=lambda row: (len(row[0]), row[1]))
    if failed:
        return f"a guard of version {-number} failed: {'; '.join(failed)}"
    if version["is_hot"]:
        return f"version {-number} became hot, so short extents were made constants"
    for kind, why, stack, *_ in rival["sites"]:
        if kind == "taught":
            return f"version {-number} met {why} on {line_at(stack[0])}"
    return f"version {-number} was given up"


def tell(version: "Facts", earlier: "list[Facts]", is_trial: bool) -> Version:
    status = [f"from the loop on {line_at(version['start'])}"] if version["is_loop"] else []
    if is_trial:
        status.append("not compiled yet")
    elif version["refusal"]:
        status.append(f"handed back to CPython for {version['refusal'][1]}")
    else:
        status.append("loaded from the cache" if version["origin"] == "cache" else "compiled")
        status += [count(version["runs"], "run"), *["retired"] * version["is_retired"]]
    guards: dict[str, str] = {}
    for subject, aspect, condition, _ in version["guards"]:
        if aspect == "value":
            condition = f"{guards.get(subject, 'int').partition(' == ')[0]} == {condition}"
        guards[subject] = UNCHANGED if aspect == "identity" else condition
    return Version(len(earlier) + 1, ", ".join(status), cause_of(version, earlier), guards)
