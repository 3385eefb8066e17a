"""Memory, events and pools that a second process opens. It answers each line that it is sent with its value."""

import ctypes
import functools
import os
import socket
import subprocess
import sys

import numpy as np
from calls import Address, Library, Refusal, Run, cuda, cudart, note, stream
from questions import ask, each, grid, main

runtime = Library("cuda", "libcudart.so.13", "cuda_runtime_api.h")


class Handle(ctypes.Structure):
    _fields_ = [("reserved", ctypes.c_ubyte * 64)]


def handle_from(getter, subject):
    handle = Handle()
    runtime[getter](ctypes.byref(handle), Address(subject))
    return bytes(handle)


def open_memory(handle, flags=1):
    return runtime.IpcOpenMemHandle(..., Handle.from_buffer_copy(handle), flags)


def open_event(handle):
    return runtime.IpcOpenEventHandle(..., Handle.from_buffer_copy(handle))


def read(address):
    value = np.zeros(1, "i4")
    cuda("Memcpy", value.ctypes.data, address, 4, 2)
    return int(value[0])


def fill(address, byte, size=4):
    cuda("Memset", address, byte, size)
    cuda("DeviceSynchronize")


def memory_type(address):
    attributes = np.zeros(32, "i4")
    cuda("PointerGetAttributes", attributes.ctypes.data, address)
    return int(attributes[0])


def import_pool(channel):
    return runtime.MemPoolImportFromShareableHandle(..., Address(socket.recv_fds(channel, 1, 1)[1][0]), 1, 0)


def import_pointer(pool, data):
    return runtime.MemPoolImportPointer(..., Address(pool), ctypes.byref(Handle.from_buffer_copy(data)))


if "--peer" in sys.argv:
    channel, Run.current = (
        socket.socket(fileno=int(sys.argv[2])),
        Run(type("Nothing", (), {"clear": lambda self: None})(), ""),
    )
    for line in sys.stdin:
        try:
            print(repr(eval(line)), flush=True)
        except Refusal as refusal:
            print(-refusal.status, flush=True)
    sys.exit()


@functools.cache
def other_process():
    ours, theirs = socket.socketpair()
    words = [sys.executable, __file__, "--peer", str(theirs.fileno())]
    return subprocess.Popen(
        words, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, pass_fds=[theirs.fileno()]
    ), ours


def peer(line):
    """A failed call gives minus its status."""
    print(line, file=other_process()[0].stdin, flush=True)
    return eval(other_process()[0].stdout.readline())


def share(size=1 << 21, offset=0, flags=1):
    before = cuda("Malloc", ..., 512)
    own = cuda("Malloc", ..., size)
    fill(own, 1, size)
    handle = handle_from("IpcGetMemHandle", own + offset)
    note("repeats", handle == handle_from("IpcGetMemHandle", own))
    theirs = peer(f"open_memory({handle}, {flags})")
    note("opens", min(theirs, 0))
    if theirs > 0:
        note("reads", [peer(f"read({theirs})"), peer(f"read({theirs + size - 4})"), peer(f"memory_type({theirs})")])
        peer(f"fill({theirs}, 2)")
        fill(own + size - 4, 3)
        note("sees", [read(own), peer(f"read({theirs + size - 4})")])
        note("again", peer(f"open_memory({handle})") == theirs)
        note("exports", peer(f"len(handle_from('IpcGetMemHandle', {theirs}))"))
        note("closes", [peer(f"cuda('IpcCloseMemHandle', {theirs})") for _ in range(3)])
    note("own", runtime.IpcOpenMemHandle.outcome(..., Handle.from_buffer_copy(handle), 1))
    cuda("Free", own), cuda("Free", before)
    note("freed", min(peer(f"open_memory({handle})"), 0) if size > 1 << 20 else 0)


def export(kind):
    address = {
        "Malloc": lambda: cuda("Malloc", ..., 64),
        "MallocHost": lambda: cuda("MallocHost", ..., 64),
        "MallocManaged": lambda: cuda("MallocManaged", ..., 64, 1),
        "MallocAsync": lambda: cuda("MallocAsync", ..., 64, stream()),
        "null": lambda: 0,
    }[kind]()
    note("closes", runtime.IpcCloseMemHandle.outcome(Address(address)))
    handle_from("IpcGetMemHandle", address)


