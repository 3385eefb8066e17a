"""NCCL with several ranks: results against NumPy, and what ends a program that would hang on cards."""

import os
import subprocess
import sys
import unittest

MISTAKES = {
    "orders": "rank 0 calls ncclAllReduce (sum) of 262144 float32, and rank 1 calls ncclBroadcast of 262144 float32",
    "counts": "of 262144 float32, and rank 1 calls ncclAllReduce (sum) of 262145 float32",
    "types": "of 262144 float32, and rank 1 calls ncclAllReduce (sum) of 262144 int32",
    "communicators": "use two of NCCL's communicators in different orders",
    "sends": "rank 0 in ncclSend of 1048576 float32 to rank 1; rank 1 in ncclSend",
    "death": "on rank 0 waits for rank 1, which has ended",
}


def drywarp(command, program, how="processes", ranks=2):
    words = [os.environ["DRYWARP"], *command.split(), "--gpus", str(ranks), sys.executable, "ranks.py"]
    result = subprocess.run([*words, program, how, str(ranks)], capture_output=True, text=True, timeout=200)
    return result.returncode, result.stdout.count("done"), " ".join(result.stderr.split())


class Ranks(unittest.TestCase):
    def test_correct_programs_agree_with_numpy_and_have_no_findings(self):
        for command, how, ranks in (
            ("run", "processes", 4),
            ("run --seed 1", "threads", 3),
            ("check", "processes", 2),
            ("check", "threads", 2),
        ):
            status, done, errors = drywarp(command, "correct", how, ranks)
            self.assertEqual((status, done), (0, ranks), errors)

    def test_one_thread_drives_every_rank(self):
        for command in ("run", "run --seed 2", "check"):
            status, done, errors = drywarp(command, "one_thread", ranks=3)
            self.assertEqual((status, done), (0, 1), errors)

    def test_the_others_can_go_on_when_a_rank_dies(self):
        self.assertEqual(drywarp("run", "recovery", ranks=3), (0, 2, ""))

    def test_a_run_that_would_hang_ends_with_one_message(self):
        for name, message in MISTAKES.items():
            status, done, errors = drywarp("run", name)
            self.assertEqual((status, done, errors.count(message)), (125, 0, 1), errors)

    def test_check_names_each_ranks_call(self):
        for name, message in MISTAKES.items():
            status, _, errors = drywarp("check", name)
            self.assertNotIn(status, (0, 125), errors)
            self.assertIn(message, errors)
            for rank in range(1 if name == "death" else 2):
                self.assertRegex(errors, f"called (first )?by rank {rank}")

    def test_check_finds_a_buffer_used_before_its_stream_is_done(self):
        self.assertRegex(drywarp("check", "early")[2], "race.*ncclAllReduce")


if __name__ == "__main__":
    unittest.main()
