"""PyTorch in several processes. Starts `drywarp` itself."""

import os
import re
import socket
import subprocess
import sys
from pathlib import Path

import pytest

PROGRAMS = Path(__file__).with_name("distributed.py")


def output_of(*words, **variables):
    result = subprocess.run(
        ["drywarp", *map(str, words)], capture_output=True, text=True, timeout=900, env=os.environ | variables
    )
    if result.returncode != 0:
        # The cause is in what the ranks have printed, before torchrun's own long account.
        of_ranks = re.split(r"(?m)^.*/elastic/multiprocessing/api.py", result.stderr)[0]
        pytest.fail(result.stdout + of_ranks, pytrace=False)
    return result.stdout


@pytest.mark.parametrize(("command", "ranks"), [("run", 4), ("check", 2)])
def test_ddp_and_fsdp_train_as_one_process_does(command, ranks):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    torchrun = sys.executable, "-m", "torch.distributed.run", "--master-addr", "127.0.0.1", "--master-port", port
    output = output_of(command, "--gpus", ranks, *torchrun, "--nproc-per-node", ranks, PROGRAMS, "training")
    assert output.count("agrees") == 3 * ranks


def test_spawned_ranks_are_checked(tmp_path):
    assert output_of("check", "--gpus", 2, sys.executable, PROGRAMS, "spawning", tmp_path / "store") == "3\n3\n"


def test_a_child_changes_a_shared_tensor():
    output = output_of("check", sys.executable, PROGRAMS, "sharing", PYTORCH_CUDA_ALLOC_CONF="backend:native")
    assert output == "[0.0, 2.0, 4.0, 6.0, 8.0]\n"
