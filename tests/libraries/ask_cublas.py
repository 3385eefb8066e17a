"""cuBLAS: every routine with special values, with bad arguments, and in a graph."""

import functools
import re

import numpy as np
from arrays import LETTERS, Array, blank, host, numbers, typed_numbers
from calls import Address, Library, fetch, handle_of, note, scratch, stream
from questions import ask, each, grid, main, sweep

blas = Library("cublas", "libcublas.so.13", "cublas_v2.h", "cublasXt.h")
nan, inf = np.nan, np.inf


def handle(mode="HOST"):
    blas.SetPointerMode(handle_of(blas), mode)
    return handle_of(blas)


def scalar(value, kind):
    return {"R_32F": np.float32, "R_64F": np.float64, "C_32F": np.complex64, "C_64F": np.complex128}[kind](
        value if kind[0] == "C" else value.real
    )


class Pool(dict):
    """Arguments that suit every routine, by their names. Each array has room for two matrices."""

    def __init__(self, function, size, kind, changes):
        self.function, self.size, self.kind = function, size, kind
        real = "R" + kind[1:]
        super().__init__(
            handle=handle(changes.get("pointers", "HOST")), m=size, n=size - 1, k=size - 2, nrhs=2, kl=1, ku=1
        )
        self.update(uplo="LOWER", side="LEFT", mode="LEFT", diag="NON_UNIT", trans="N", transa="N", transb="N")
        self.update(incx=1, incy=2, batchCount=2, batchSize=2, algo="DEFAULT", computeType=kind[2:], group_count=1)
        self.update(alpha=scalar(2 - 1j, kind), beta=scalar(-3 + 2j, kind), c=scalar(0.5, real), s=scalar(2 + 1j, kind))
        self.update(result=host(blank(1).values, kind), param=host([-1, 2, 3, 4, 5], kind))
        if "Nrm2" in function.name or "Asum" in function.name:
            self.update(resultType=real, executionType=real, result=host([7], real))
        if "rotg" in function.name.lower():
            self.update(a=host([3 + 1j], kind), b=host([-4 + 2j], kind), c=host([7], real), s=host([7], kind))
        if "rotmg" in function.name.lower():
            self.update({name: host([value], kind) for name, value in {"d1": 2, "d2": 3, "x1": -1, "y1": 4}.items()})
        if re.search("getr|matinv|geqrf|gels", function.name):
            pivots = Array(np.tile(np.minimum(np.arange(size - 1) + 2, size - 1), 2))
            info = host([7]) if re.search("getrs|geqrf|gels", function.name) else blank(2)
            self.update(P=pivots, devIpiv=pivots, info=info, devInfoArray=blank(2))
        if re.match("cublas(HS|TS)", function.name):
            self.kind = "R_16F" if function.name[6] == "H" else "R_16BF"
        if "cublasXt" in function.name:
            self["handle"] = multiple_handle()
        self.update(changes)
        for name in ("alpha", "beta", "c", "s", "result", "param", "a", "b", "d1", "d2", "x1", "y1"):
            if changes.get("pointers") == "DEVICE" and name in self:
                value = self[name]
                self[name] = Array(value.values, value.kind) if isinstance(value, Array) else np.array([value])

    def __missing__(self, name):
        leading = self.size + 2
        if name.endswith("_array") or name == "group_size":
            value = 0 if name.startswith("trans") else self["batchCount" if name == "group_size" else name[:-6]]
            return host([value], self.kind if name[:-6] in ("alpha", "beta") else "R_32I")
        if name.lower().endswith("type"):
            return self.kind
        if name.startswith("ld"):
            return leading
        if name.startswith("stride"):
            return leading * leading
        seed = ord(name[0])
        if any(each.name == name and each.stars == 2 for each in self.function.parameters):
            return [Array(numbers(leading * leading, seed + index), self.kind) for index in range(2)]
        count = leading * leading * (2 if "Strided" in self.function.name else 1)
        return Array(numbers(count, seed), self.kind, on_host="cublasXt" in self.function.name)


@functools.cache
def multiple_handle():
    made = blas.XtCreate(...)
    blas.XtDeviceSelect(made, 1, host([0]))
    return made


def routine(name, kind, size=4, **changes):
    function = blas[name]
    function.given(Pool(function, size, kind, changes))


def kinds_of(name):
    typed = re.match(r"(?:Xt)?(?:I([sdcz])a|([SDCZ])(?!wapEx|calEx|opyEx|otc?Ex)[a-z])", name)
    if typed:
        return [LETTERS[(typed[1] or typed[2]).upper()]]
    return ["R_32F"] if re.match("H|TS|Rotm|GemmGrouped", name) else ["R_32F", "C_64F"]


