"""`drywarp debug` as people use it: by scripts, at a terminal, and from an editor."""

import os
import pty
import re
import select
import signal
import subprocess
import unittest
from pathlib import Path
from typing import Any

import dap  # type: ignore[import-not-found]
from transcripts import replay, sessions

DRYWARP = os.environ["DRYWARP"]
HERE = Path(__file__).resolve().parent
ROOT = HERE.parent.parent
PROGRAMS = HERE / "programs"
PATIENCE = 120  # in seconds


def batch(*words: str, commands: list[str], folder: Path = PROGRAMS) -> subprocess.CompletedProcess[str]:
    script = [word for each in commands for word in ("-ex", each)]
    arguments = [DRYWARP, "debug", "--batch", *script, *words]
    return subprocess.run(arguments, cwd=folder, capture_output=True, text=True, timeout=PATIENCE)


def read_some(descriptor: int) -> bytes:
    assert select.select([descriptor], [], [], PATIENCE)[0], "the debugger says nothing"
    data = os.read(descriptor, 1 << 16)
    assert data, "the debugger has ended"
    return data


class Scripts(unittest.TestCase):
    maxDiff = None

    def expect_transcripts(self, file: Path, folder: Path) -> None:
        # The frameworks' tests replay those of Python.
        found = [each for each in sessions(file) if "python" not in each[0]]
        self.assertTrue(found)
        for command_line, transcript in found:
            with self.subTest(file=file.name, command=command_line):
                self.assertEqual(transcript, replay(DRYWARP, folder, command_line, transcript))

    def test_sessions(self) -> None:
        for file in sorted((HERE / "sessions").iterdir()):
            self.expect_transcripts(file, PROGRAMS)

    def test_manual(self) -> None:
        self.expect_transcripts(ROOT / "docs/debug.md", ROOT / "examples/debug")

    def expect_cards_answers(self, name: str, *options: str, first_stop: int = 0) -> None:
        lines = (HERE / f"card/{name}.txt").read_text().splitlines()
        commands = [line.removeprefix("(cuda-gdb) ") for line in lines if line.startswith("(")]
        folder = ROOT / "examples/debug" if name == "gemm" else PROGRAMS
        output = batch(*options, f"{name}.cu", commands=commands, folder=folder).stdout
        answers = [re.sub(r"(\d+)\t.*", r"line \1", line) for line in re.findall(r"^(?:\$|\d+\t).*", output, re.M)]
        self.assertEqual([line for line in lines if not line.startswith("(")][first_stop:], answers[first_stop:])

    def test_values_are_those_of_cuda_gdb(self) -> None:
        for name in ("gemm", "calls", "reduce", "reals"):
            with self.subTest(name):
                self.expect_cards_answers(name)

    def test_clangs_values_are_too(self) -> None:
        self.expect_cards_answers("calls", "--compiler", os.environ["CLANG"])

    def test_fragments_are_shown_as_their_matrices(self) -> None:
        for name in ("tile", "a", "b", "c"):
            output = batch("cases.cu", "multiplies", commands=["break 73", "run", f"matrix {name}"]).stdout
            cells = [cell for row in output.splitlines()[-16:] for cell in row.split()[1:]]
            self.assertEqual([str(number) for number in range(256)], cells, name)

    def test_registers_are_shown_as_the_operands_of_mma(self) -> None:
        def rows(command: str) -> list[list[int]]:
            output = batch("cases.cu", "registers", commands=["run", command]).stdout
            return [[int(cell) for cell in row.split()[1:]] for row in output.splitlines()[-16:]]

        a = [list(range(16 * row, 16 * row + 16)) for row in range(16)]
        self.assertEqual(a, rows("matrix/a (half2)a[0], (half2)a[1], (half2)a[2], (half2)a[3]"))
        self.assertEqual([row[:8] for row in a], rows("matrix/b ((half*)b)[0]@4"))
        product = [[sum(row[k] * a[k][column] for k in range(16)) for column in range(8)] for row in a]
        self.assertEqual(product, rows("matrix/c c"))

    def test_status_is_that_of_the_last_command(self) -> None:
        self.assertEqual(0, batch("calls.cu", commands=["print nothing", "print 1"]).returncode)
        self.assertEqual(1, batch("calls.cu", commands=["print 1", "print nothing"]).returncode)
        self.assertEqual(7, batch("calls.cu", commands=["start", "quit 7"]).returncode)

    def test_deep_and_long_expressions_are_refused(self) -> None:
        errors = batch("calls.cu", commands=["print " + "(" * 900, "print 1" + "+1" * 2000]).stderr
        self.assertIn("nested more than 64 deep", errors)
        self.assertIn("at most 2,000 characters", errors)

    def test_file_of_commands_may_be_saved_on_windows(self) -> None:
        arguments = [DRYWARP, "debug", "--batch", "-x", f"/proc/{os.getpid()}/fd/{(file := os.memfd_create('x'))}"]
        os.write(file, "\ufeff# a comment\r\nbreak twice\r\n\r\nrun\r\nprint value + 826\r\n".encode())
        done = subprocess.run([*arguments, "calls.cu"], cwd=PROGRAMS, capture_output=True, text=True, timeout=PATIENCE)
        self.assertIn("$1 = 826\n", done.stdout)


