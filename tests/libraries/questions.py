"""Asks a library the questions of a suite, and holds the answers against a card's or records them. See README.md."""

import argparse
import functools
import itertools
import math
import os
import re
import signal
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from numbers import Number
from pathlib import Path

import numpy as np
from arrays import digest
from calls import INTEGERS, Address, Allocations, Arena, DeliberateMistake, Refusal, Run, cuda

FATAL = ("crash", "fault")


@dataclass
class Topic:
    """A line of answers. Each of the `cases` gives the program's arguments for one question."""

    name: str
    program: Callable
    cases: list
    subject: str = ""
    turn: int = 0
    changes: str = ""


topics = []


def grid(**choices):
    return [dict(zip(choices, values, strict=True)) for values in itertools.product(*choices.values())]


def each(**choices):
    return [{name: value} for name, values in choices.items() for value in values]


def ask(name, program, /, *cases, **fixed):
    topics.append(Topic(name, functools.partial(program, **fixed), [case for some in cases for case in some] or [{}]))


def sweep(function, program, /, changes="sizes options handles scalars arrays capture", turn=0, label="", **fixed):
    """Asks about one call of a correct program: as it is, and with one thing at a time changed."""
    topic = Topic(function.name + label, functools.partial(program, **fixed), [{}], function.name, turn, changes)
    topics.append(topic)


def changes_of(run, kinds):
    """Pairs of a question's name and the settings of its run."""
    function, arguments = run.call
    scalars = []
    for parameter in function.parameters:
        name, value = parameter.name, arguments[parameter.name]
        if not parameter.stars and parameter.base in INTEGERS:
            values = [-1, 0, 1] if name.startswith("ld") else [] if parameter.base == "size_t" else [-1, 0]
            values = values if "sizes" in kinds else []
        elif not parameter.stars and (function.is_enumeration(parameter) or parameter.base == "signed char"):
            values = [77] if "options" in kinds else []
        elif not parameter.stars:
            values = [None] if "handles" in kinds and isinstance(value, Address) and name != "stream" else []
        else:
            values = [None] if "pointers" in kinds and value is not None else []
            is_scalar = parameter.is_const and isinstance(value, Number) and not isinstance(value, Address)
            if is_scalar and "scalars" in kinds:
                values += [value - value, value * math.nan]
                scalars.append((name, value - value))
        for other in values:
            label = "null" if other is None else f"{abs(other) if parameter.stars else other:g}"
            yield f"{name}={label}", {"change": {name: other}}
    for placed in run.placed.values() if "arrays" in kinds else []:
        if placed.kind[-1] not in "IU" and not placed.array.on_host:
            yield f"nan({placed.name})", {"poisoned": placed.name}
            for name, zero in scalars:
                yield f"nan({placed.name}),{name}=0", {"poisoned": placed.name, "change": {name: zero}}
    if "capture" in kinds:
        yield "captured", {"is_captured": True}


def observe(run, program):
    """The status, and triples of a name, contents and their kind."""
    status = "0"
    try:
        program()
    except Refusal as refusal:
        status = str(refusal.status) if refusal.function == run.subject else f"{refusal.function}={refusal.status}"
    cuda("DeviceSynchronize")
    seen = list(run.notes)
    for placed in run.placed.values() if status == "0" or not run.is_captured else []:
        values = placed.fetch()
        if placed.array.seen is not None and not np.array_equal(values, placed.first, equal_nan=True):
            seen.append((placed.name, placed.array.seen(values), placed.kind))
    return status, seen


def answer_of(status, seen, expected):
    """The expected answer, if this is it within rounding."""
    words, theirs = [status], (expected or "").split(",")
    for index, (name, values, kind) in enumerate(seen, 1):
        text, reals, tolerance = (
            (re.sub(r"[\s,:]", "_", values), [], 0) if isinstance(values, str) else digest(values, kind)
        )
        start = f"{name}={text}~" if text and reals else f"{name}={text}"
        digits = 11 if kind and "64" in kind else 6
        words.append(start + "/".join(f"{real + 0:.{digits}g}" for real in reals))
        other = theirs[index] if index < len(theirs) else ""
        rest = other.removeprefix(start).split("/")
        if reals and other.startswith(start) and "~" not in rest[0] and len(rest) == len(reals):
            near = np.isclose(
                np.array(rest, float), reals, rtol=1e-5 if digits == 6 else 1e-10, atol=tolerance, equal_nan=True
            )
            words[-1] = other if near.all() else words[-1]
    return ",".join(words)


def name_of(case):
    return ",".join(f"{name}={value}".replace(" ", "").replace(":", "=") for name, value in case.items()) or "plain"


