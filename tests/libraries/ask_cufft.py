"""cuFFT: layouts, types, work areas, special values and graphs."""

import ctypes

import numpy as np
from arrays import Array, blank, host, numbers
from calls import Address, Library, cuda, note, scratch, stream
from questions import ask, each, grid, main, sweep

fft = Library("cufft", "libcufft.so.12", "cufftXt.h")
SIDES = {"C2C": ("C_32F", "C_32F"), "R2C": ("R_32F", "C_32F"), "C2R": ("C_32F", "R_32F")}
SIDES |= {"Z2Z": ("C_64F", "C_64F"), "D2Z": ("R_64F", "C_64F"), "Z2D": ("C_64F", "R_64F")}


def listed(text):
    return None if text is None else host([int(each) for each in str(text).split("x")])


def execute(plan, kind, direction=-1, in_place=False, count=600, offsets=(0, 0), watch_input=False):
    fft.SetStream(plan, stream())
    is_hidden = kind in ("C2R", "Z2D") and not in_place and not watch_input
    source = Array(numbers(count), SIDES[kind][0], offset=offsets[0], seen=None if is_hidden else lambda values: values)
    target = source if in_place else blank(count, SIDES[kind][1], offset=offsets[1])
    fft["Exec" + kind](plan, source, target, *([direction] if kind[0] == kind[2] else []))
    fft.Destroy(plan)


def many(kind="C2C", n="8", inembed=None, istride=1, idist=0, onembed=None, ostride=1, odist=0, batch=2, **rest):
    rank = len(str(n).split("x"))
    execute(
        fft.PlanMany(
            ..., rank, listed(n), listed(inembed), istride, idist, listed(onembed), ostride, odist, kind, batch
        ),
        kind,
        **rest,
    )


def simple(rank, kind="C2C", how="Plan"):
    arguments = *(4, 6, 5)[:rank], kind, *([2] if rank == 1 else [])
    if how == "Plan":
        return execute(fft[f"Plan{rank}d"](..., *arguments), kind)
    plan = fft.Create(...)
    fft[f"{how}{rank}d"](*([] if how == "Estimate" else [plan]), *arguments, ...)
    execute(plan, kind) if how == "MakePlan" else fft.Destroy(plan)


ADVANCED = {"n": "4x6", "inembed": "5x7", "istride": 2, "idist": 90, "onembed": "4x8", "ostride": 3, "odist": 100}
for kind in SIDES:
    # The random spectra are not those of real signals, which a card's kernels take alike only in one dimension.
    shapes = ["1", "2", "7", "8", "17", "60", "64", "131"] + (
        ["3x4", "1x6", "6x1", "2x3x4"] if SIDES[kind][1][0] == "C" else []
    )
    ask(f"Exec{kind}.lengths", many, each(n=shapes), kind=kind)
    sweep(fft["Exec" + kind], many, "sizes arrays capture", kind=kind)
    ask(
        f"Exec{kind}.alignment",
        lambda first, second, kind: many(kind, offsets=(first, second)),
        grid(first=[0, 4, 8], second=[0, 4, 8]),
        kind=kind,
    )
ask(
    "ExecC2C.layouts",
    many,
    each(direction=[1], in_place=[1]),
    grid(inembed=["8", "0", "3"], istride=[1, 2], idist=[1, 20], onembed=["8"], odist=[8]),
)
ask(
    "ExecR2C.layouts",
    many,
    each(in_place=[1]),
    grid(inembed=["8"], idist=[8, 9, 10], onembed=["5"], odist=[5]),
    [ADVANCED],
    kind="R2C",
)
ask("ExecC2R.input", many, each(n=["8", "7", "64", "4x6"]), kind="C2R", watch_input=True)
sweep(fft.PlanMany, many, "sizes options capture", **ADVANCED)
sweep(fft.PlanMany, many, "sizes", label=".basic")
for rank in (1, 2, 3):
    for how in ("Plan", "MakePlan", "GetSize", "Estimate"):
        sweep(fft[f"{how}{rank}d"], simple, "sizes options" + (" capture" if rank == 1 else ""), rank=rank, how=how)
for name in ("Create", "SetStream", "Destroy"):
    sweep(fft[name], simple, "sizes capture", rank=1, how="MakePlan")


def extended(
    source="C_32F", target=None, execution=None, n="16", batch=2, direction=-1, stride=1, how="XtMakePlanMany"
):
    plan, target = fft.Create(...), target or source
    embed = listed(n) if stride > 1 else None
    fft[how](
        plan,
        len(n.split("x")),
        listed(n),
        embed,
        stride,
        64,
        source,
        embed,
        stride,
        64,
        target,
        batch,
        ...,
        execution or "C" + source[1:],
    )
    fft.SetStream(plan, stream())
    fft.XtExec(plan, Array(numbers(300), source, seen=None), Array(np.full(300, 7 + 0j), target), direction)
    fft.Destroy(plan)


