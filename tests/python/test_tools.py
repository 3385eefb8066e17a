"""What the command tells the user of Python programs. Runs outside drywarp, which must be on PATH."""

import re
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

PLANTED = Path(__file__).parent / "faults/test_planted.py"


def drywarp(*words, **options):
    return subprocess.run(["drywarp", *map(str, words)], capture_output=True, text=True, check=False, **options)


def check_planted(folder, *options, choice="test"):
    pytest_words = "-m", "pytest", "-p", "no:cacheprovider", "-k", choice, "--junit-xml", folder / "cases.xml", PLANTED
    run = drywarp("check", *options, sys.executable, *pytest_words)
    cases = ElementTree.parse(folder / "cases.xml").iter("testcase")
    return run, {case.get("name")[5:]: case.findtext("failure") for case in cases}


def marked(name):
    lines = enumerate(PLANTED.read_text().splitlines(), 1)
    return [f"{PLANTED.name}:{number} " for number, text in lines if re.search(rf"  # .*\b{name}\b", text)]


@pytest.fixture(scope="module")
def planted(tmp_path_factory):
    return check_planted(tmp_path_factory.mktemp("planted"))


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("overrun", "past the end"),
        ("repeated", "in double<<<"),
        ("unwritten", "aten::sum reads `self[99]`"),
        ("streams", "race"),
        ("scalar", "tl.debug_barrier()"),
        ("barrier", "tl.debug_barrier()"),
        ("numba", " in count<<<"),
        ("cupy", "x[threadIdx.x] = 1;  // quoted"),
    ],
)
def test_a_finding_fails_its_test(planted, name, words):
    failure = planted[1][name]
    assert failure.count("error: ") == 1
    assert [each for each in (words, *marked(name)) if each not in failure] == []


def test_other_tests_pass_and_pools_are_no_leaks(planted):
    run, failures = planted
    assert run.returncode != 0 and failures["clean"] is None
    assert run.stderr.count("error: leak") == 1 and marked("leak")[0] in run.stderr


def test_a_suppressed_finding_fails_nothing(tmp_path):
    (tmp_path / "known.json").write_text('{"version": 1, "suppressions": [{"kernel": "double"}]}')
    run, failures = check_planted(tmp_path, "--suppressions", tmp_path / "known.json", choice="overrun")
    assert (run.returncode, failures) == (0, {"overrun": None})


@pytest.mark.parametrize("flags", [[], ["-I"], ["-S"]])
def test_any_interpreter_has_its_stack(tmp_path, flags):
    script = tmp_path / "größe 数.py"
    script.write_text("import ctypes\ndef free():\n    ctypes.CDLL('libcudart.so.13').cudaFree(8)\nfree()\n")
    run = drywarp("check", sys._base_executable, *flags, script.name, cwd=tmp_path)
    assert "--> größe 数.py:3 " in run.stderr and "called from größe 数.py:4" in run.stderr


def test_profile_shows_operators(tmp_path):
    program = "import torch; x = torch.ones(512, 512, device='cuda'); (x @ x).relu()"
    run = drywarp("profile", "--json", tmp_path / "profile.json", sys.executable, "-c", program)
    assert run.returncode == 0
    assert {"aten::mm", "aten::relu"} <= set(re.findall(r"aten::\w+", (tmp_path / "profile.json").read_text()))


def test_a_cell_shows_its_page():
    program = """
from IPython import InteractiveShell
from IPython.utils.capture import capture_output
shell = InteractiveShell.instance()
shell.run_line_magic("load_ext", "drywarp")
with capture_output() as cell:
    result = shell.run_cell('''%%cuda check --only race -- "a b"
#include <cstdio>
__device__ int total;
__global__ void add() { total += threadIdx.x; }
int main(int, char** words) { add<<<1, 64>>>(); puts(words[1]); }''')
print(result.success, cell.stdout, cell.outputs[0].data["text/html"])
"""
    output = drywarp("run", sys.executable, "-c", program).stdout
    assert output.startswith("False a b\n")
    assert "cell.cu:4 " in output.partition("<iframe")[2]


def test_an_extension_keeps_its_ptx(tmp_path, monkeypatch):
    monkeypatch.setenv("TORCH_CUDA_ARCH_LIST", "9.0")
    (tmp_path / "fill.cu").write_text(
        "__global__ void kernel(float* x) { x[threadIdx.x] = 2; }\n"
        'extern "C" void fill(float* x) { kernel<<<1, 9>>>(x); }\n'
    )
    program = """
import ctypes, os, torch, torch.utils.cpp_extension as extension
x = torch.empty(8, device="cuda")
path = extension.load("fill", ["fill.cu"], build_directory=os.getcwd(), is_python_module=False)
ctypes.CDLL(path).fill(ctypes.c_void_p(x.data_ptr()))
print(x.sum().item())
"""
    run = drywarp("check", sys.executable, "-c", program, cwd=tmp_path)
    assert run.stdout == "16.0\n" and "fill.cu:1 " in run.stderr and "1 finding (1 out-of-bounds)" in run.stderr