ROUTINES = [
    name.removeprefix("cublas")
    for name, (_, parameters) in blas.headers.functions.items()
    if len(parameters) > 4 and parameters[0].name == "handle" and "Uint8" not in name
]
OPTIONS = {
    **dict.fromkeys(["trans", "transa", "transb"], ["T", "C"]),
    **{"uplo": ["UPPER"], "side": ["RIGHT"], "mode": ["RIGHT"], "diag": ["UNIT"]},
}
for name in ROUTINES:
    for kind in kinds_of(name):
        function, label = blas[name], "." + kind if len(kinds_of(name)) > 1 else ""
        names = [parameter.name for parameter in function.parameters]
        changes = "" if name.endswith("_64") else "sizes options handles scalars arrays capture"
        sweep(function, routine, "scalars" if name.startswith("Xt") else changes, label=label, name=name, kind=kind)
        if name.endswith("_64"):
            continue
        options = {option: values for option, values in OPTIONS.items() if option in names}
        if not name.startswith("Xt") and "Grouped" not in name and {"alpha", "result", "c", "param"} & set(names):
            options["pointers"] = ["DEVICE"]
        if options:
            ask(f"{function.name}{label}.options", routine, each(**options), name=name, kind=kind)
        if "alpha" in names and kind in ("R_32F", "C_64F") and not re.search("Xt|t[rbp]s[mv]", name):
            sweep(function, routine, "scalars arrays", label=label + ".large", name=name, kind=kind, size=70)
            sweep(
                function,
                routine,
                "arrays",
                label=label + ".zero",
                name=name,
                kind=kind,
                pointers="DEVICE",
                alpha=scalar(0, kind),
            )


def scale(name, factor, x):
    kind = LETTERS[name[0]]
    blas[name](handle(), 1, complex(factor), Array([complex(x)], kind), 1)


SPECIAL = ["0", "2", "1j", "nan", "inf", "1+infj"]
for name in ("Sscal", "Dscal", "Cscal", "Zscal", "Csscal", "Zdscal"):
    ask(f"cublas{name}.special", scale, grid(factor=[*SPECIAL, "1"], x=SPECIAL), name=name)

VECTORS = {
    "nan_first": [nan, 2, 5, 1],
    "nan_last": [2, 5, 1, nan],
    "nans": [nan, nan, nan, nan],
    "infinite": [1, inf, -inf, 2],
    "all_infinite": [inf, inf, inf, inf],
    "both": [1, inf, nan, 2],
    "zeros": [0, -0.0, 0, 0],
    "ties": [2, -3, 3, -2],
    "huge": [1e30, 2e30, -2e30, 0],
    "tiny": [1e-30, 2e-30, -2e-30, 0],
    "subnormal": [1e-40, 3e-40, 2e-40, 4e-40],
    "long": [*np.full(3000, 2.0), 5, 1, nan, 5, 1],
}


def reduce(routine, x, scale=1):
    blas[routine](handle(), len(VECTORS[x]), np.array(VECTORS[x]) * scale, 1, host([7]))


for name in ("Isamax", "Isamin", "Idamax", "Idamin", "Icamax", "Izamin", "Snrm2", "Dnrm2", "Scnrm2", "Sasum", "Dzasum"):
    ask(f"cublas{name}.special", reduce, each(x=VECTORS), routine=name)
ask("cublasDnrm2.range", reduce, [{"x": "huge", "scale": 1e200}, {"x": "tiny", "scale": 1e-200}], routine="Dnrm2")


def rotation(routine, a, b, pointers):
    place = host if pointers == "HOST" else Array
    results = [place([complex(a)]), place([complex(b)]), place([7]), place([7])]
    blas[routine](handle(pointers), *results)


for name in ("Srotg", "Drotg", "Crotg", "Zrotg"):
    values = ["0", "3", "-3", "-2", "1e30", "1e-30", "nan"] if name[0] in "SD" else ["0", "3+4j", "-1+2j", "1e30j"]
    ask(f"cublas{name}.special", rotation, grid(a=values, b=values, pointers=["HOST", "DEVICE"]), routine=name)


def modified_rotation(d1, d2, x1, y1):
    blas.Srotmg(handle(), host([d1]), host([d2]), host([x1]), host([y1]), host(np.full(5, 7)))


ask("cublasSrotmg.special", modified_rotation, grid(d1=[-1, 0, 2, 1e9, 1e-9], d2=[-1, 0, 3, 1e9], x1=[0, 2], y1=[0, 1]))
ask(
    "cublasSrotm.flags",
    lambda flag: routine("Srotm", "R_32F", param=host([flag, 2, 3, 4, 5])),
    each(flag=[-2, -1, 0, 1, 2, -3, 0.5]),
)