for part in ("16F", "16BF"):
    real, whole = "R_" + part, "C_" + part
    ask(
        f"XtExec.{part}",
        extended,
        each(n=["1", "2", "12", "16", "4x8"], direction=[1], stride=[2], execution=["C_32F"]),
        [
            {"source": real, "target": whole},
            {"target": real, "direction": 1},
            {"source": real, "target": whole, "stride": 2},
        ],
        source=whole,
    )
ask(
    "XtExec.types",
    extended,
    grid(
        source=["R_32F", "C_32F", "C_64F"],
        target=["R_32F", "C_32F"],
        execution=["R_32F", "C_32F", "C_64F"],
        direction=[-1, 1],
    ),
)
sweep(fft.XtMakePlanMany, extended, "sizes options")


def work_area(n, area):
    plan = fft.Create(...)
    fft.SetAutoAllocation(plan, 0)
    size = fft.MakePlan1d(plan, n, "C2C", 1, ...)
    note("needs", size > 0)
    note("same", size == fft.GetSize(plan, ...))
    if area != "none":
        fft.SetWorkArea(plan, None if area == "null" else Address(scratch(size + 16) + (area == "odd") * 4))
    execute(plan, "C2C", count=n)


ask("SetWorkArea", work_area, grid(n=[8, 131, 1 << 16], area=["given", "none", "null"]))


def size_of_area(n, kind, batch):
    plan = fft.Create(...)
    fft.SetAutoAllocation(plan, 0)
    note("needs", fft.MakePlanMany(plan, len(n.split("x")), listed(n), None, 1, 0, None, 1, 0, kind, batch, ...) > 0)
    fft.Destroy(plan)


ask(
    "GetSize",
    size_of_area,
    grid(
        n=["64", "1000", "127", "4096", "16384", "32768", "10000", "64x64", "100x100", "131x8"],
        kind=["C2C", "R2C", "C2R", "Z2Z"],
        batch=[2],
    ),
)


def plan_property(number, value, is_made=False):
    plan = fft.Plan1d(..., 8, "C2C", 1) if is_made else fft.Create(...)
    note("was", int(fft.GetPlanPropertyInt64(plan, number, ...)))
    note("set", fft.SetPlanPropertyInt64.status(plan, number, value))
    note("is", int(fft.GetPlanPropertyInt64(plan, number, ...)))
    note("reset", fft.ResetPlanProperty.status(plan, number))
    fft.Destroy(plan)


ask("PlanProperty", plan_property, grid(number=range(4), value=[-1, 1, 5], is_made=[0, 1]))
ask(
    "XtSetWorkAreaPolicy",
    lambda policy: fft.XtSetWorkAreaPolicy(fft.Plan1d(..., 8, "C2C", 1), policy, host([0], seen=None)),
    each(policy=range(4)),
)
ask(
    "XtSetGPUs",
    lambda devices: fft.XtSetGPUs(fft.Create(...), len(devices.split("x")), listed(devices)),
    each(devices=["0", "0x9"]),
)


def shared(n="256", kind="C2C", batch=1, layout="INPLACE", direction=-1, parts=2):
    """Among several devices, which may all be the same."""

    plan = fft.Create(...)
    fft.XtSetGPUs(plan, parts, host([0] * parts))
    fft.MakePlanMany(
        plan, len(n.split("x")), listed(n), None, 1, 0, None, 1, 0, kind, batch, host([0] * parts, seen=None)
    )
    data = fft.XtMalloc(plan, ..., layout)
    pieces = ctypes.c_void_p.from_address(data + 8).value
    sizes = list((ctypes.c_size_t * parts).from_address(pieces + 776))
    note("sizes", sizes)
    fft.XtMemcpy(plan, data, host(numbers(1 << 17), "C_32F"), "HOST_TO_DEVICE")
    fft.XtExecDescriptor(plan, data, data, direction)
    cuda("DeviceSynchronize")
    note("format", ctypes.c_int.from_address(data + 20).value)
    first = np.zeros(64, "c8")
    cuda("Memcpy", first.ctypes.data, ctypes.c_void_p.from_address(pieces + 264).value, first.nbytes, 2)
    note("first", first, "C_32F")
    fft.XtMemcpy(plan, host(np.zeros(1 << 17), "C_32F"), data, "DEVICE_TO_HOST")
    fft.XtFree(data)
    fft.Destroy(plan)


ask(
    "XtExecDescriptor",
    shared,
    each(n=["256", "32", "100", "32x32", "33x34", "8x8", "32x32x4"], batch=[3], parts=[3, 4]),
    grid(n=["32x64"], layout=["INPLACE_SHUFFLED", "INPUT"], direction=[1]),
    [{"n": "32x32", "kind": "R2C"}],
)

main(
    {
        r"[23]d n[yz]=": "refused here, where a card drops the axis",
        "XtExecDescriptor (n=256|parts=4)": "a card deals a single line out in an order of its own",
        "layout=INPUT": "refused one call earlier",
    }
)
