"""Programs of several ranks for nccl_test.py: `ranks.py PROGRAM processes|threads RANKS`."""

import ctypes as c
import os
import sys
import threading
import time

import numpy as np

cudart, library = c.CDLL("libcudart.so.13"), c.CDLL("libnccl.so.2")
TYPES = {"i1": 0, "u1": 1, "i4": 2, "u4": 3, "i8": 4, "u8": 5, "f2": 6, "f4": 7, "f8": 8}
SUM, PRODUCT, MAXIMUM, MINIMUM, AVERAGE = range(5)
REMOTE_ERROR = 6


class UniqueId(c.Structure):
    _fields_ = [("internal", c.c_ubyte * 128)]


def call(function, *arguments, expected=(0,)):
    """`...` stands for the result."""
    result = c.c_void_p()
    words = [c.byref(result) if x is ... else c.c_void_p(x) if isinstance(x, int) else x for x in arguments]
    status = function(*words)
    if status not in expected:
        raise SystemExit(f"{function.__name__} gives {status}")
    return result.value or 0


def cuda(name, *arguments, **options):
    return call(getattr(cudart, "cuda" + name), *arguments, **options)


def nccl(name, *arguments, **options):
    return call(getattr(library, "nccl" + name), *arguments, **options)


class Rank:
    def __init__(self, identity, size, rank):
        cuda("SetDevice", rank)
        self.size, self.rank, self.arrays = size, rank, {}
        self.stream = cuda("StreamCreateWithFlags", ..., 1)
        self.comm = nccl("CommInitRank", ..., size, identity, rank)

    def put(self, values):
        address = cuda("Malloc", ..., values.nbytes)
        cuda("MemcpyAsync", address, values.ctypes.data, values.nbytes, 1, self.stream)
        self.arrays[address] = values
        return address

    def get(self, address):
        values = np.empty_like(self.arrays[address])
        cuda("MemcpyAsync", values.ctypes.data, address, values.nbytes, 2, self.stream)
        return values

    def issue(self, name, *arguments, comm=None):
        nccl(name, *arguments, comm or self.comm, self.stream)

    def end(self):
        cuda("StreamSynchronize", self.stream)
        for address in self.arrays:
            cuda("Free", address)
        nccl("CommDestroy", self.comm)


def numbers(rank, count, kind="f4"):
    return np.random.RandomState(rank).randint(-3 if kind[0] != "u" else 1, 4, count).astype(kind)


def collectives(own):
    size, root = own.size, own.size - 1
    for count in (1, 1001, 150_001):
        whole = np.array([numbers(rank, size * count) for rank in range(size)])
        blocks, first = whole.reshape(size, size, count), whole[:, :count]
        for name, extra, expected in (
            ("AllReduce", [SUM], first.sum(0)),
            ("Reduce", [MAXIMUM, root], first.max(0) if own.rank == root else []),
            ("ReduceScatter", [SUM], blocks[:, own.rank].sum(0)),
            ("Broadcast", [root], first[root]),
            ("AllGather", [], first.ravel()),
            ("AlltoAll", [], blocks[:, own.rank].ravel()),
            ("Gather", [root], first.ravel() if own.rank == root else []),
            ("Scatter", [root], blocks[root, own.rank]),
        ):
            result = own.put(np.full(size * count, 9, "f4"))
            own.issue(name, own.put(whole[own.rank]), result, count, TYPES["f4"], *extra)
            assert (own.get(result) == np.concatenate([expected, [9] * (size * count - len(expected))])).all(), name


def reductions(own):
    for kind, code in TYPES.items():
        terms = np.array([numbers(rank, 37, kind) for rank in range(own.size)], "f8")
        mean = terms.mean(0) if kind[0] == "f" else np.trunc(terms.mean(0))
        scaled = nccl("RedOpCreatePreMulSum", ..., np.array([own.rank + 1], kind).ctypes, code, 1, own.comm)
        weighted = np.arange(1, own.size + 1) @ terms
        expectations = terms.sum(0), terms.prod(0), terms.max(0), terms.min(0), mean, weighted
        for operation, expected in zip([*range(5), scaled], expectations, strict=True):
            both = own.put(terms[own.rank].astype(kind))
            own.issue("AllReduce", both, both, 37, code, operation)
            np.testing.assert_allclose(own.get(both), expected, atol=2e-3)
        nccl("RedOpDestroy", scaled, own.comm)