def signal(flags):
    event, release = cuda("EventCreateWithFlags", ..., flags), os.pipe()
    handle = handle_from("IpcGetEventHandle", event)
    theirs = peer(f"open_event({handle})")
    note("own", runtime.IpcOpenEventHandle.outcome(..., Handle.from_buffer_copy(handle)))
    note("fresh", peer(f"cuda('EventQuery', {theirs})"))
    data = cuda("Malloc", ..., 1 << 21)
    fill(data, 0)
    shared, queue = peer(f"open_memory({handle_from('IpcGetMemHandle', data)})"), peer("stream()")
    hold = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(lambda _: os.read(release[0], 1) and None)
    cuda("LaunchHostFunc", stream(), hold, 0)
    cuda("MemsetAsync", data, 5, 4, stream())
    cuda("EventRecord", event, stream())
    note(
        "pending",
        [
            peer(f"cuda('EventQuery', {theirs})"),
            peer(f"cuda('StreamWaitEvent', {queue}, {theirs}, 0)"),
            peer(f"cuda('StreamQuery', {queue})"),
        ],
    )
    os.write(release[1], b".")
    cuda("StreamSynchronize", stream())
    note(
        "done",
        [
            peer(f"cuda('EventSynchronize', {theirs})"),
            peer(f"cuda('StreamSynchronize', {queue})"),
            peer(f"read({shared})"),
        ],
    )
    peer(f"[cuda('MemsetAsync', {shared}, 6, 4, {queue}), cuda('EventRecord', {theirs}, {queue})]")
    cuda("EventSynchronize", event)
    note("back", read(data))
    note("ends", [peer(f"cuda('EventDestroy', {theirs})"), peer(f"cuda('IpcCloseMemHandle', {shared})")])
    cuda("EventDestroy", event), cuda("Free", data)


def new_pool(types):
    properties = np.zeros(22, "i4")
    properties[:3] = 1, types, 1
    return cuda("MemPoolCreate", ..., properties.ctypes.data)


def export_pool(pool):
    descriptor = np.zeros(1, "i4")
    cuda("MemPoolExportToShareableHandle", descriptor.ctypes.data, pool, 1, 0)
    socket.send_fds(other_process()[1], [b"."], descriptor.tolist())
    return peer("import_pool(channel)")


def share_pool(types):
    pool = new_pool(types)
    theirs = export_pool(pool)
    own = cuda("MallocFromPoolAsync", ..., 4096, pool, stream())
    cuda("StreamSynchronize", stream())
    fill(own, 4)
    shared = peer(f"import_pointer({theirs}, {handle_from('MemPoolExportPointer', own)})")
    note("reads", peer(f"read({shared})"))
    peer(f"fill({shared}, 5)")
    note("sees", read(own))
    note("allocates", min(peer(f"cuda('MallocFromPoolAsync', ..., 64, {theirs}, stream())"), 0))
    note(
        "ends",
        [
            peer(f"cuda('FreeAsync', {shared}, stream())"),
            peer("cuda('DeviceSynchronize')"),
            peer(f"cuda('MemPoolDestroy', {theirs})"),
        ],
    )
    cuda("FreeAsync", own, stream()), cuda("MemPoolDestroy", pool)


def mix_pools():
    pools = [new_pool(1) for _ in range(2)]
    theirs, own = export_pool(pools[0]), cuda("MallocFromPoolAsync", ..., 64, pools[1], stream())
    note("imports", min(peer(f"import_pointer({theirs}, {handle_from('MemPoolExportPointer', own)})"), 0))


def abilities():
    note(
        "supports",
        [
            runtime.DeviceGetAttribute(..., name, 0) & 1
            for name in ("cudaDevAttrIpcEventSupport", "cudaDevAttrMemoryPoolSupportedHandleTypes")
        ],
    )
    note("garbage", [peer(f"open_memory({bytes(64)})"), peer(f"open_event({bytes(64)})")])
    cudart.cudaGetLastError()


ask("abilities", abilities)
ask("memory", share, grid(size=[100, 1 << 21, 5 << 20], offset=[0, 64]), each(flags=[0, 2]))
ask("export", export, each(kind=["Malloc", "MallocHost", "MallocManaged", "MallocAsync", "null"]))
ask("event", signal, each(flags=[6, 2, 4]))
ask("pool", share_pool, each(types=[1, 0]))
ask("pools", mix_pools)

main()
