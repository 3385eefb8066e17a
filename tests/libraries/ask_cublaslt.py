"""cuBLASLt: products in each type, layout and epilogue, transforms, attributes and algorithms."""

import numpy as np
from arrays import Array, blank, host, padded, typed_numbers
from calls import Address, Library, address_of, fetch, handle_of, note, scratch, stream
from questions import ask, each, grid, main, sweep

lt = Library("cublasLt", "libcublasLt.so.13", "cublasLt.h")
WORKSPACE = 1 << 22
E4, E5, HALF, BRAIN, SINGLE = "R_8F_E4M3", "R_8F_E5M2", "R_16F", "R_16BF", "R_32F"


def handle():
    return handle_of(lt, set_stream=None)


def set_attribute(family, descriptor, name, value):
    if isinstance(value, Array):
        value = np.uint64(address_of(value, name.lower()))
    lt[family + "SetAttribute"](descriptor, name, host(value, seen=None), value.nbytes)


def code(enumeration, name):
    return np.int32(lt.member(enumeration, name))


def operand(
    name, rows, columns, kind, order="COL", batches=1, extra=16, offset=0, is_table=False, is_planar=False, stride=None
):
    leading = (rows if order == "COL" else columns) + extra
    values = typed_numbers((rows, columns, batches), kind, ord(name))
    values = padded(values if order == "COL" else values.swapaxes(0, 1), leading)
    layout = lt.MatrixLayoutCreate(..., kind, rows, columns, leading)
    settings = {"ORDER": code("cublasLtOrder_t", order), "BATCH_COUNT": np.int32(batches)}
    if batches > 1:
        settings["STRIDED_BATCH_OFFSET"] = np.int64(values.size // batches if stride is None else stride)
    array = Array(values, kind, offset=offset)
    if is_table:
        settings["BATCH_MODE"] = np.int32(1)
        array = [Array(values[:, :, batch], kind) for batch in range(batches)]
    if is_planar:
        settings["PLANE_OFFSET"] = np.int64(values.size * (4 if kind == "C_32F" else 2))
        array = Array(np.concatenate([values.real.ravel("F"), values.imag.ravel("F")]), "R" + kind[1:])
    for attribute, value in settings.items():
        set_attribute("MatrixLayout", layout, attribute, value)
    return array, layout


def matmul(
    a=SINGLE,
    b=None,
    c=None,
    d=None,
    compute=None,
    scale=None,
    ops="NN",
    orders="CCCC",
    m=16,
    n=16,
    k=16,
    epilogue="DEFAULT",
    pointers="HOST",
    scales="",
    mode=None,
    beta=-3,
    search=True,
    has_c=True,
    in_place=False,
    bias_type=None,
    aux_type=None,
    aux_ld=128,
    workspace=WORKSPACE,
    workspace_offset=0,
    fill=None,
    counts=None,
    misaligned="ABCD",
    offset=0,
    **layout,
):
    b, is_small = b or a, "8F" in a
    c = c or (BRAIN if is_small else "R_32I" if a == "R_8I" else a)
    d = d or c
    compute = compute or {"R_64F": "64F", "C_64F": "64F", "R_8I": "32I"}.get(a, "32F")
    scale = scale or (a[:2] + compute[:3])
    description = lt.MatmulDescCreate(..., compute, scale)
    shapes = [(m, k) if ops[0] == "N" else (k, m), (k, n) if ops[1] == "N" else (n, k), (m, n), (m, n)]
    operands = []
    for index, (name, shape, kind) in enumerate(zip("ABCD", shapes, (a, b, c, d), strict=True)):
        own = layout | ({"batches": int(counts[index])} if counts else {}) | ({"stride": None} if index > 1 else {})
        operands.append(
            operand(
                name, *shape, kind, {"C": "COL", "R": "ROW"}[orders[index]], offset=offset * (name in misaligned), **own
            )
        )
    settings = {"TRANSA": code("cublasOperation_t", ops[0]), "TRANSB": code("cublasOperation_t", ops[1])}
    settings |= {
        "EPILOGUE": code("cublasLtEpilogue_t", epilogue),
        "POINTER_MODE": code("cublasLtPointerMode_t", pointers),
    }
    batches = layout.get("batches", 1)
    if "BIAS" in epilogue or "BGRAD" in epilogue:
        kind = (
            bias_type
            or (SINGLE if d == "R_8I" else None)
            or (d if "8F" not in d and d != SINGLE or not is_small else HALF if c == HALF else BRAIN)
        )
        settings["BIAS_POINTER"] = Array(typed_numbers((n if epilogue == "BGRADB" else m) * batches, kind, 3), kind)
        settings |= {"BIAS_BATCH_STRIDE": np.int64(m)} if batches > 1 else {}
    if "AUX" in epilogue or epilogue[:2] in ("DR", "DG"):
        kind = "R_8U" if "RELU" in epilogue else aux_type or (c if is_small else d)
        bits = np.random.RandomState(1).randint(256, size=(aux_ld // 8 + 1, n * batches))[:-1]
        settings["EPILOGUE_AUX_POINTER"] = Array(
            bits if kind == "R_8U" else typed_numbers((aux_ld, n * batches), kind, 4), kind
        )
        settings |= {
            "EPILOGUE_AUX_LD": np.int64(aux_ld),
            "EPILOGUE_AUX_BATCH_STRIDE": np.int64(aux_ld * n * (batches > 1)),
        }
    for name, kind in {"BIAS_DATA_TYPE": bias_type, "EPILOGUE_AUX_DATA_TYPE": aux_type}.items():
        settings |= {name: code("cudaDataType", kind)} if kind else {}
    names = {
        **{each: each + "_SCALE_POINTER" for each in "ABCD"},
        "M": "AMAX_D_POINTER",
        "X": "EPILOGUE_AUX_SCALE_POINTER",
        "Y": "EPILOGUE_AUX_AMAX_POINTER",
    }
    for index, letter in enumerate(scales):
        count = 4096 if mode and letter in "AB" else 1
        settings[names[letter]] = Array(2.0 ** ((np.arange(count) * 7 % 11 + index) % 3 - 1) * (1 + index), SINGLE)
    for letter, name in zip("AB", mode.split("/") if mode else [], strict=False):
        settings[letter + "_SCALE_MODE"] = code("cublasLtMatmulMatrixScale_t", name)
    settings |= {"FILL_MODE": code("cublasFillMode_t", fill)} if fill else {}
    for name, value in settings.items():
        set_attribute("MatmulDesc", description, "DESC_" + name if name[1] == "_" else name, value)
    number = {
        "R_64F": np.float64,
        "C_64F": np.complex128,
        "C_32F": np.complex64,
        "R_32I": np.int32,
        HALF: np.float16,
    }.get(scale, np.float32)
    factors = [number(2), number(beta)]
    for index in range(0 if pointers == "HOST" else 1 if pointers.startswith("ALPHA") else 2):
        factors[index] = Array(factors[index] + np.arange(m if "VECTOR" in pointers else 1), scale)
    operands[2] = operands[3] if in_place else operands[2] if has_c else (None, operands[2][1])
    algorithm = None
    if search:
        preference, results = lt.MatmulPreferenceCreate(...), host(np.zeros(96), "R_8U", seen=None)
        set_attribute("MatmulPreference", preference, "MAX_WORKSPACE_BYTES", np.uint64(workspace))
        found = lt.MatmulAlgoGetHeuristic(
            handle(), description, *(each[1] for each in operands), preference, 1, results, ...
        )
        if found == 0:
            return note("found", 0)
        algorithm = results
    lt.Matmul(
        handle(),
        description,
        factors[0],
        *operands[0],
        *operands[1],
        factors[1],
        *operands[2],
        *operands[3],
        algorithm,
        Address(scratch(workspace + workspace_offset) + workspace_offset) if workspace else None,
        workspace,
        stream(),
    )


ORDINARY = [SINGLE, "R_64F", HALF, BRAIN, "C_32F", "C_64F", "R_8I"]
EPILOGUES = [name.removeprefix("CUBLASLT_EPILOGUE_") for name in lt.headers.enumerations["cublasLtEpilogue_t"]]
POINTERS = ["DEVICE", "DEVICE_VECTOR", "ALPHA_DEVICE_VECTOR_BETA_ZERO", "ALPHA_DEVICE_VECTOR_BETA_HOST"]
for kind in [*ORDINARY, E4]:
    plain = {"a": kind, "ops": "TN"}
    ask(
        f"Matmul.{kind}.layouts",
        matmul,
        grid(ops=["NN", "NT", "TN", "TT", "CN", "NC"], orders=["CCCC", "RRRR", "RCCC", "CRCC", "CCRR", "CCRC"]),
        a=kind,
    )
    ask(
        f"Matmul.{kind}.epilogues",
        matmul,
        each(epilogue=EPILOGUES),
        grid(epilogue=["BGRADA", "BGRADB"], ops=["NN", "NT", "TT"]),
        grid(epilogue=["BIAS", "RELU"], orders=["RRRR"]),
        grid(epilogue=["RELU_AUX_BIAS", "GELU_AUX", "DRELU_BGRAD"], batches=[2]),
        **plain,
    )
    ask(
        f"Matmul.{kind}.sizes",
        matmul,
        each(m=[0, 1, 2, 4, 8, 17], n=[0, 1, 3], k=[0, 1, 2, 4, 8, 17], extra=[0, 1, 2, 4, 8]),
        grid(offset=[8], search=[0, 1], misaligned="ABCD"),
        **plain,
    )
    ask(
        f"Matmul.{kind}.ways",
        matmul,
        each(
            pointers=POINTERS,
            search=[0],
            in_place=[1],
            workspace=[0],
            workspace_offset=[8, 16],
            fill=["LOWER", "UPPER"],
            scales=["A", "B", "AB", "C", "D", "M"],
            batches=[2],
            counts=["1222", "2122", "2212", "2221"],
        ),
        [{"has_c": 0, "beta": 0}, {"batches": 2, "is_table": 1}, {"batches": 2, "stride": 0}],
        **plain,
    )
ask(
    "Matmul.types",
    matmul,
    grid(a=[HALF, BRAIN, "R_8I"], c=[HALF, BRAIN, SINGLE, "R_8I"], d=[None, SINGLE], compute=["32F"]),
    grid(a=[HALF], compute=["16F"], scale=[HALF, SINGLE]),
    grid(a=["R_8I"], c=["R_8I", "R_32I"], scale=["R_32I", SINGLE]),
    grid(a=["R_8I"], c=["R_8I"], scale=[SINGLE], epilogue=["RELU", "BIAS"], bias_type=[None, SINGLE]),
    grid(a=[HALF, SINGLE], epilogue=["BIAS"], bias_type=[HALF, SINGLE, BRAIN]),
    grid(a=[HALF], c=[SINGLE], epilogue=["BIAS"], bias_type=[None, HALF]),
    grid(a=[HALF], epilogue=["GELU_AUX"], aux_type=[HALF, SINGLE]),
    grid(a=["C_32F", "C_16F", "C_16BF"], is_planar=[1], ops=["NN", "CN"]),
    ops="TN",
)
ask("Matmul.quantized", matmul, each(pointers=POINTERS), a="R_8I", c="R_8I", scale=SINGLE, ops="TN")
ask("Matmul.empty", matmul, each(m=[0], n=[0], k=[0]), search=False)
ask(
    "Matmul.auxiliary",
    matmul,
    grid(epilogue=["RELU_AUX", "GELU_AUX", "DRELU", "DGELU"], aux_ld=[8, 16, 20, 64, 256], m=[16, 12]),
    a=HALF,
)
ask(
    "Matmul.small.types",
    matmul,
    grid(a=[E4, E5], b=[E4, E5], c=[HALF, BRAIN, SINGLE, E4], d=[None, E4, E5]),
    each(compute=["16F", "32F_FAST_TF32"], b=[HALF]),
    a=E4,
    ops="TN",
)
ask(
    "Matmul.small.scales",
    matmul,
    grid(d=[None, E4, E5], scales=["AB", "ABC", "ABD", "ABDM", "ABM"], epilogue=["DEFAULT", "RELU_BIAS"]),
    grid(d=[E4], epilogue=["GELU_AUX"], aux_type=[None, E4, HALF], scales=["ABD", "ABDMXY"]),
    grid(c=[SINGLE, HALF, BRAIN], epilogue=["BIAS"], bias_type=[None, HALF, BRAIN, SINGLE]),
    grid(
        mode=[
            "OUTER_VEC_32F/OUTER_VEC_32F",
            "OUTER_VEC_32F",
            "VEC128_32F/VEC128_32F",
            "VEC128_32F/BLK128x128_32F",
            "BLK128x128_32F/VEC128_32F",
            "BLK128x128_32F/BLK128x128_32F",
            "VEC32_UE8M0/VEC32_UE8M0",
        ],
        scales=["AB"],
        m=[256],
        n=[132],
        k=[256],
        c=[SINGLE],
    ),
    a=E4,
    ops="TN",
)
sweep(lt.Matmul, matmul, "handles scalars arrays capture")
sweep(lt.Matmul, matmul, "arrays", label=".relu", epilogue="RELU_BIAS")
sweep(lt.Matmul, matmul, "scalars arrays", label=".half", a=HALF, epilogue="GELU")
sweep(lt.Matmul, matmul, "arrays", label=".small", a=E4, d=E4, ops="TN", scales="ABDM")
sweep(lt.MatmulAlgoGetHeuristic, matmul, "sizes handles pointers capture")
sweep(lt.MatmulDescCreate, matmul, "options")
sweep(lt.MatrixLayoutCreate, matmul, "sizes options")
for name in ("Create", "Destroy"):
    sweep(lt[name], lambda: lt.Destroy(lt.Create(...)), "handles capture")

TILES = {
    "COL32": lambda rows: 32 * rows,
    "COL4_4R2_8C": lambda rows: 32 * -(-rows // 8) * 8,
    "COL32_2R_4R4": lambda rows: 32 * -(-rows // 32) * 32,
}


def tiled(rows, columns, kind, order):
    layout = lt.MatrixLayoutCreate(..., kind, rows, columns, TILES[order](rows))
    set_attribute("MatrixLayout", layout, "ORDER", code("cublasLtOrder_t", order))
    return blank(TILES[order](rows) * -(-columns // 32), kind), layout


def transform(
    a=SINGLE, c=None, scale=SINGLE, ops="NN", orders="COL/COL", beta=3, has_b=True, pointers="HOST", batches=1
):
    description, orders = lt.MatrixTransformDescCreate(..., scale), orders.split("/")
    for name, op in zip(("TRANSA", "TRANSB"), ops, strict=True):
        set_attribute("MatrixTransformDesc", description, name, code("cublasOperation_t", op))
    set_attribute("MatrixTransformDesc", description, "POINTER_MODE", code("cublasLtPointerMode_t", pointers))
    inputs = [
        operand(name, *((40, 36) if op == "N" else (36, 40)), a, orders[0], batches)
        for name, op in zip("AB", ops, strict=True)
    ]
    output = (
        tiled(40, 36, c or a, orders[1]) if orders[1] in TILES else operand("C", 40, 36, c or a, orders[1], batches)
    )
    factors = [Array([value] * 40, scale, on_host=pointers == "HOST") for value in (2, beta)]
    lt.MatrixTransform(
        handle(),
        description,
        factors[0],
        *inputs[0],
        factors[1],
        *(inputs[1] if has_b else (None, None)),
        *output,
        stream(),
    )


ask(
    "MatrixTransform.ways",
    transform,
    grid(ops=["NN", "TN", "NT"], orders=["COL/COL", "COL/ROW", "ROW/COL"]),
    grid(has_b=[0], beta=[0, 3]),
    each(pointers=POINTERS, batches=[2]),
    grid(a=["R_8I"], orders=[f"COL/{order}" for order in TILES]),
    grid(a=["C_32F"], scale=["C_32F"], ops=["CN"]),
    grid(
        a=[SINGLE, HALF, "R_8I", "R_32I", "R_64F", BRAIN],
        c=[SINGLE, HALF, "R_8I", "R_64F"],
        scale=[SINGLE, "R_64F", "R_32I", HALF],
    ),
)
sweep(lt.MatrixTransform, transform, "handles scalars arrays capture")


def algorithm_of(identity=None, kind=SINGLE):
    types = "32F", SINGLE, *[kind] * 4
    ids, algorithm = host(np.zeros(4), seen=None), host(np.zeros(64), "R_8U", seen=None)
    note("some", lt.MatmulAlgoGetIds(handle(), *types, 4, ids, ...) > 0)
    lt.MatmulAlgoInit(handle(), *types, int(fetch(ids)[0]) if identity is None else identity, algorithm)
    return algorithm


def attribute(family, number):
    """Its size, its default, and what happens to a wrong size and to a value of 99."""
    made = (
        algorithm_of()
        if "Algo" in family
        else lt[family + "Create"](
            ...,
            *{"MatrixLayout": [SINGLE, 3, 4, 5], "MatmulDesc": ["32F", SINGLE], "MatrixTransformDesc": [SINGLE]}.get(
                family, []
            ),
        )
    )
    get = lt[family + "GetAttribute"]
    size = get(made, number, None, 0, ...)
    if family == "MatmulAlgoCap":
        return note("size", int(size) if number not in (6, 13) else 0)
    note("size", int(size))
    get(
        made,
        number,
        host(np.full(size, 7), "R_8U", seen=None if "Algo" in family else lambda values: values),
        size,
        None,
    )
    room = host([99] + [0] * 31, "R_8U", seen=None)
    note(
        "statuses",
        [
            *(lt[family + "SetAttribute"].status(made, number, room, each) for each in (size, size + 1, 0)),
            *(get.status(made, number, room, each, None) for each in (size + 8, size - 1)),
        ],
    )


for family, count in {
    "MatrixLayout": 10,
    "MatmulDesc": 40,
    "MatmulPreference": 14,
    "MatrixTransformDesc": 5,
    "EmulationDesc": 7,
    "MatmulAlgoConfig": 10,
    "MatmulAlgoCap": 24,
}.items():
    ask(f"{family}.attributes", attribute, each(number=range(count)), family=family)
ask("MatmulAlgoInit", algorithm_of, each(identity=[-1, 9999], kind=[HALF, "R_64F"]))

main(
    {
        r"F.sizes (offset=8,search=0,misaligned=D|k=0)": "an H100 happens to have no kernel",
        "MatmulDesc.attributes number=16": "no header has it",
    }
)
