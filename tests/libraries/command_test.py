"""The replacements under the command: what `check` finds, and what they leave alone in the program's process."""

import os
import subprocess
import sys
import tempfile
import textwrap
import unittest
from pathlib import Path

PRELUDE = """
import ctypes, os, time
import numpy as np
from arrays import *
from calls import *
Run(Allocations(), "")
"""
PRODUCT = """
blas = Library("cublas", "libcublas.so.13", "cublas_v2.h")
a, c = np.full((n, n), factor, "f4"), blank(n * n)
def multiply():
    blas.Sgemm(handle_of(blas), "N", "N", n, n, n, 1, a, n, a, n, 0, c, n)
"""


def drywarp(command, *parts, **environment):
    script = "".join(textwrap.dedent(part) for part in parts)
    words = [os.environ["DRYWARP"], *command.split(), sys.executable, "-c", script]
    return subprocess.run(words, capture_output=True, text=True, timeout=200, env=os.environ | environment)


class Process(unittest.TestCase):
    def assert_prints(self, result, output):
        self.assertEqual((result.returncode, result.stdout), (0, output), result.stderr)

    def test_a_fork_waits_for_a_product(self):
        program = """
            for _ in range(4):
                multiply()
                time.sleep(0.002)
                os.waitpid(os.fork() or os._exit(0), 0)
                print((fetch(c) == n).all())
            """
        self.assert_prints(drywarp("run --threads 2", PRELUDE, "n, factor = 1024, 1\n", PRODUCT, program), "True\n" * 4)

    def test_the_programs_openblas_keeps_its_threads(self):
        program = """
            multiply(), fetch(c)
            paths = {line.split()[-1] for line in open("/proc/self/maps") if "openblas" in line and "numpy" not in line}
            own = ctypes.CDLL(paths.pop())
            own.openblas_set_num_threads(2)
            multiply(), fetch(c)
            print(own.openblas_get_num_threads())
            """
        self.assert_prints(drywarp("run --threads 1", PRELUDE, "n, factor = 8, 1\n", PRODUCT, program), "2\n")

    def test_cublas_brings_cublaslt(self):
        program = "import ctypes; print(ctypes.CDLL('libcublas.so').cublasLtGetVersion() // 10000)"
        self.assert_prints(drywarp("run", program), "13\n")

    def test_scales_for_blocks_follow_the_manual(self):
        result = subprocess.run(
            [os.environ["DRYWARP"], "check", "--device", "b200", sys.executable, "microscaling.py"],
            capture_output=True,
            text=True,
        )
        self.assert_prints(result, "agrees\n" * 4)

    def test_tf32_can_be_overridden_and_needs_ampere(self):
        program = "blas.SetMathMode(handle_of(blas), 3), multiply(), print(fetch(c)[0] > n)"
        parts = PRELUDE, "n, factor = 8, 1 + 2**-13\n", PRODUCT, program
        self.assert_prints(drywarp("run", *parts), "False\n")
        self.assert_prints(drywarp("run", *parts, NVIDIA_TF32_OVERRIDE="0"), "True\n")
        self.assert_prints(drywarp("run --device t4", *parts), "True\n")

    def test_a_variable_that_asks_for_a_log_is_answered(self):
        result = drywarp("run", PRELUDE, "n, factor = 2, 1\n", PRODUCT, "multiply()", CUBLAS_LOGINFO_DBG="1")
        self.assertIn("CUBLAS_LOGINFO_DBG is not supported", result.stderr)

    def test_a_wrapper_takes_the_library_that_the_program_would_have(self):
        with tempfile.TemporaryDirectory() as folder:

            def build(name, source, *words):
                command = ["cc", "-shared", "-fPIC", "-o", Path(folder, name), "-x", "c", "-", "-x", "none", *words]
                subprocess.run(command, input=source, text=True, check=True)
                return Path(folder, name)

            source = "int nvrtcVersion(int* major, int* minor) { *major = 13, *minor = 99; return 0; }"
            wheel = build("libnvrtc.so.13", source, "-Wl,-soname,libnvrtc.so.13")
            user = build("user.so", "int nvrtcVersion(); void* use = nvrtcVersion;", wheel, "-Wl,-rpath,$ORIGIN")
            program = """
                import contextlib, ctypes, os
                with contextlib.suppress(OSError):
                    ctypes.CDLL("libnvrtc.so.13", os.RTLD_NOLOAD)
                minor = ctypes.c_int()
                ctypes.CDLL(os.environ["OPENED"]).nvrtcVersion(ctypes.byref(ctypes.c_int()), ctypes.byref(minor))
                print(minor.value)
                """
            for opened in (wheel, user):
                self.assert_prints(drywarp("run", program, OPENED=str(opened), LD_LIBRARY_PATH=""), "99\n")

    def test_a_transform_spreads_over_two_devices(self):
        program = """
            fft = Library("cufft", "libcufft.so.12", "cufftXt.h")
            plan, signal, spectrum = fft.Create(...), numbers((40, 34)), host(np.zeros(40 * 34), "C_64F")
            fft.XtSetGPUs(plan, 2, host([1, 0]))
            fft.MakePlan2d(plan, 34, 40, "Z2Z", host([0, 0]))
            data = fft.XtMalloc(plan, ..., "INPLACE")
            fft.XtMemcpy(plan, data, host(signal, "C_64F"), "HOST_TO_DEVICE")
            fft.XtExecDescriptorZ2Z(plan, data, data, -1)
            fft.XtMemcpy(plan, spectrum, data, "DEVICE_TO_HOST")
            print(np.allclose(fetch(spectrum), np.fft.fft2(signal).ravel("F")))
            """
        self.assert_prints(drywarp("check --gpus 2", PRELUDE, program), "True\n")


class Check(unittest.TestCase):
    def assert_finds(self, program, message):
        result = drywarp("check", PRELUDE, program)
        self.assertEqual(result.returncode, 1, result.stderr)
        self.assertIn(message, result.stderr)

    def test_a_buffer_that_is_freed_or_short(self):
        program = """
            sparse = Library("cusparse", "libcusparse.so.12", "cusparse.h")
            buffer = cuda("Malloc", ..., {size})
            if {frees}:
                cuda("Free", buffer)
            sparse.Sgtsv2(handle_of(sparse), 3, 1, np.zeros(3), np.ones(3), np.zeros(3), np.ones(3), 3, buffer)
            cudart.cudaDeviceSynchronize()
            """
        self.assert_finds(program.format(size=256, frees=True), "cusparseSgtsv2 writes `externalBuffer` in freed")
        self.assert_finds(program.format(size=64, frees=False), "`externalBuffer` up to 192 bytes past the end")


if __name__ == "__main__":
    unittest.main()