TYPES = ["R_32F", "R_64F", "R_16F", "R_16BF", "C_32F", "C_64F", "R_8I", "R_32I"]


def mixed_product(a, c, compute, scale, algo="DEFAULT", math=0, leading=4, offset=0, transa="T", transb="N", alpha=2):
    arrays = [Array(typed_numbers(32, kind, seed), kind, offset=offset) for seed, kind in enumerate([a, a, c])]
    factors = [host([alpha], scale), host([3], scale)]
    blas.SetMathMode(handle(), math)
    try:
        blas.GemmEx(
            handle(),
            transa,
            transb,
            4,
            4,
            4,
            factors[0],
            arrays[0],
            a,
            leading,
            arrays[1],
            a,
            leading,
            factors[1],
            arrays[2],
            c,
            leading,
            compute,
            algo,
        )
    finally:
        blas.SetMathMode(handle(), 0)


for kind in TYPES:
    # The older way, in which the compute type is a data type.
    numbered = blas.member("cudaDataType", kind)
    ask(f"cublasGemmEx.compute{kind}", mixed_product, grid(a=TYPES[:-1], c=TYPES), compute=numbered, scale=kind)
ask(
    "cublasGemmEx.integers",
    mixed_product,
    each(offset=[1, 4], leading=[5, 8], alpha=[1 << 30]),
    grid(transa="NT", transb="NT"),
    a="R_8I",
    c="R_32I",
    compute="32I",
    scale="R_32I",
)
ask(
    "cublasGemmEx.bytes",
    mixed_product,
    each(offset=[4], leading=[5]),
    grid(transa="NT", transb="NT"),
    a="R_8I",
    c="R_32F",
    compute="32F",
    scale="R_32F",
)
ask(
    "cublasGemmEx.algorithms",
    mixed_product,
    each(algo=[-2, 0, 5, 23, 24, 98, 99, 100, 115, 116, 999], math=[1, 2, 3, 4, 16]),
    a="R_16F",
    c="R_16F",
    compute="32F",
    scale="R_32F",
)


def rounding(letter, math=0, compute=None, size=64, value=1 + 2**-12):
    """A factor that TF32 and the halves cannot hold."""
    kind = LETTERS[letter]
    a, c = Array(np.eye(size) * value, kind), blank(size * size, kind, seen=None)
    b, one, zero = Array(np.eye(size), kind), scalar(1, kind), scalar(0, kind)
    blas.SetMathMode(handle(), math)
    if compute:
        blas.GemmEx(
            handle(), "N", "N", size, size, size, one, a, kind, size, b, kind, size, zero, c, kind, size, compute, -1
        )
    else:
        blas[letter + "gemm"](handle(), "N", "N", size, size, size, one, a, size, b, size, zero, c, size)
    blas.SetMathMode(handle(), 0)
    note("excess", int((fetch(c)[0].real - 1) * 2**14))


ask(
    "cublasSgemm.rounding",
    rounding,
    grid(letter="SC", math=[0, 1, 2, 3], size=[1, 4, 16, 64, 250], value=[1 + 2**-12, 1 + 3 * 2**-12]),
    grid(
        letter="SC",
        compute=["32F", "32F_PEDANTIC", "32F_FAST_TF32", "32F_FAST_16F", "32F_FAST_16BF"],
        size=[4, 64],
        value=[1 + 3 * 2**-12, 1 + 3 * 2**-9],
    ),
)


def singular(routine, matrix, pivots):
    values = {
        "zero": np.zeros(9),
        "rank2": np.array([1, 2, 4, 2, 4, 8, 1, 0, 3.0]),
        "corner": np.array([0, 1, 2, 1, 1, 3, 2, 0, 1.0]),
    }
    a, rows = [Array(values[matrix], "R_32F")], blank(3) if pivots else None
    if routine == "matinv":
        return blas.SmatinvBatched(handle(), 3, a, 3, [blank(9, seen=None)], 3, blank(1), 1)
    blas.SgetrfBatched(handle(), 3, a, 3, rows, blank(1), 1)
    if routine == "getri":
        blas.SgetriBatched(handle(), 3, a, 3, rows, [blank(9, seen=None)], 3, blank(1), 1)


ask(
    "cublas.singular",
    singular,
    grid(routine=["getrf", "getri", "matinv"], matrix=["zero", "rank2", "corner"], pivots=[1, 0]),
)
ask(
    "cublasSgelsBatched.shapes",
    lambda **case: routine("SgelsBatched", "R_32F", **case),
    each(m=[2, 3], devInfoArray=[None]),
)
ask(
    "cublasSgelsBatched.singular",
    lambda: routine(
        "SgelsBatched",
        "R_32F",
        Aarray=[np.zeros(36), np.ones(36) * (np.arange(36) < 6)],
        Carray=[blank(36, seen=None), blank(36, seen=None)],
    ),
)