class Terminal(unittest.TestCase):
    def start(self, *words: str) -> None:
        self.process, self.terminal = pty.fork()
        if self.process == 0:
            os.chdir(PROGRAMS)
            os.execve(DRYWARP, [DRYWARP, "debug", *words], {**os.environ, "TERM": "xterm"})
        self.addCleanup(self.end)
        self.type("", "")

    def end(self) -> None:
        os.kill(self.process, signal.SIGKILL)
        os.waitpid(self.process, 0)
        os.close(self.terminal)

    def type(self, keys: str, wanted: str, then: str = r"\(drywarp\) $") -> None:
        os.write(self.terminal, keys.encode())
        seen = ""
        while not re.search(f"{re.escape(wanted)}.*{then}", seen, re.DOTALL):
            seen += read_some(self.terminal).decode()

    def test_history_and_completion(self) -> None:
        self.start("records.cu")
        self.type("tbre\trec\t\n", "Temporary breakpoint 1 in records")
        self.type("run\n", "41\t")
        self.type("next\n", "42\t")
        self.type("\n", "43\t")
        self.type("print sett\t\b.ori\t\n", "$1 = {x = 1.5, y = 2.5}")
        self.type("\x1b[A\n", "$2 = {x = 1.5, y = 2.5}")
        self.type("reverse-n\t\n", "42\t")

    def test_ctrl_c_stops_a_kernel_and_leaves_the_prompt(self) -> None:
        self.start("cases.cu", "spins")
        self.type("run\n", "spinning", then="")
        self.type("\x03", "Interrupted.")
        self.type("backtrace\n", "#0  spins (")
        self.type("print *flag\n", "$1 = 0")
        self.type("kill\n", "killed]")

    def test_a_wait_for_a_later_launch_is_explained(self) -> None:
        self.start("cases.cu", "awaits")
        self.type("run\n", "awaits may be waiting for a later launch", then="")
        self.type("\x03", "Interrupted.")


