"""cuSPARSE: each routine in each format, with special values, with bad arguments, and in a graph."""

import numpy as np
from arrays import LETTERS, Array, blank, host, numbers, padded, typed_numbers
from calls import Library, fetch, handle_of, note, scratch
from questions import ask, each, grid, main, sweep

sparse = Library("cusparse", "libcusparse.so.12", "cusparse.h")
N, T, H = range(3)
GENERIC = "options handles scalars arrays capture"


def handle(mode="HOST"):
    sparse.SetPointerMode(handle_of(sparse), mode)
    return handle_of(sparse)


def scalar(value, kind, pointers="HOST"):
    if pointers == "DEVICE":
        return Array([value], kind)
    return {"R_64F": np.float64, "C_32F": np.complex64, "C_64F": np.complex128, "R_32I": np.int32}.get(
        kind, np.float32
    )(value if kind[0] == "C" else value.real)


def pattern(rows, columns, kind, seed=0):
    """About half full, with a strong diagonal, and nothing else in the last column."""
    mask = np.random.RandomState(seed).uniform(size=(rows, columns)) < 0.5
    mask[:, -1] = False
    return np.where(np.eye(rows, columns), 12, typed_numbers((rows, columns), kind, seed) * mask)


def compressed(matrix, base=0):
    rows, columns = np.nonzero(matrix)
    return matrix[rows, columns], np.searchsorted(rows, np.arange(len(matrix) + 1)) + base, columns + base