class Worker:
    """Writes each question to its log before it asks, so that a crash is an answer too."""

    def __init__(self, options, expected, log):
        self.options, self.expected, self.done = options, expected, read_log(log)
        if options.record:
            self.done = expected | self.done
        self.log = log.open("a", buffering=1)

    def work(self, share):
        self.memory = Allocations() if self.options.exact else Arena()
        for topic in share:
            for case in topic.cases:
                run = self.ask(topic, name_of(case), case, {}, is_needed=bool(topic.changes))
            if run is not None and run.call is not None and not self.options.exact:
                for name, settings in list(changes_of(run, topic.changes)):
                    self.ask(topic, name, {}, settings)
        self.memory.clear()

    def ask(self, topic, name, case, settings, is_needed=False):
        key = topic.name, name
        known = self.done.get(key)
        expected = None if self.options.record else self.expected.get(key)
        if known in FATAL or expected in FATAL or (known and not is_needed) or time.time() > self.options.deadline:
            return None
        if self.options.exact and (not (expected or "").startswith("0") or self.options.differs(key)):
            return None
        print(*key, "crash", file=self.log)
        signal.alarm(8 if self.options.record else 120)
        run = Run(self.memory, topic.subject, topic.turn, **settings)
        try:
            status, seen = observe(run, functools.partial(topic.program, **case))
        except Refusal:
            print(*key, "fault", file=self.log)
            os._exit(1)
        except DeliberateMistake:
            return print(*key, expected, file=self.log)
        except Exception as error:
            print(*key, "is faulty:", repr(error), file=sys.stderr)
            status, seen = "faulty", []
        print(*key, answer_of(status, seen, expected), file=self.log)
        if run.is_captured and status != "0" and self.options.record:
            # After a failed capture, NVIDIA's libraries blame the next call that launches.
            observe(Run(self.memory, ""), topic.program)
        if self.options.values:
            with self.options.values.open("a") as file:
                print(*key, status, *(f"{name}={np.ravel(values)[:200]}" for name, values, _ in seen), file=file)
        return run


def read_log(path):
    lines = (line.split() for line in path.read_text().splitlines()) if path.exists() else []
    return {(topic, question): answer for topic, question, answer in lines}


def read_answers(path):
    lines = (line.split() for line in path.read_text().splitlines()) if path.exists() else []
    return {(topic, word.split(":")[0]): word.split(":")[1] for topic, *words in lines for word in words}


def start_worker(options, expected, log, share):
    if child := os.fork():
        return child
    try:
        Worker(options, expected, log).work(share)
    except Exception:
        sys.excepthook(*sys.exc_info())
        os._exit(2)
    sys.exit(0)


def ask_all(options, expected):
    chosen = [topic for topic in topics if re.search(options.match, topic.name)]
    size = max(-(-len(chosen) // options.jobs), 1)
    folder = Path(tempfile.mkdtemp())
    tasks = [(folder / str(first), chosen[first : first + size]) for first in range(0, len(chosen), size)]
    running = {start_worker(options, expected, *task): task for task in tasks}
    while running:
        child, status = os.wait()
        task = running.pop(child)
        if os.waitstatus_to_exitcode(status) == 2:
            sys.exit("a question is faulty")
        if status != 0 and time.time() < options.deadline:
            running[start_worker(options, expected, *task)] = task
    answers = {}
    for log, _ in tasks:
        answers |= read_log(log)
        log.unlink()
    folder.rmdir()
    return answers


def main(differences=()):
    """`differences` gives the reason for each pattern of "TOPIC QUESTION" where drywarp answers otherwise."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--match", default="", help="only the topics whose names have this pattern")
    parser.add_argument("--record", type=Path, help="ask what has no answer yet, and write all answers to this file")
    parser.add_argument("--values", type=Path, help="write whole arrays to this file")
    parser.add_argument("--exact", action="store_true", help="only correct calls, with no room around their arrays")
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--seconds", type=float, default=math.inf, help="stop asking after so long")
    options = parser.parse_args()
    options.deadline = time.time() + options.seconds
    options.differs = lambda key: any(re.search(pattern, " ".join(key)) for pattern in differences)
    np.seterr(all="ignore")
    np.set_printoptions(linewidth=1 << 20, precision=5, suppress=True)
    script = Path(sys.argv[0])
    expected = read_answers(script.parent / "answers" / (script.stem.removeprefix("ask_") + ".txt"))
    answers = ask_all(options, expected)
    if options.record:
        lines = {topic.name: [topic.name] for topic in topics}
        for (topic, question), answer in (expected | answers).items():
            lines.get(topic, []).append(f"{question}:{answer}")
        options.record.write_text("".join(" ".join(words) + "\n" for words in lines.values()))
        print(f"recorded {len(answers)} answers; {sum(len(words) == 1 for words in lines.values())} topics have none")
        return
    wrong = [key for key, answer in answers.items() if answer != expected.get(key) and not options.differs(key)]
    for key in wrong:
        print(*key, "is", answers[key], "and on a card", expected.get(key, "unknown"))
    print(f"{len(answers)} questions, {len(wrong)} wrong")
    sys.exit(1 if wrong or not answers else 0)