class Editor(unittest.TestCase):
    def setUp(self) -> None:
        self.adapter = subprocess.Popen([DRYWARP, "debug", "--dap"], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.addCleanup(self.adapter.communicate, timeout=PATIENCE)
        self.client = dap.Client("drywarp")
        # The library takes a body that may be empty for a whole response, and so rejects it.
        parse = self.client.handler.handle_response
        self.client.handler.handle_response = lambda each: (
            each if each.success and (not each.body or each.command == "setExceptionBreakpoints") else parse(each)
        )
        self.messages: list[Any] = []
        self.assertTrue(self.expect("Initialized").supportsStepBack)

    def expect(self, kind: str) -> Any:
        """The next message of that kind, which the library has checked against the protocol's schema."""
        assert self.adapter.stdin and self.adapter.stdout
        os.write(self.adapter.stdin.fileno(), self.client.send())
        while not (found := [each for each in self.messages if type(each).__name__ == kind]):
            self.messages += self.client.receive(read_some(self.adapter.stdout.fileno()))
        self.messages.remove(found[0])
        return found[0]

    def ask(self, command: str, kind: str = "Response", **arguments: Any) -> Any:
        self.client.send_request(command, arguments)
        return self.expect(kind)

    def await_output(self, wanted: str) -> None:
        printed = ""
        while wanted not in printed:
            printed += self.expect("OutputEvent").output

    def launch(self, program: str, *arguments: str) -> None:
        self.ask("launch", program=program, args=arguments, cwd=str(PROGRAMS))
        self.expect("InitializedEvent")

    def stop(self, reason: str) -> list[tuple[str, int]]:
        stopped = self.expect("StoppedEvent")
        self.assertEqual(reason, stopped.reason)
        self.thread = stopped.threadId
        self.frames = self.ask("stackTrace", "StackTraceResponse", threadId=self.thread).stackFrames
        return [(frame.name, frame.line) for frame in self.frames]

    def move(self, command: str, reason: str = "step") -> list[tuple[str, int]]:
        self.client.send_request(command, {"threadId": self.thread})
        return self.stop(reason)

    def variables(self, reference: int) -> dict[str, Any]:
        listed = self.ask("variables", "VariablesResponse", variablesReference=reference).variables
        return {each.name: each for each in listed}

    def locals(self) -> int:
        return int(self.ask("scopes", "ScopesResponse", frameId=self.frames[0].id).scopes[0].variablesReference)

    def evaluate(self, text: str) -> str:
        return str(self.ask("evaluate", "EvaluateResponse", expression=text, context="repl").result)

    def test_steps_both_ways(self) -> None:
        self.launch("calls.cu")
        wanted = [{"line": 30, "condition": "t == 5"}, {"line": 43}]
        source = {"path": str(PROGRAMS / "calls.cu")}
        set_ones = self.ask("setBreakpoints", "SetBreakpointsResponse", source=source, breakpoints=wanted).breakpoints
        self.assertEqual([True, False], [each.verified for each in set_ones])
        self.ask("configurationDone")
        self.assertEqual([("calls", 30)], self.stop("breakpoint"))
        self.await_output("thread 0\n")
        self.assertEqual("thread 1 of block 1", self.ask("threads", "ThreadsResponse").threads[self.thread - 1].name)
        self.assertEqual([("offset", 10), ("calls", 30)], self.move("stepIn"))
        self.assertEqual("5", self.variables(self.locals())["row"].value)
        self.assertEqual([("calls", 30)], self.move("stepOut"))
        self.assertEqual([("calls", 31)], self.move("next"))
        self.assertEqual([("calls", 32)], self.move("next"))
        self.assertEqual([("calls", 31)], self.move("stepBack"))
        self.assertEqual("101", self.evaluate("place"))
        self.assertIn("No symbol", self.ask("evaluate", "ErrorResponse", expression="nothing").message)
        targets = self.ask("completions", "CompletionsResponse", text="pla", column=4).targets
        self.assertEqual(["place"], [each.label for each in targets])
        self.assertEqual([("calls", 30)], self.move("reverseContinue", "breakpoint"))

        out = self.variables(self.locals())["out"].variablesReference
        info = self.ask("dataBreakpointInfo", "DataBreakpointInfoResponse", variablesReference=out, name="[6]")
        self.ask("setDataBreakpoints", "SetDataBreakpointsResponse", breakpoints=[{"dataId": info.dataId}])
        self.move("continue", "data breakpoint")
        self.assertIn("out[6] = 222 was written at calls.cu:36 by thread 2", self.evaluate("why out[6]"))
        self.client.continue_(self.thread)
        self.assertEqual(0, self.expect("ExitedEvent").exitCode)
        self.ask("disconnect")

    def test_functions_and_nans(self) -> None:
        self.launch("reals.cu")
        self.ask("setFunctionBreakpoints", "SetFunctionBreakpointsResponse", breakpoints=[{"name": "reals"}])
        self.ask("setExceptionBreakpoints", filters=["nan"])
        self.ask("configurationDone")
        self.assertEqual([("reals", 6)], self.stop("breakpoint"))
        self.assertEqual(("reals", 14), self.move("continue", "exception")[-1])

    def test_pause(self) -> None:
        self.assertIn("missing.cu", self.ask("launch", "ErrorResponse", program="missing.cu").message)
        self.launch("cases.cu", "spins")
        self.ask("configurationDone")
        self.await_output("spinning\n")
        self.client.pause(1)
        self.assertEqual("spins", self.stop("pause")[0][0])
        self.assertIn("not supported", self.ask("readMemory", "ErrorResponse").message)


if __name__ == "__main__":
    unittest.main()
