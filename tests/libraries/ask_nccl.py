"""NCCL with one rank, which is all that one card can have. nccl_test.py has several."""

import ctypes
import functools

import numpy as np
from arrays import Array, blank, host, typed_numbers
from calls import Library, note, stream
from questions import ask, each, grid, main, sweep

nccl = Library("nccl", "libnccl.so.2", "nccl.h")
KINDS = {
    "Int8": "R_8I",
    "Uint32": "R_32U",
    "Int64": "R_64I",
    "Float16": "R_16F",
    "Float32": "R_32F",
    "Float64": "R_64F",
    "Bfloat16": "R_16BF",
    "Float8e4m3": "R_8F_E4M3",
}


class UniqueId(ctypes.Structure):
    _fields_ = [("internal", ctypes.c_char * 128)]


def new_id():
    identity = UniqueId()
    nccl.GetUniqueId(ctypes.byref(identity))
    return identity


@functools.cache
def communicator():
    return nccl.CommInitRank(..., 1, new_id(), 0)


def collective(name, kind="Float32", operation="Sum", root=0, count=4, factor=None):
    arrays = Array(abs(typed_numbers(4, KINDS[kind])), KINDS[kind]), blank(4, KINDS[kind])
    if factor:
        operation = int(
            nccl.RedOpCreatePreMulSum(
                ..., Array([3], KINDS[kind], on_host=factor == "host"), kind, int(factor == "host"), communicator()
            )
        )
    extra = [
        *([operation] if "Reduce" in name else []),
        *([root] if name in ("Reduce", "Broadcast", "Gather", "Scatter") else []),
    ]
    nccl[name](*arrays, count, kind, *extra, communicator(), stream())
    if factor:
        nccl.RedOpDestroy(operation, communicator())


for name in ("AllReduce", "Reduce", "ReduceScatter", "Broadcast", "AllGather", "AlltoAll", "Gather", "Scatter"):
    ask(f"{name}.ways", collective, each(root=[-1, 1], count=[0], kind=KINDS), name=name)
    sweep(nccl[name], collective, "options handles capture", name=name)
ask(
    "AllReduce.operations",
    collective,
    grid(kind=KINDS, operation=["Prod", "Max", "Min", "Avg"]),
    grid(kind=KINDS, factor=["host", "device"]),
    name="AllReduce",
)


def exchange(peer):
    send, receive = (each.status if peer else each.outcome for each in (nccl.Send, nccl.Recv))
    nccl.GroupStart()
    try:
        note("send", send(np.arange(4.0), 4, "Float64", peer, communicator(), stream()))
        note("receive", receive(blank(4, "R_64F"), 4, "Float64", peer, communicator(), stream()))
    finally:
        nccl.GroupEnd()


ask("Send", exchange, each(peer=[0, 1, -1]))
ask("GroupEnd", lambda: nccl.GroupEnd())
ask(
    "CommInitRank",
    lambda ranks, rank: nccl.CommInitRank(..., ranks, new_id(), rank),
    [{"ranks": 0, "rank": 0}, {"ranks": 1, "rank": 1}, {"ranks": 1, "rank": -1}],
)
ask(
    "CommInitAll",
    lambda devices: nccl.CommInitAll(
        host([0, 0], "R_64U", seen=None), len(devices), host([int(each) for each in devices])
    ),
    each(devices=["", "9", "00"]),
)


def split(colour):
    made = nccl.CommSplit(communicator(), colour, 5, ..., None)
    note(
        "facts",
        [nccl[name](made, ...) for name in ("CommCount", "CommUserRank", "CommCuDevice", "CommGetAsyncError")]
        if made
        else [0],
    )
    note("ends", [nccl.CommFinalize.outcome(made or None), nccl.CommDestroy.outcome(made or None)])


ask("CommSplit", split, each(colour=[-1, 3]))
ask("GetErrorString", lambda status: note("text", nccl.GetErrorString(status).decode()), each(status=range(9)))

main(
    {
        "CommInitAll devices=$": "a card crashes",
        "Float8e4m3,(operation=Avg|factor)": "NCCL 2.28 refuses these for one rank",
    }
)