def aliased(name, first, second, **changes):
    array = Array(numbers(36), "R_32F")
    routine(name, "R_32F", **{first: array, second: array}, **changes)


ask(
    "cublas.aliases",
    lambda names: aliased(*names.split("/"), incy=1),
    each(names=["Saxpy/x/y", "Scopy/x/y", "Sswap/x/y", "Sdot/x/y", "Sgeam/A/C", "Sgeam/B/C", "Strmm/B/C", "Sdgmm/A/C"]),
)


def setting(name, value):
    fresh = blas.Create(...)
    note("was", blas["Get" + name](fresh, ...))
    note("set", blas["Set" + name].status(fresh, value))
    note("is", blas["Get" + name](fresh, ...))
    blas.Destroy(fresh)


for name in (
    "SmCountTarget",
    "EmulationSpecialValuesSupport",
    "FixedPointEmulationMantissaControl",
    "FixedPointEmulationMaxMantissaBitCount",
    "FixedPointEmulationMantissaBitOffset",
):
    ask(f"cublasSet{name}", setting, each(value=[-1, 1, 3, 132, 133, 65535]), name=name)


def workspace(size, offset):
    fresh = blas.Create(...)
    note("set", blas.SetWorkspace.status(fresh, Address(scratch(1 << 20) + offset), size))
    blas.Destroy(fresh)


ask("cublasSetWorkspace", workspace, grid(size=[0, 1, 1 << 16], offset=[0, 4, 16, 128]))


def transfer(name, places="HD"):
    source, target = (Array(numbers(24, seed), "R_32F", on_host=place == "H") for seed, place in enumerate(places))
    sizes = [4, 3] if "Matrix" in name else [4]
    blas[name](*sizes, 4, source, 5, target, 6, *([stream()] if "Async" in name else []))


for name in (
    f"{verb}{noun}{style}" for verb in ("Set", "Get") for noun in ("Vector", "Matrix") for style in ("", "Async")
):
    sweep(blas[name], transfer, "sizes", name=name, places="HD" if name[0] == "S" else "DH")
    ask(f"cublas{name}.places", transfer, each(places=["HD", "DH", "DD", "HH"]), name=name)


def several_devices():
    made = blas.XtCreate(...)
    note("unselected", blas.XtSgemm.status(made, "N", "N", 1, 1, 1, 1, host([2]), 1, host([3]), 1, 0, host([7]), 1))
    blas.XtDeviceSelect(made, 1, host([0]))
    note("again", blas.XtDeviceSelect.status(made, 1, host([0])))
    note("block", blas.XtGetBlockDim(made, ...))
    blas.XtSetBlockDim(made, 64)
    note("pinning", blas.XtGetPinningMemMode(made, ...))
    blas.XtSetPinningMemMode(made, "ENABLED")
    note("boards", blas.XtGetNumBoards(1, host([0]), ...))
    note("device", blas.XtSgemm.status(made, "N", "N", 1, 1, 1, 1, Array([2]), 1, host([3]), 1, 0, Array([7]), 1))
    blas.XtDestroy(made)


for name in ("XtDeviceSelect", "XtSetBlockDim", "XtSetPinningMemMode"):
    sweep(blas[name], several_devices, "options" if "Select" in name else "sizes options")
sweep(blas.XtSgemm, routine, "options handles", label=".arguments", name="XtSgemm", kind="R_32F")
ask("cublasXtSgemm.sizes", lambda **case: routine("XtSgemm", "R_32F", **case), each(m=[0], k=[0], lda=[1], ldc=[1]))


def lifetime():
    blas.Destroy(blas.Create(...))


sweep(blas.Create, lifetime, "capture")
sweep(blas.Destroy, lifetime, "capture")


main(
    {
        "trans=77|incy=0|batchCount=-1|.*getrsBatched (batchSize|handle)": "refused here, and undefined on a card",
        r"stride[yC]=": "the items of the batch race",
        r"cublasHgemm\S* (beta=nan|nan\(beta)": "a card takes a half's NaN for 0",
        r"(ZtrsmBatched|Ztrmm_v2.large|matinvBatched) nan": "a card's kernel spreads the NaN less",
        r"nrm2.special x=(both|subnormal)|rotg.special .*nan": "undefined",
        "(Asum|Rotg)Ex.C_64F handle": "refused here too, by another status",
        "matrix=corner,pivots=0": "the factors after a zero pivot are undefined",
    }
)