def blocks_of(matrix, size):
    return matrix.reshape(len(matrix) // size, size, -1, size).swapaxes(1, 2)


def block_compressed(matrix, size, by_rows, base=0):
    blocks = blocks_of(matrix, size)
    present = np.abs(blocks).sum(axis=(2, 3))
    return (blocks if by_rows else blocks.swapaxes(2, 3))[present != 0].ravel(), *compressed(present, base)[1:]


def slots(mask, width, base):
    """Each row's columns, padded with -1."""
    return np.array([[*(np.flatnonzero(row) + base), *[-1] * (width - row.sum())] for row in mask])


def sparse_matrix(matrix, kind, form="csr", base=0, index="32I", batches=1):
    rows, columns = matrix.shape

    def indices(values):
        return Array(np.tile(values, batches), "R_" + index)

    def elements(values):
        return Array(np.concatenate([values * (batch + 1) for batch in range(batches)]), kind)

    if form in ("csr", "csc"):
        values, offsets, others = compressed(matrix if form == "csr" else matrix.T, base)
        made = sparse["Create" + form.title()](
            ...,
            rows,
            columns,
            len(values),
            indices(offsets),
            indices(others),
            elements(values),
            index,
            index,
            base,
            kind,
        )
        if batches > 1:
            sparse.CsrSetStridedBatch(made, batches, len(offsets), len(values))
    elif form == "coo":
        first, second = np.nonzero(matrix)
        made = sparse.CreateCoo(
            ...,
            rows,
            columns,
            len(first),
            indices(first + base),
            indices(second + base),
            elements(matrix[first, second]),
            index,
            base,
            kind,
        )
        if batches > 1:
            sparse.CooSetStridedBatch(made, batches, len(first))
    elif form.startswith("bsr"):
        values, offsets, others = block_compressed(matrix, 2, form == "bsr", base)
        made = sparse.CreateBsr(
            ...,
            rows // 2,
            columns // 2,
            len(others),
            2,
            2,
            indices(offsets),
            indices(others),
            elements(values),
            index,
            index,
            base,
            kind,
            "ROW" if form == "bsr" else "COL",
        )
        if batches > 1:
            sparse.BsrSetStridedBatch(made, batches, len(offsets), len(others), len(values))
    elif form == "ell":
        mask = np.abs(blocks_of(matrix, 2)).sum(axis=(2, 3)) != 0
        places = slots(mask, mask.sum(axis=1).max(), base)
        values = np.array(
            [
                [matrix[row, 2 * (place - base) + part] * (place >= 0) for place in places[row // 2] for part in (0, 1)]
                for row in range(rows)
            ]
        )
        made = sparse.CreateBlockedEll(
            ..., rows, columns, 2, values.shape[1], indices(places.ravel()), elements(values.ravel()), index, base, kind
        )
    else:
        slices = np.split(np.pad(matrix, [(0, -rows % 4), (0, 0)]), -(-rows // 4))
        places = [slots(part != 0, (part != 0).sum(axis=1).max(), base) for part in slices]
        values = np.concatenate(
            [
                (np.take_along_axis(part, np.maximum(at - base, 0), 1) * (at >= 0)).ravel("F")
                for part, at in zip(slices, places, strict=True)
            ]
        )
        offsets = np.cumsum([0, *(at.size for at in places)]) + base
        made = sparse.CreateSlicedEll(
            ...,
            rows,
            columns,
            np.count_nonzero(matrix),
            len(values),
            4,
            indices(offsets),
            indices(np.concatenate([at.ravel("F") for at in places])),
            elements(values),
            index,
            index,
            base,
            kind,
        )
    return made


def dense_vector(size, kind, seed):
    return sparse.CreateDnVec(..., size, Array(typed_numbers(size, kind, seed), kind), kind)


def dense_matrix(rows, columns, kind, seed, order="COL", operation=N, batches=1, values=None):
    rows, columns = (rows, columns) if operation == N else (columns, rows)
    values = typed_numbers((rows, columns, batches), kind, seed) if values is None else values[:, :, None]
    values = padded(values if order == "COL" else values.swapaxes(0, 1), 16)
    made = sparse.CreateDnMat(..., rows, columns, 16, Array(values, kind), kind, order)
    if batches > 1:
        sparse.DnMatSetStridedBatch(made, batches, values.size // batches)
    return made


def with_buffer(name, *arguments, preprocess=False, buffer=True):
    memory = scratch(sparse[name + "_bufferSize"](*arguments, ...)) if buffer else None
    if preprocess:
        sparse[name + "_preprocess"](*arguments, memory)
    sparse[name](*arguments, memory)


def spmv(kind="R_32F", op=N, algorithm=0, pointers="HOST", preprocess=False, buffer=True, empty=False, **layout):
    a = sparse_matrix(pattern(6, 8, kind) * (not empty), kind, **layout)
    x, y = dense_vector(8 if op == N else 6, kind, 1), dense_vector(6 if op == N else 8, kind, 2)
    compute = "R_32F" if "16" in kind else kind
    alpha, beta = scalar(2 - 1j, compute, pointers), scalar(-3 + 1j, compute, pointers)
    with_buffer(
        "SpMV", handle(pointers), op, alpha, a, x, beta, y, compute, algorithm, preprocess=preprocess, buffer=buffer
    )


def spmm(
    kind="R_32F", op=N, op_b=N, b="COL", c="COL", algorithm=0, counts="111", preprocess=False, buffer=True, **layout
):
    a = sparse_matrix(pattern(6, 8, kind), kind, batches=int(counts[0]), **layout)
    b = dense_matrix(8 if op == N else 6, 4, kind, 1, b, op_b, int(counts[1]))
    c = dense_matrix(6 if op == N else 8, 4, kind, 2, c, N, int(counts[2]))
    compute = "R_32F" if "16" in kind else kind
    alpha, beta = scalar(2 - 1j, compute), scalar(-3 + 1j, compute)
    with_buffer(
        "SpMM", handle(), op, op_b, alpha, a, b, beta, c, compute, algorithm, preprocess=preprocess, buffer=buffer
    )


def sddmm(kind="R_32F", op=N, op_b=N, a="COL", b="COL", counts="111", preprocess=True, **layout):
    a, b = dense_matrix(6, 3, kind, 1, a, op, int(counts[0])), dense_matrix(3, 8, kind, 2, b, op_b, int(counts[1]))
    c = sparse_matrix(pattern(6, 8, kind), kind, batches=int(counts[2]), **layout)
    compute = "R_32F" if "16" in kind else kind
    with_buffer(
        "SDDMM",
        handle(),
        op,
        op_b,
        scalar(2 - 1j, compute),
        a,
        b,
        scalar(-3 + 1j, compute),
        c,
        compute,
        0,
        preprocess=preprocess,
    )


def triangle_solver(
    name,
    kind="R_32F",
    op=N,
    op_b=N,
    b="COL",
    c="COL",
    fill=0,
    unit=0,
    whole=False,
    missing=False,
    analyse=True,
    update=None,
    in_place=False,
    pointers="HOST",
    **layout,
):
    matrix = pattern(6, 6, kind)
    matrix = matrix if whole else np.triu(matrix) if fill else np.tril(matrix)
    matrix[2, 2] *= not missing
    a = sparse_matrix(matrix, kind, **layout)
    for attribute, value in {"FILL_MODE": fill, "DIAG_TYPE": unit}.items():
        sparse.SpMatSetAttribute(a, attribute, np.int32(value), 4)
    if name == "SpSV":
        x, y, operations = dense_vector(6, kind, 1), dense_vector(6, kind, 2), [op]
    else:
        x, y, operations = dense_matrix(6, 3, kind, 1, b, op_b), dense_matrix(6, 3, kind, 2, c), [op, op_b]
    descriptor = sparse[name + "_createDescr"](...)
    arguments = (
        handle(pointers),
        *operations,
        scalar(2 - 1j, kind, pointers),
        a,
        x,
        x if in_place else y,
        kind,
        0,
        descriptor,
    )
    buffer = scratch(sparse[name + "_bufferSize"](*arguments, ...))
    if analyse:
        sparse[name + "_analysis"](*arguments, buffer)
    if update == "silently":
        sparse.SpMatSetValues(a, Array(compressed(matrix)[0] * 2, kind))
    elif update:
        values = compressed(matrix)[0] * 2 if update == "GENERAL" else np.arange(1, 7)
        sparse[name + "_updateMatrix"](arguments[0], descriptor, Array(values, kind), update)
    sparse[name + "_solve"](*arguments)
    sparse[name + "_destroyDescr"](descriptor)


FORMS = ["csr", "csc", "coo", "bsr", "bsr_columns", "ell", "sell"]
KINDS = ["R_64F", "C_32F", "C_64F", "R_16F", "R_16BF"]
ORDERS = ["COL", "ROW"]
for form in FORMS:
    common = each(kind=KINDS, base=[1], index=["64I"]), grid(kind=["C_32F"], op=[T, H]), [{}]
    ask(
        f"SpMV.{form}",
        spmv,
        *common,
        each(op=[T], algorithm=range(1, 8), pointers=["DEVICE"], preprocess=[1]),
        form=form,
    )
    ask(
        f"SpMM.{form}",
        spmm,
        *common,
        grid(op_b=[N, T], b=ORDERS, c=ORDERS),
        grid(kind=["C_32F"], op_b=[H], b=ORDERS),
        each(
            algorithm=[1, 4, 6, 12, 13, 14],
            preprocess=[1],
            counts=["122", "212", "222", "112"] if form in FORMS[:5] else [],
        ),
        form=form,
    )
    ask(
        f"SDDMM.{form}",
        sddmm,
        *common,
        grid(op=[N, T], op_b=[N, T], a=ORDERS, b=ORDERS) if form in ("csr", "bsr") else [],
        each(preprocess=[0], counts=["122", "212", "222", "112", "221"] if form in ("csr", "bsr") else []),
        form=form,
    )
    for name in ("SpSV", "SpSM"):
        ask(
            f"{name}.{form}",
            triangle_solver,
            *common,
            grid(op=[N, T], fill=[0, 1], unit=[0, 1], whole=[0, 1]) if form in ("csr", "coo") else [],
            name=name,
            form=form,
        )
for name in ("SpSV", "SpSM"):
    ask(
        f"{name}.steps",
        triangle_solver,
        each(missing=[1], analyse=[0], update=["GENERAL", "DIAGONAL", "silently"], in_place=[1], pointers=["DEVICE"]),
        [{"missing": 1, "unit": 1}],
        name=name,
    )
    for step in ("bufferSize", "analysis", "solve"):
        sweep(
            sparse[f"{name}_{step}"],
            triangle_solver,
            GENERIC if step == "solve" else "options handles capture",
            name=name,
        )
    sweep(sparse[f"{name}_updateMatrix"], triangle_solver, "options handles capture", name=name, update="GENERAL")
ask("SpSM.layouts", triangle_solver, grid(op_b=[N, T, H], b=ORDERS, c=ORDERS), name="SpSM", kind="C_32F")
ask("SpMV.empty", spmv, grid(form=FORMS[:3], op=[N, T]), empty=True)
for form in ("csr", "coo"):
    sweep(sparse.SpMV, spmv, GENERIC, label="." + form, form=form)
    sweep(sparse.SpMM, spmm, GENERIC, label="." + form, form=form)
sweep(sparse.SDDMM, sddmm, GENERIC)
sweep(sparse.SpMV_preprocess, spmv, "options handles capture", preprocess=True)
sweep(sparse.SpMM_preprocess, spmm, "options handles capture", preprocess=True)
sweep(sparse.SDDMM_preprocess, sddmm, "options handles capture")
sweep(sparse.SpMatSetAttribute, triangle_solver, "options handles pointers", name="SpSV")
ask("SpMV.unbuffered", spmv, grid(form=FORMS[:3], op=[N, T]), buffer=False)


def describe(form, kind="R_32F", rows=6):
    made = sparse_matrix(pattern(rows, 8, kind), kind, form)
    note(
        "size",
        [
            *sparse.SpMatGetSize(made, ..., ..., ...),
            sparse.SpMatGetFormat(made, ...),
            sparse.SpMatGetStridedBatch(made, ...),
        ],
    )
    for attribute in ("FILL_MODE", "DIAG_TYPE"):
        sparse.SpMatGetAttribute(made, attribute, host([7], "R_32I"), 4)
    note("short", sparse.SpMatSetAttribute.status(made, "FILL_MODE", np.int32(1), 2))
    note("unknown", sparse.SpMatSetAttribute.status(made, "FILL_MODE", np.int32(5), 4))
    sparse.DestroySpMat(made)


ask("SpMat.properties", describe, each(form=FORMS))
for name, form in {"CreateBsr": "bsr", "CreateBlockedEll": "ell", "CreateSlicedEll": "sell"}.items():
    sweep(
        sparse[name],
        lambda form: sparse_matrix(pattern(6, 8, "R_32F"), "R_32F", form),
        "sizes options pointers",
        form=form,
    )


def to_dense(form="csr", order="COL", kind="R_32F"):
    with_buffer(
        "SparseToDense", handle(), sparse_matrix(pattern(6, 8, kind), kind, form), dense_matrix(6, 8, kind, 1, order), 0
    )


def empty_matrix(form, kind, rows, columns, base=0):
    offsets = blank((columns if form == "csc" else rows) + 1, "R_32I")
    if form == "coo":
        return sparse.CreateCoo(..., rows, columns, 0, None, None, None, "32I", base, kind), offsets
    return sparse["Create" + form.title()](
        ..., rows, columns, 0, offsets, None, None, "32I", "32I", base, kind
    ), offsets


def give_room(made, form, kind, offsets):
    count = sparse.SpMatGetSize(made, ..., ..., ...)[2]
    note("nnz", count)
    first = blank(count, "R_32I") if form == "coo" else offsets
    sparse[form.title() + "SetPointers"](made, first, blank(count, "R_32I"), blank(count, kind))


def from_dense(form="csr", order="COL", kind="R_32F", base=0, first=1.0):
    values = pattern(6, 8, kind).astype(complex)
    values[0, 0] = first
    a = dense_matrix(6, 8, kind, 0, order, values=values)
    if form == "ell":
        b = sparse.CreateBlockedEll(
            ...,
            6,
            8,
            2,
            4,
            Array(np.array([0, 2, 1, 3, 2, -1 - base]) + base, "R_32I"),
            blank(24, kind),
            "32I",
            base,
            kind,
        )
    else:
        b, offsets = empty_matrix(form, kind, 6, 8, base)
    buffer = scratch(sparse.DenseToSparse_bufferSize(handle(), a, b, 0, ...))
    sparse.DenseToSparse_analysis(handle(), a, b, 0, buffer)
    if form != "ell":
        give_room(b, form, kind, offsets)
    sparse.DenseToSparse_convert(handle(), a, b, 0, buffer)


ask("SparseToDense.formats", to_dense, grid(form=FORMS, order=ORDERS), each(kind=[*KINDS, "R_8I", "R_32I"]))
ask(
    "DenseToSparse.formats",
    from_dense,
    grid(form=[*FORMS[:3], "ell"], order=ORDERS, base=[0, 1]),
    each(kind=[*KINDS, "R_8I"], first=[-0.0, np.nan, 1e-40]),
)
sweep(sparse.SparseToDense, to_dense, GENERIC)
sweep(sparse.DenseToSparse_analysis, from_dense, GENERIC)
sweep(sparse.DenseToSparse_convert, from_dense, GENERIC)


def spgemm(kind="R_32F", algorithm=0, fraction=0.5, beta=0, pointers="HOST", late_alpha=2, short=False):
    a, b = sparse_matrix(pattern(6, 8, kind), kind), sparse_matrix(pattern(8, 4, kind, 1), kind)
    (c, offsets), descriptor = empty_matrix("csr", kind, 6, 4), sparse.SpGEMM_createDescr(...)

    def common(alpha):
        factors = [Array([value], kind, on_host=pointers == "HOST") for value in (alpha, beta)]
        return handle(pointers), N, N, factors[0], a, b, factors[1], c, kind, algorithm, descriptor

    arguments, sizes = common(2), [host([0], seen=None) for _ in range(3)]
    sparse.SpGEMM_workEstimation(*arguments, sizes[0], None)
    sparse.SpGEMM_workEstimation(*arguments, sizes[0], scratch(int(fetch(sizes[0])[0])))
    note("products", int(sparse.SpGEMM_getNumProducts(descriptor, ...)))
    if algorithm >= 4:
        sparse.SpGEMM_estimateMemory(*arguments, fraction, sizes[2], None, None)
        sparse.SpGEMM_estimateMemory(*arguments, fraction, sizes[2], scratch(int(fetch(sizes[2])[0])), sizes[1])
    else:
        sparse.SpGEMM_compute(*arguments, sizes[1], None)
    sparse.SpGEMM_compute(*arguments, host([1]) if short else sizes[1], scratch(int(fetch(sizes[1])[0])))
    give_room(c, "csr", kind, offsets)
    sparse.SpGEMM_copy(*common(late_alpha))
    sparse.SpGEMM_destroyDescr(descriptor)


def spgemm_again(kind="R_32F", beta=0, algorithm=0):
    a, b = sparse_matrix(pattern(6, 8, kind), kind), sparse_matrix(pattern(8, 4, kind, 1), kind)
    (c, offsets), descriptor = empty_matrix("csr", kind, 6, 4), sparse.SpGEMM_createDescr(...)

    def twice(step, count):
        sizes = [host([0], seen=None) for _ in range(count)]
        for buffers in (lambda size: None, lambda size: scratch(int(fetch(size)[0]))):
            pairs = [each for size in sizes for each in (size, buffers(size))]
            sparse["SpGEMMreuse_" + step](handle(), N, N, a, b, c, algorithm, descriptor, *pairs)

    twice("workEstimation", 1)
    twice("nnz", 3)
    give_room(c, "csr", kind, offsets)
    twice("copy", 1)
    sparse.SpMatSetValues(a, Array(compressed(pattern(6, 8, kind))[0] * 2, kind))
    sparse.SpGEMMreuse_compute(
        handle(), N, N, scalar(2 - 1j, kind), a, b, scalar(beta, kind), c, kind, algorithm, descriptor
    )


ask(
    "SpGEMM.ways",
    spgemm,
    each(kind=KINDS, algorithm=range(6), beta=[1], pointers=["DEVICE"], late_alpha=[5], short=[1]),
    grid(algorithm=[4, 5], fraction=[0, 1, 2]),
)
sweep(sparse.SpGEMM_workEstimation, spgemm, "options handles capture", turn=1)
sweep(sparse.SpGEMM_compute, spgemm, "options handles arrays capture", turn=1)
sweep(sparse.SpGEMM_copy, spgemm, "options handles capture")
ask("SpGEMMreuse.ways", spgemm_again, each(kind=KINDS[:3], beta=[3], algorithm=[1, 2]))
sweep(sparse.SpGEMMreuse_compute, spgemm_again, GENERIC)


def vectors(name, kind="R_32F", base=0, pointers="HOST", op=N, count=3):
    x = sparse.CreateSpVec(
        ...,
        6,
        count,
        Array(np.array([4, 0, 3]) + base, "R_32I"),
        Array(typed_numbers(3, kind), kind),
        "32I",
        base,
        kind,
    )
    y, compute = dense_vector(6, kind, 1), "R_32F" if "16" in kind else kind
    first, second = scalar(2 - 1j, compute, pointers), scalar(-3 + 1j, compute, pointers)
    if name == "SpVV":
        return with_buffer(name, handle(pointers), op, x, y, blank(1, compute, on_host=pointers == "HOST"), compute)
    sparse[name](
        handle(pointers),
        *{"Gather": [y, x], "Scatter": [x, y], "Axpby": [first, x, second, y], "Rot": [first, second, x, y]}[name],
    )


for name in ("Gather", "Scatter", "Axpby", "Rot", "SpVV"):
    ask(f"{name}.ways", vectors, each(kind=KINDS, base=[1], pointers=["DEVICE"], count=[0]), name=name)
    sweep(sparse[name], vectors, GENERIC, name=name)


def matrix_kind(base=0, kind="GENERAL", fill=0, unit=0):
    made = sparse.CreateMatDescr(...)
    for name, value in {"IndexBase": base, "Type": kind, "FillMode": fill, "DiagType": unit}.items():
        sparse["SetMat" + name](made, value)
    return made


def buffer_for(function, *arguments):
    return scratch(function(*arguments, ...))


def count_at(pointers):
    return blank(1, "R_32I", on_host=pointers == "HOST")


def transpose(letter="S", action="NUMERIC", base=0, rows=6):
    kind = LETTERS[letter]
    values, offsets, columns = compressed(pattern(rows, 8, kind), base)
    arguments = (
        handle(),
        rows,
        8,
        len(values),
        Array(values, kind),
        offsets,
        columns,
        blank(len(values), kind),
        blank(9),
        blank(len(values)),
        kind,
        action,
        base,
        "ALG1",
    )
    sparse.Csr2cscEx2(*arguments, buffer_for(sparse.Csr2cscEx2_bufferSize, *arguments))


def sort(name, base=0, permutes=True):
    rows, columns, offsets = (
        np.array([2, 0, 2, 1, 0]) + base,
        np.array([3, 1, 0, 1, 0]) + base,
        np.array([0, 3, 3, 5, 5]) + base,
    )
    permutation = blank(5) if permutes else None
    if permutes:
        sparse.CreateIdentityPermutation(handle(), 5, permutation)
    if name.startswith("coo"):
        buffer = buffer_for(sparse.Xcoosort_bufferSizeExt, handle(), 4, 4, 5, rows, columns)
        return sparse["X" + name](handle(), 4, 4, 5, rows, columns, permutation, buffer)
    buffer = buffer_for(sparse[f"X{name}_bufferSizeExt"], handle(), 4, 4, 5, offsets, columns)
    sparse["X" + name](handle(), 4, 4, 5, matrix_kind(base), offsets, columns, permutation, buffer)


def expand():
    rows = blank(5)
    sparse.Xcsr2coo(handle(), np.array([0, 3, 3, 5, 5]), 5, 4, rows, 0)
    sparse.Xcoo2csr(handle(), rows, 5, 4, blank(5), 0)


# A size of 0 beside others that are not would contradict the arrays.
def sweep_older(name, program, /, changes="options handles scalars arrays capture", **fixed):
    sweep(sparse[name], program, changes, **fixed)


ask("Csr2cscEx2.ways", transpose, each(letter="DCZ", action=["SYMBOLIC"], base=[1], rows=[0]))
sweep_older("Csr2cscEx2", transpose)
for name in ("coosortByRow", "coosortByColumn", "csrsort", "cscsort"):
    ask(f"{name}.ways", sort, each(base=[1], permutes=[0]), name=name)
    sweep_older("X" + name, sort, name=name)
sweep_older("CreateIdentityPermutation", sort, "sizes handles capture", name="csrsort")
sweep_older("Xcsr2coo", expand)
sweep_older("Xcoo2csr", expand)


def add(letter="S", bases="000", pointers="HOST", type_a="GENERAL", empty=False):
    kind = LETTERS[letter]
    kinds = [matrix_kind(int(bases[0]), type_a), matrix_kind(int(bases[1])), matrix_kind(int(bases[2]))]
    a, b = (compressed(pattern(6, 8, kind, seed) * (not empty), int(bases[seed])) for seed in range(2))
    terms = [
        (scalar(factor, kind, pointers), kinds[index], len(parts[0]), *parts)
        for index, (factor, parts) in enumerate([(2 - 1j, a), (-2 + 1j, b)])
    ]
    offsets, count, start = blank(7), count_at(pointers), (handle(pointers), 6, 8)
    buffer = buffer_for(
        sparse[letter + "csrgeam2_bufferSizeExt"], *start, *terms[0], *terms[1], kinds[2], None, offsets, None
    )
    sparse.Xcsrgeam2Nnz(
        *start, kinds[0], len(a[0]), *a[1:], kinds[1], len(b[0]), *b[1:], kinds[2], offsets, count, buffer
    )
    sparse[letter + "csrgeam2"](
        *start, *terms[0], *terms[1], kinds[2], blank(fetch(count)[0]), offsets, blank(fetch(count)[0]), buffer
    )


ask(
    "csrgeam2.ways",
    add,
    each(letter="DCZ", bases=["111", "101", "010"], pointers=["DEVICE"], type_a=["SYMMETRIC"], empty=[1]),
)
sweep_older("Scsrgeam2_bufferSizeExt", add, "handles")
sweep_older("Xcsrgeam2Nnz", add)
sweep_older("Scsrgeam2", add)


def zero_pivot(name, info, pointers="HOST"):
    note("pivot", sparse[f"X{name}_zeroPivot"].outcome(handle(pointers), info, count_at(pointers)))
    handle()


def factor(
    name,
    letter="S",
    base=0,
    flaw=None,
    boost=None,
    analyse=True,
    pointers="HOST",
    direction="ROW",
    policy=0,
    type_a="GENERAL",
):
    kind = LETTERS[letter]
    matrix = pattern(6, 6, kind)
    matrix = np.tril(matrix) + np.tril(matrix, -1).conj().T if "ic" in name else matrix
    matrix[2, 2] = {"missing": 0, "negative": -5}.get(flaw, matrix[2, 2])
    parts = block_compressed(matrix, 2, direction == "ROW", base) if name[0] == "b" else compressed(matrix, base)
    parts[0][0] *= flaw != "zero"
    parts = Array(parts[0], seen=None if flaw and not boost else lambda values: values), *parts[1:]
    info = sparse[f"Create{name.title()}Info"](...)
    sizes = (direction, 3) if name[0] == "b" else (6,)
    arguments = (
        handle(),
        *sizes,
        len(parts[2]),
        matrix_kind(base, type_a),
        *parts,
        *([2] if name[0] == "b" else []),
        info,
    )
    buffer = buffer_for(sparse[f"{letter}{name}_bufferSize"], *arguments)
    if boost:
        sparse[f"{letter}{name}_numericBoost"](handle(), info, 1, host([boost]), host([4]))
    if analyse:
        sparse[f"{letter}{name}_analysis"](*arguments, policy, buffer)
        zero_pivot(name, info, pointers)
    sparse[letter + name](*arguments, policy, buffer)
    zero_pivot(name, info, pointers)
    sparse[f"Destroy{name.title()}Info"](info)


for name in ("csrilu02", "csric02", "bsrilu02", "bsric02"):
    flaws = grid(flaw=["zero", "missing", "negative"], base=[0, 1])
    boosts = [{"flaw": "zero", "boost": 0.1}, {"boost": 11.9}] if "lu" in name else []
    ask(
        f"{name}.ways",
        factor,
        each(
            letter="DCZ",
            base=[1],
            pointers=["DEVICE"],
            direction=["COLUMN"],
            policy=[1],
            type_a=["SYMMETRIC", "TRIANGULAR"],
        ),
        flaws,
        boosts,
        name=name,
    )
    for step in ("_bufferSize", "_analysis", ""):
        sweep_older(f"S{name}{step}", factor, "options handles" + " capture" * (not step), name=name)
    sweep_older(f"X{name}_zeroPivot", factor, "handles", name=name)


def banded(name, letter="S", size=5, algorithm=0, weak=False):
    diagonals = [numbers((size, 2), seed) for seed in range(1, 6)]
    diagonals[2] += 9
    for offset, diagonal in zip(range(-2, 3), diagonals, strict=True):
        diagonal[: max(-offset, 0)] = diagonal[max(size - max(offset, 0), 0) :] = 0
    diagonals[2][0] *= not weak
    is_interleaved = "Interleaved" in name
    arrays = [
        Array(each.T if is_interleaved else each, seen=None if is_interleaved else abs)
        for each in diagonals[0 if "gp" in name else 1 :][: 5 if "gp" in name else 3]
    ]
    x = numbers((size, 2))
    if is_interleaved:
        arguments = handle(), algorithm, size, *arrays, x.T, 2
    else:
        arguments = (
            (handle(), size, *arrays, x, 2, size)
            if "Strided" in name
            else (handle(), size, 2, *arrays, padded(x, size + 1), size + 1)
        )
    sparse[letter + name](*arguments, buffer_for(sparse[f"{letter}{name}_bufferSizeExt"], *arguments))


for name in ("gtsv2", "gtsv2_nopivot", "gtsv2StridedBatch", "gtsvInterleavedBatch", "gpsvInterleavedBatch"):
    ask(
        f"{name}.ways",
        banded,
        each(letter="DCZ", size=[1, 2, 3, 40], weak=[1]),
        grid(algorithm=[1, 2, 3], weak=[0, 1]) if "Inter" in name else [],
        name=name,
    )
    sweep_older("S" + name, banded, "sizes handles capture", name=name)


def blocked(
    name, letter="S", direction="ROW", op=N, op_b=N, base=0, fill=0, unit=0, size=2, flaw=False, type_a="GENERAL"
):
    kind = LETTERS[letter]
    matrix = pattern(6, 6, kind)
    matrix[3, 3] *= not flaw
    values, offsets, columns = block_compressed(matrix, size, direction == "ROW", base)
    start, count = (handle(), direction, op), 6 // size
    a, alpha = (matrix_kind(base, type_a, fill, unit), values, offsets, columns, size), scalar(2 - 1j, kind)
    x, y = (
        numbers(48 if name[4] != "v" else 6, 1),
        Array(numbers(48 if name[4] != "v" else 6, 2), seen=None if flaw else lambda values: values),
    )
    if name == "bsrmv":
        return sparse[letter + name](*start, count, count, len(columns), alpha, *a, x, scalar(-3 + 1j, kind), y)
    if name == "bsrmm":
        return sparse[letter + name](
            *start, op_b, count, 3, count, len(columns), alpha, *a, x, 8, scalar(-3 + 1j, kind), y, 8
        )
    info = sparse[f"Create{name.title()}Info"](...)
    start += (count, len(columns)) if name == "bsrsv2" else (op_b, count, 3, len(columns))
    buffer = buffer_for(sparse[f"{letter}{name}_bufferSize"], *start, *a, info)
    sparse[f"{letter}{name}_analysis"](*start, *a, info, 0, buffer)
    zero_pivot(name, info)
    sparse[f"{letter}{name}_solve"](*start, alpha, *a, info, *([x, y] if name == "bsrsv2" else [x, 8, y, 8]), 0, buffer)
    zero_pivot(name, info)


for name in ("bsrmv", "bsrmm", "bsrsv2", "bsrsm2"):
    ask(
        f"{name}.ways",
        blocked,
        each(
            letter="DCZ",
            direction=["COLUMN"],
            op=[T],
            op_b=[T],
            base=[1],
            fill=[1],
            unit=[1],
            size=[1, 3],
            flaw=[1],
            type_a=["SYMMETRIC"],
        ),
        [{"letter": "C", "op": H}, {"letter": "C", "op_b": H}, {"flaw": 1, "base": 1}],
        name=name,
    )
    sweep_older("S" + name + ("_solve" if "2" in name else ""), blocked, "options handles scalars capture", name=name)


def to_blocks(letter="S", direction="ROW", bases="00", pointers="HOST", block="33", general=False):
    (height, width), kinds = map(int, block), [matrix_kind(int(base)) for base in bases]
    parts, block_rows = compressed(pattern(7, 8, LETTERS[letter]) * np.tri(7, 8), int(bases[0])), -(-7 // height)
    offsets, count, start = blank(block_rows + 1), count_at(pointers), (handle(pointers), direction, 7, 8, kinds[0])
    if general:
        buffer = buffer_for(sparse[letter + "csr2gebsr_bufferSize"], *start, *parts, height, width)
        sparse.Xcsr2gebsrNnz(*start, *parts[1:], kinds[1], offsets, height, width, count, buffer)
    else:
        sparse.Xcsr2bsrNnz(*start, *parts[1:], height, kinds[1], offsets, count)
    size = fetch(count)[0] * height * width
    blocks = blank(size), offsets, blank(fetch(count)[0])
    back = start[0], direction, block_rows, -(-8 // width), kinds[1], *blocks, height
    plain = kinds[0], blank(size), blank(block_rows * height + 1), blank(size)
    if general:
        sparse[letter + "csr2gebsr"](*start, *parts, kinds[1], *blocks, height, width, buffer)
        sparse[letter + "gebsr2csr"](*back, width, *plain)
    else:
        sparse[letter + "csr2bsr"](*start, *parts, height, kinds[1], *blocks)
        sparse[letter + "bsr2csr"](*back, *plain)


ask(
    "csr2bsr.ways",
    to_blocks,
    each(letter="Z", direction=["COLUMN"], bases=["11", "01"], pointers=["DEVICE"], block=["11"]),
    grid(general=[1], block=["23"], direction=["ROW", "COLUMN"]),
)
for name in ("Xcsr2bsrNnz", "Scsr2bsr", "Sbsr2csr"):
    sweep_older(name, to_blocks, "options handles capture")


def compress(letter="S", tolerance=1.5, base=0, pointers="HOST"):
    values, offsets, columns = compressed(abs(pattern(6, 8, LETTERS[letter])), base)  # a card drops negative entries
    kind, lengths, count = matrix_kind(base), blank(6), count_at(pointers)
    sparse[letter + "nnz_compress"](handle(pointers), 6, kind, values, offsets, lengths, count, tolerance)
    size = fetch(count)[0]
    sparse[letter + "csr2csr_compress"](
        handle(),
        6,
        8,
        kind,
        values,
        columns,
        offsets,
        len(values),
        lengths,
        blank(size),
        blank(size),
        blank(7),
        tolerance,
    )


def count_dense(letter="S", direction="ROW", pointers="HOST"):
    matrix = padded(pattern(6, 8, LETTERS[letter]), 7)
    sparse[letter + "nnz"](
        handle(pointers),
        direction,
        6,
        8,
        matrix_kind(),
        matrix,
        7,
        blank(6 if direction == "ROW" else 8),
        count_at(pointers),
    )


ask(
    "compress.ways",
    compress,
    each(letter="DCZ", tolerance=[0, -1], base=[1], pointers=["DEVICE"]),
)
ask("nnz.ways", count_dense, each(letter="Z", direction=["COLUMN"], pointers=["DEVICE"]))
sweep_older("Snnz_compress", compress)
sweep_older("Scsr2csr_compress", compress, "handles capture")
sweep_older("Snnz", count_dense, "sizes options handles arrays capture")
for name in ("Create", "Destroy"):
    sweep_older(name, lambda: sparse.Destroy(sparse.Create(...)), "capture")

main(
    {
        "(DenseToSparse_analysis|SpGEMM_workEstimation|SpGEMM_compute) captured": "a card's count is garbage",
        "SpMV.ell algorithm=7|SpSM.sell|gtsv2StridedBatch.ways size=[12]$|gtsvInterleavedBatch.ways algorithm=3"
        "|Sbsric02_bufferSize dirA|csrgeam2.ways type_a": "refused here too, by another status or call",
        "gpsvInterleavedBatch(.ways)? (algo|batchCount)|(transB|transXY)=77|SDDMM.csr .*op=2": "undefined",
        "steps missing=1$|(nopivot|StridedBatch).ways weak": "a division by zero",
        r"sort\w*.ways permutes=0": "a card sorts the indices before it fails",
        "csrgeam2.ways bases=(101|010)": "a card counts wrongly where the bases differ",
    }
)
