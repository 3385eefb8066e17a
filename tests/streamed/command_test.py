"""The corank command against Python's own sort.

usage: command_test.py [DRYWARP run OPTIONS] CORANK
"""

import ast
import gzip
import io
import math
import os
import pty
import random
import resource
import signal
import struct
import subprocess
import sys
import tempfile
import unittest
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

COMMAND = sys.argv[1:]
CODES = {"u1": "B", "u2": "H", "u4": "I", "u8": "Q", "i1": "b", "i2": "h", "i4": "i", "i8": "q"}
CODES |= {"f2": "e", "f4": "f", "f8": "d"}


@dataclass(frozen=True)
class Setting:
    """How the command is started."""

    bare: bool = False  # Without the virtual GPU.
    env: dict[str, str] | None = None
    stdin: int | None = None
    stdout: int | None = None
    stderr: int | None = subprocess.PIPE
    prepare: Callable[[], None] | None = None


USUAL = Setting()
BARE = Setting(bare=True)
# With and without nameless files.
DISKS = (USUAL, Setting(env=os.environ | {"LD_PRELOAD": os.environ["CORANK_PLAIN_DISK"]}))


def npy(descr: object, shape: tuple[int, ...], data: bytes, version: int = 1, fortran: bool = False) -> bytes:
    text = repr({"descr": descr, "fortran_order": fortran, "shape": shape}) + "\n"
    header = text.encode("utf-8" if version == 3 else "latin-1")
    return b"\x93NUMPY" + bytes([version, 0]) + len(header).to_bytes(2 if version == 1 else 4, "little") + header + data


def by_number(code: str, offset: int = 0) -> Callable[[bytes], Any]:
    def key(record: bytes) -> tuple[bool, float]:
        (value,) = struct.unpack_from(code, record, offset)
        return (True, 0) if math.isnan(value) else (False, value)

    return key


def in_order(items: list[bytes], key: Callable[[bytes], Any]) -> bytes:
    ordered = sorted(items, key=key)
    return b"".join(ordered)


def words(*values: int) -> bytes:
    return struct.pack(f"<{len(values)}I", *values)


