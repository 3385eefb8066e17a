"""Programs of several processes, for test_distributed.py."""

import copy
import os
import sys

import torch
from torch import distributed, multiprocessing, nn
from torch.distributed import fsdp


def shard(model):
    for part in (model[0], model[2], model):
        fsdp.fully_shard(part)
    return model


def train(model, inputs, targets):
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1, momentum=0.9)
    for _ in range(4):
        optimizer.zero_grad()
        nn.functional.mse_loss(model(inputs), targets).backward()
        optimizer.step()
    return model


def training():
    """Each rank takes a part of the batch, and must end with the model that all of it gives on the CPU."""
    rank, size = int(os.environ["LOCAL_RANK"]), int(os.environ["WORLD_SIZE"])
    torch.cuda.set_device(rank)
    distributed.init_process_group("nccl", device_id=torch.device("cuda", rank))
    torch.manual_seed(0)
    first = nn.Sequential(nn.Linear(10, 30), nn.Tanh(), nn.Linear(30, 3))
    inputs, targets = torch.randn(8 * size, 10), torch.randn(8 * size, 3)
    expected = train(copy.deepcopy(first), inputs, targets)(inputs)
    for wrap in (nn.parallel.DistributedDataParallel, shard, fsdp.FullyShardedDataParallel):
        model = train(wrap(copy.deepcopy(first).cuda()), *(each.chunk(size)[rank].cuda() for each in (inputs, targets)))
        torch.testing.assert_close(model(inputs.cuda()).cpu(), expected)
        os.write(1, b"agrees\n")
    distributed.destroy_process_group()


def as_rank(rank, store):
    torch.cuda.set_device(rank)
    distributed.init_process_group("nccl", init_method=f"file://{store}", rank=rank, world_size=2)
    total = torch.tensor(rank + 1.0, device="cuda")
    distributed.all_reduce(total)
    os.write(1, b"%d\n" % total.item())
    distributed.destroy_process_group()


def spawning():
    multiprocessing.spawn(as_rank, args=(sys.argv[2],), nprocs=2)


def double(queue):
    queue.get().mul_(2)
    torch.cuda.synchronize()


def sharing():
    context, tensor = multiprocessing.get_context("spawn"), torch.arange(5.0, device="cuda")
    queue = context.SimpleQueue()
    child = context.Process(target=double, args=[queue])
    child.start()
    queue.put(tensor)
    child.join()
    print(tensor.tolist())


if __name__ == "__main__":
    globals()[sys.argv[1]]()