def ring(own):
    """Messages too large for any buffer, beside a collective, and then all of it again from a graph."""
    count, (left, right) = 400_000, ((own.rank + step) % own.size for step in (-1, 1))
    sent, total = own.put(numbers(own.rank, count)), own.put(np.ones(1, "f4"))
    received = [own.put(np.zeros(count, "f4")) for _ in range(2)]

    def step():
        nccl("GroupStart")
        own.issue("Recv", received[0], count, TYPES["f4"], left)
        own.issue("AllReduce", total, total, 1, TYPES["f4"], SUM)
        own.issue("Recv", received[1], count, TYPES["f4"], own.rank)
        own.issue("Send", sent, count, TYPES["f4"], right)
        own.issue("Send", sent, count, TYPES["f4"], own.rank)
        nccl("GroupEnd")

    step()
    cuda("StreamBeginCapture", own.stream, 1)
    step()
    graph = cuda("GraphInstantiate", ..., cuda("StreamEndCapture", own.stream, ...), 0)
    for _ in range(2):
        cuda("GraphLaunch", graph, own.stream)
    step()
    assert own.get(total) == own.size**4
    assert (own.get(received[0]) == numbers(left, count)).all() and (own.get(received[1]) == own.get(sent)).all()


def splits(own):
    """The last rank stays out, and the others form two halves in reverse order."""
    colour = own.rank % 2 if own.rank < own.size - 1 else -1
    half = nccl("CommSplit", own.comm, colour, -own.rank, ..., None)
    assert bool(half) == (colour >= 0)
    if half:
        fellows = list(range(colour, own.size - 1, 2))[::-1]
        ranks = own.put(np.zeros(len(fellows), "i4"))
        own.issue("AllGather", own.put(np.array([own.rank], "i4")), ranks, 1, TYPES["i4"], comm=half)
        assert own.get(ranks).tolist() == fellows and fellows[nccl("CommUserRank", half, ...)] == own.rank
        nccl("CommDestroy", half)


def correct(own):
    for program in (collectives, reductions, ring, splits):
        program(own)


def recovery(own):
    """A rank dies, and the others go on without it."""
    if own.rank == 1:
        os._exit(0)
    data = own.put(np.ones(4, "f4"))
    own.issue("AllReduce", data, data, 4, TYPES["f4"], SUM)
    while (error := nccl("CommGetAsyncError", own.comm, ...)) == 0:
        time.sleep(0.01)
    assert error == REMOTE_ERROR
    rest = nccl("CommShrink", own.comm, np.array([1], "i4").ctypes, 1, ..., None, 1)
    nccl("CommAbort", own.comm)
    own.comm = rest
    own.issue("AllReduce", data, data, 4, TYPES["f4"], SUM)
    assert (own.get(data) == own.size - 1).all()


def mistake(own, name):
    data, odd, count = own.put(np.ones(1 << 20, "f4")), own.rank % 2, 1 << 18
    if name == "orders":
        for function in ("AllReduce", "Broadcast")[:: 1 - 2 * odd]:
            own.issue(function, data, data, count, TYPES["f4"], 0)
    elif name == "communicators":
        for comm in (own.comm, nccl("CommSplit", own.comm, 0, 0, ..., None))[:: 1 - 2 * odd]:
            own.issue("AllReduce", data, data, count, TYPES["f4"], SUM, comm=comm)
    elif name == "sends":
        for function in ("Send", "Recv"):
            own.issue(function, data, 1 << 20, TYPES["f4"], own.rank ^ 1)
    elif name == "death" and odd:
        os._exit(0)
    else:
        kind = "i4" if name == "types" and odd else "f4"
        own.issue("AllReduce", data, data, count + odd * (name == "counts"), TYPES[kind], SUM)
    if name == "early":
        cuda("Memset", data, 0, 4)


def one_thread(size):
    comms = (c.c_void_p * size)()
    nccl("CommInitAll", comms, size, None)
    arrays = [(cuda("SetDevice", rank), cuda("MallocManaged", ..., 4, 1))[1] for rank in range(size)]
    for array in arrays:
        c.c_int.from_address(array).value = 1
    nccl("GroupStart")
    for comm, array in zip(comms, arrays, strict=True):
        nccl("AllReduce", array, array, 1, TYPES["i4"], SUM, comm, 0)
    nccl("GroupEnd")
    for rank, array in enumerate(arrays):
        cuda("SetDevice", rank), cuda("DeviceSynchronize")
        assert c.c_int.from_address(array).value == size
    for comm, array in zip(comms, arrays, strict=True):
        cuda("Free", array), nccl("CommDestroy", comm)


def run_rank(name, identity, size, rank):
    own = Rank(identity, size, rank)
    globals()[name](own) if name in globals() else mistake(own, name)
    own.end()
    os.write(1, b"done\n")


def main(name, how, size):
    if name == "one_thread":
        return one_thread(size), print("done")
    identity = UniqueId()
    nccl("GetUniqueId", c.byref(identity))
    for rank in range(size):
        if how == "threads":
            threading.Thread(target=run_rank, args=(name, identity, size, rank)).start()
        elif os.fork() == 0:
            sys.exit(run_rank(name, identity, size, rank))
    for _ in range(size * (how == "processes")):
        os.wait()


main(*sys.argv[1:3], int(sys.argv[3]))