class CommandTest(unittest.TestCase):
    def setUp(self) -> None:
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)
        self.random = random.Random(1)

    def write(self, name: str, data: bytes) -> None:
        (self.folder / name).write_bytes(data)

    def files(self) -> dict[str, bytes]:
        return {path.name: path.read_bytes() for path in self.folder.iterdir()}

    def start(self, line: str, setting: Setting) -> "subprocess.Popen[bytes]":
        return subprocess.Popen(
            (COMMAND[-1:] if setting.bare else COMMAND) + line.split(),
            cwd=self.folder,
            env=setting.env,
            stdin=setting.stdin,
            stdout=setting.stdout,
            stderr=setting.stderr,
            preexec_fn=setting.prepare,
            bufsize=0,
        )

    def result(self, line: str, output: str = "out", setting: Setting = USUAL) -> bytes:
        before = self.files()
        process = self.start(f"{line} -o {output}", setting)
        self.assertEqual((process.communicate()[1], process.returncode), (b"", 0))
        after = self.files()
        self.assertEqual(after, before | {output: after[output]})
        return after[output]

    def refused(self, line: str, message: str, status: int = 1, setting: Setting = USUAL) -> None:
        before = self.files()
        process = self.start(line, setting)
        self.assertIn(message, process.communicate()[1].decode())
        self.assertEqual(process.returncode, status, line)
        self.assertEqual(self.files(), before)

    def assert_npy(self, file: bytes, descr: object, shape: tuple[int, ...], data: bytes) -> None:
        text_at = 10 if file[6] == 1 else 12
        data_at = text_at + int.from_bytes(file[8:text_at], "little")
        header = ast.literal_eval(file[text_at:data_at].decode("utf-8" if file[6] == 3 else "latin-1"))
        self.assertEqual((file[:6], data_at % 64), (b"\x93NUMPY", 0))
        self.assertEqual(header, {"descr": descr, "fortran_order": False, "shape": shape})
        self.assertEqual(file[data_at:], data)

    def numbers(self, code: str, count: int) -> list[bytes]:
        size = struct.calcsize(code)
        items = [self.random.randbytes(size) for _ in range(count)] + [bytes(size), b"\xff" * size]
        if code[1] in "efd":
            items += [struct.pack(code, x) for x in (0.0, -0.0, math.inf, -math.inf, math.nan, -math.nan) * 3]
        self.random.shuffle(items)
        return items

    def records(self, size: int, count: int) -> list[bytes]:
        """Few different bytes, so that keys tie."""
        return [bytes(self.random.choices(b"\0\x01\xf0", k=size)) for _ in range(count)]

    def test_every_type_in_both_byte_orders(self) -> None:
        for index, (name, letter) in enumerate(CODES.items()):
            with self.subTest(name):
                raw_order, npy_order = "<>" if index % 2 == 0 else "><"
                items = self.numbers(raw_order + letter, 300)
                self.write("in", b"".join(items))
                kind = f"{name[0]}{8 * int(name[1])}{'be' if raw_order == '>' else ''}"
                wanted = sorted(items, key=by_number(raw_order + letter))
                self.assertEqual(self.result(f"sort in --type {kind}"), b"".join(wanted))

                items = self.numbers(npy_order + letter, 300)
                self.write("in", npy(npy_order + name, (len(items),), b"".join(items), 1 + index % 3))
                wanted = sorted(items, key=by_number(npy_order + letter), reverse=index % 3 == 0)
                file = self.result("sort in" + (" --reverse" if index % 3 == 0 else ""))
                self.assert_npy(file, npy_order + name, (len(items),), b"".join(wanted))

    def test_records_of_any_size_are_sorted_stably_within_any_memory(self) -> None:
        cases: list[tuple[int, str, Callable[[bytes], Any]]] = [
            (7, "--key i16@5 --memory 24K", by_number("<h", 5)),
            (100, "--key bytes10 --memory 0.1MiB --devices all", lambda r: r[:10]),
            (12, "--key u8@11,f32be@1 --devices all", lambda r: (r[11], by_number(">f", 1)(r))),
            (1001, "--type uint32 -m 300KB -T .", by_number("<I")),
        ]
        for size, options, key in cases:
            with self.subTest(options):
                items = self.records(size, 900)
                self.write("in", b"".join(items))
                self.assertEqual(self.result(f"sort in -s {size} {options}"), in_order(items, key))

    def test_fields_columns_strings_and_times(self) -> None:
        inner = [("x", ">i2"), ("y", "|u1", (2,))]
        descr = [("größe", "<u2"), ("", "|V2"), ("at", inner), (("a title", "name"), "|S3"), ("z", "<c8")]
        items = self.records(19, 200)
        for version in (1, 3):
            self.write("in", npy(descr, (200,), b"".join(items), version))
            wanted = sorted(items, key=lambda r: (r[8:11], by_number("<H")(r), by_number(">h", 4)(r), r[6:8]))
            self.assert_npy(self.result("sort in -k name,größe -k at"), descr, (200,), b"".join(wanted))
        self.refused("sort in -o out", "keys of type 'c8' are not supported")
        self.refused("sort in -o out -k nome", "no field or column 'nome'", 2)

        items = self.records(8, 200) + [struct.pack("<q", -(2**63)), struct.pack("<q", 2**63 - 1)]
        cases: list[tuple[object, tuple[int, ...], str, Callable[[bytes], Any]]] = [
            (">u2", (202, 4), "--key 3,0", lambda r: (r[6:], r[:2])),
            ("<U2", (202,), "", lambda r: struct.unpack("<2I", r)),
            ("<M8[ns]", (202,), "", lambda r: (r == items[200], struct.unpack("<q", r))),
            ([("a", "|u1"), ("", "|V3"), ("b", ">u4")], (202,), "", lambda r: (r[0], r[4:])),
        ]
        for kind, shape, options, key in cases:
            self.write("in", npy(kind, shape, b"".join(items)))
            self.assert_npy(self.result(f"sort in {options}"), kind, shape, in_order(items, key))

    def test_merges_are_stable(self) -> None:
        key = by_number("<H", 1)
        for ways, options in ((1, ""), (2, "-m 16K"), (20, "-m 30K -d all")):
            runs = [sorted(self.records(5, self.random.choice([0, 3, 400])), key=key) for _ in range(ways)]
            for way, run in enumerate(runs):
                self.write(f"{way}", b"".join(run))
            got = self.result(f"merge {' '.join(map(str, range(ways)))} -s 5 -k u16@1 {options}")
            self.assertEqual(got, in_order([item for run in runs for item in run], key))

    def test_merged_files_may_differ_in_byte_order(self) -> None:
        self.write("a", npy(">i4", (3,), struct.pack(">3i", -5, 2, 70000)))
        self.write("b", npy("<i4", (3,), struct.pack("<3i", -300, 1, 256)))
        self.assert_npy(self.result("merge a b"), ">i4", (6,), struct.pack(">6i", -300, -5, 1, 2, 256, 70000))
        self.write("b", npy("<u4", (1,), words(1)))
        self.refused("merge a b -o out", "'b' and 'a' hold records of different types")

    def test_merged_strings_may_differ_in_width(self) -> None:
        self.write("a", npy("<U1", (2,), "ac".encode("utf-32-le")))
        self.write("b", npy(">U2", (1,), "bb".encode("utf-32-be")))
        self.assert_npy(self.result("merge a b"), "<U2", (3,), "a\0bbc\0".encode("utf-32-le"))
        self.write("a", npy([("s", "|S1", (2,)), ("", "|V1"), ("t", "|S3"), ("n", "<u2")], (1,), b"yz-tuv\1\0"))
        self.write("b", npy([("s", "|S2", (2,)), ("", "|V1"), ("t", "|S1"), ("n", ">u2")], (1,), b"abcd+e\0\2"))
        widest = [("s", "|S2", (2,)), ("", "|V1"), ("t", "|S3"), ("n", "<u2")]
        self.assert_npy(self.result("merge a b"), widest, (2,), b"abcd+e\0\0\2\0y\0z\0-tuv\1\0")
        self.write("a", npy("|S4", (1,), b"abcd"))
        self.write("b", npy("<U1", (1,), b"a\0\0\0"))
        self.refused("merge a b -o out", "hold records of different types")

    def test_matrices_in_fortran_order(self) -> None:
        self.write("a", npy("<u4", (3, 2), words(3, 1, 2, 30, 10, 20), fortran=True))
        self.assert_npy(self.result("sort a -k 0"), "<u4", (3, 2), words(1, 10, 2, 20, 3, 30))
        self.write("b", npy("<u4", (2, 2), words(0, 5, 7, 8), fortran=True))
        self.assert_npy(self.result("merge out b -k 0"), "<u4", (5, 2), words(0, 7, 1, 10, 2, 20, 3, 30, 5, 8))
        self.refused("merge a b -k 0 -o out", "'a' is not sorted: record 1 (counting from 0) belongs")

    def test_field_names_with_escapes_and_commas(self) -> None:
        for name in ("it's\"a\\b", "zero\u200bwidth", "\xad", "\U000e0001", "a,b"):
            descr = [("a", "|u1"), (name, "|u1")]
            self.write("in", npy(descr, (2,), b"\1\2\2\1", 3))
            self.assert_npy(self.result(f"sort in -k {name}"), descr, (2,), b"\2\1\1\2")

    def test_other_formats_are_refused_by_name(self) -> None:
        archive = io.BytesIO()
        with zipfile.ZipFile(archive, "w") as members:
            members.writestr("x.npy", npy("<u4", (2,), words(2, 1)))
        table = "größe,price\r\n30,4\r\n100,20\r\n"
        cases = [
            ("d.npz", archive.getvalue(), "a .npz or other ZIP archive"),
            ("d", archive.getvalue(), "a .npz or other ZIP archive"),
            ("d", b"PAR1" + bytes(8) + b"PAR1", "a Parquet file"),
            ("d", gzip.compress(words(2, 1)), "compressed with gzip"),
            ("D.CSV", b"3,1", "a CSV file"),
        ]
        cases += [("d", table.encode(code), "CSV or other text") for code in ("utf-8-sig", "latin-1", "utf-16")]
        for name, data, kind in cases:
            self.write(name, data)
            for options in ("", "-t u8", "-k price"):
                self.refused(f"sort {name} -o {name} {options}", f"'{name}' is {kind}", setting=BARE)
        self.write("in", words(2, 1))
        self.refused("sort in -t u32 -o d.npz", "corank cannot write", 2, setting=BARE)

    def test_records_that_look_like_another_format(self) -> None:
        self.write("in", b"b 1\r\na 2\r\n")
        self.assertEqual(self.result("sort in -s 5 -k bytes1"), b"a 2\r\nb 1\r\n")
        self.write("in", struct.pack("<f", 0.01) * 100)
        self.assertEqual(self.result("sort in -t f32"), struct.pack("<f", 0.01) * 100)
        self.write("in", b"PAR1")
        self.assertEqual(self.result("sort in -t u8 --raw"), b"1APR")

    def test_standard_input_and_output(self) -> None:
        pipes = Setting(stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.write("a", words(2, 5))
        for line, given, wanted in [
            ("sort - -t u32 -o -", words(3, 1, 2), words(1, 2, 3)),
            ("merge a - -t u32 -o -", words(1, 3), words(1, 2, 3, 5)),
            ("sort /dev/stdin -t u32 -o -", b"", b""),
        ]:
            self.assertEqual(self.start(line, pipes).communicate(given), (wanted, b""))
        self.assertEqual(list(self.files()), ["a"])
        self.refused("merge - - -t u32 -o out", "only once", 2)
        screen, terminal = pty.openpty()
        with os.fdopen(screen, "rb"), os.fdopen(terminal, "wb"):
            self.refused("sort a -t u32 -o -", "standard output is a terminal", setting=Setting(stdout=terminal))

    def test_only_a_virtual_gpu_is_limited_by_the_hosts_memory(self) -> None:
        self.write("meminfo", b"MemTotal: 9999999 kB\nMemAvailable: 128 kB\n")
        self.write("in", bytes(2**17))
        shim = {"LD_PRELOAD": os.environ["CORANK_SMALL_HOST"], "SMALL_HOST_MEMINFO": "meminfo"}
        small = Setting(env=os.environ | shim)
        # Only data beyond the budget needs the temporary folder.
        line = "sort in -t u64 -T missing"
        self.assertEqual(self.result(line, setting=small if len(COMMAND) == 1 else USUAL), bytes(2**17))
        if len(COMMAND) > 1:
            self.refused(line + " -o out", "cannot create a file in 'missing'", setting=small)

    def test_unsorted_input_is_refused_with_its_position(self) -> None:
        self.write("out", b"old")
        self.write("a", words(1, 2, 2))
        self.write("b", words(1, 5, 4, 3))
        self.refused("merge a b -t u32 -o out", "'b' is not sorted: record 2 (counting from 0, at byte 8)")
        # The check works in batches of 4 MiB, on several threads.
        self.write("b", bytes(4 * (2**20 - 1)) + words(1) + bytes(2**23) + words(1, 0))
        self.refused("merge a b -t u32 -o out", f"record {2**20} ")

    def test_kinds_of_output(self) -> None:
        self.write("empty", b"")
        self.assertEqual(self.result("sort empty -t f64"), b"")
        self.assert_npy(self.result("merge empty empty -t f64be", "out.npy"), ">f8", (0,), b"")
        self.write("in", words(3, 1, 2))
        (self.folder / "in").chmod(0o640)
        self.assertEqual(self.result("sort in -t u32", "in"), words(1, 2, 3))
        (self.folder / "link").symlink_to("in")
        self.assertEqual(self.start("sort in -t u32 -r -o link", Setting(stderr=None)).wait(), 0)
        self.assertEqual((self.files()["in"], (self.folder / "in").stat().st_mode & 0o777), (words(3, 2, 1), 0o640))
        self.refused("sort in -t u32 -o .", "'.' is not a regular file")
        self.refused("sort in -t u32 -o no/out", "cannot create a file in 'no'")

    def test_damaged_files_and_bad_options(self) -> None:
        good = npy("<u4", (3,), words(3, 1, 2))
        for data, message in [
            (good[:-1], "is truncated: it holds 2 of 3 records"),
            (good[:20], "truncated within its .npy header"),
            (good[:3], "damaged or truncated"),
            (good + b"x", "has 1 bytes after its array"),
            (good.replace(b"shape", b"shope"), "header is damaged"),
            (good.replace(b"}", b" "), "header is damaged"),
            (good[:6] + b"\x09" + good[7:], "version 9 is not supported"),
            (npy("<u4", (2**62,), b""), "is truncated"),
            (npy("<u4", (2**64,), b""), "header is damaged"),
            (npy("|O", (0,), b""), "type '|O' is not supported"),
            (npy("<u4", (1, 1, 1), words(1)), "3 dimensions"),
            (npy([("a", "<u8", (2**20, 2**20))], (0,), b""), "larger than 1 GiB"),
            (npy([("a", [("b", [("", "|V1")], (30000,))], (30000,))], (0,), b""), "more than 65536 fields"),
            (npy("|S3000", (0,), b""), "the key is longer than"),
        ]:
            self.write("in.npy", data)
            self.refused("sort in.npy -o out", message, setting=BARE)
        self.write("in", words(3, 1, 2))
        self.write("matrix", npy("<u4", (1, 2), words(1, 2)))
        for line, message in [
            ("", "no command was given"),
            ("shuffle in", "no command 'shuffle'"),
            ("sort in in -o out", "sort takes one input"),
            ("sort in", "no output was given"),
            ("sort in -o", "'-o' needs a value"),
            ("sort in --fast", "no option '--fast'"),
            ("sort in -o out", "the type of its keys is unknown"),
            ("sort in -o out -t u24", "'u24' is not the type of a key"),
            ("sort in -o out -k u8@1", "needs --record-size"),
            ("sort in -o out -k u32@9 -s 12", "does not fit"),
            ("sort in -o out -t u32 -m lots", "'lots' is not a size"),
            ("sort matrix -o out", "is a matrix"),
        ]:
            self.refused(line, message, 2, setting=BARE)
        self.refused("sort in -o out -t u64", "12 bytes are no whole number of 8-byte records")
        self.refused("sort \x1b[2J\x9b2J\udc9bé -o out", "cannot open '?[2J?2J?é'")
        self.refused("sort in -o out -t u32 -m 100", "a budget of 100 bytes of device memory is too small")
        self.refused("sort in -o out -t u32 -d 77", "there is no device 77")

    def test_no_gpu(self) -> None:
        self.write("in", words(2, 1))
        hidden = os.environ | {"CUDA_VISIBLE_DEVICES": ""}
        self.refused("sort in -t u32 -o out", "put `drywarp run` before the command", setting=replace(BARE, env=hidden))

    def test_no_room(self) -> None:
        def limit() -> None:
            resource.setrlimit(resource.RLIMIT_FSIZE, (2**16, 2**16))

        self.write("in", bytes(2**17))
        self.write("out", b"old")
        for disk in DISKS:
            self.refused(
                "sort in -t u32 -o out", "no room for 131072 bytes of 'out'", setting=replace(disk, prepare=limit)
            )
        self.refused("sort in -t u64 -o out -m 64K -T missing", "cannot create a file in 'missing'")

    @contextmanager
    def halted(self, disk: Setting) -> "Iterator[subprocess.Popen[bytes]]":
        """Stops a sort that has just begun. Once it has ended, the files must be as they were."""
        self.write("in", self.random.randbytes(2**18))
        self.write("out", b"old")
        line = "sort in -t u64 -s 64 -o out -m 16K --progress"
        with self.start(line, replace(disk, prepare=os.setpgrp)) as process:
            assert process.stderr is not None
            shown = b""
            while b" 1%" not in shown:
                self.assertTrue(letter := process.stderr.read(1), shown)
                shown += letter
            os.killpg(process.pid, signal.SIGSTOP)
            try:
                yield process
            finally:
                if process.returncode is None:
                    os.killpg(process.pid, signal.SIGKILL)
        self.assertEqual((sorted(self.files()), self.files()["out"]), (["in", "out"], b"old"))

    def test_a_kill_leaves_nothing_behind(self) -> None:
        for disk, number in zip(DISKS, (signal.SIGKILL, signal.SIGTERM), strict=True):
            with self.halted(disk) as process:
                before = self.files()["in"]
                self.assertEqual(len(self.files()), 2 if number == signal.SIGKILL else 3)
                os.killpg(process.pid, number)
                os.killpg(process.pid, signal.SIGCONT)
                process.communicate()
                self.assertEqual((process.returncode, self.files()["in"]), (-number, before))

    def test_an_input_that_shrinks_meanwhile(self) -> None:
        for disk, size, message in zip(DISKS, (2**18 - 64, 0), (b"changed while", b"it was truncated"), strict=True):
            with self.halted(disk) as process:
                os.truncate(self.folder / "in", size)
                os.killpg(process.pid, signal.SIGCONT)
                self.assertIn(message, process.communicate()[1])
                self.assertEqual(process.returncode, 1)

    def test_a_disk_without_nameless_files(self) -> None:
        self.write("in", words(*range(2000, 0, -1)))
        self.assertEqual(self.result("sort in -t u32 -m 8K", setting=DISKS[1]), words(*range(1, 2001)))

    def test_a_terminal_gets_a_progress_bar(self) -> None:
        self.write("in", words(1, 2))
        screen, terminal = pty.openpty()
        with os.fdopen(screen, "rb", buffering=0) as shown, os.fdopen(terminal, "wb"):
            self.assertEqual(self.start("merge in in -t u32 -o out", Setting(stderr=terminal)).wait(), 0)
            text = b""
            while text.count(b"\n") < 2:
                text += shown.read(4096)
        self.assertRegex(text, rb"(?s)checking .*merging +\[ +\] +0%.*merging +\[#+\] 100%")


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1])
