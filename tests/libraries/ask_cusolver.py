"""cuSOLVER: each routine in each type, with its options, with bad arguments, and in a graph."""

import re

import numpy as np
from arrays import LETTERS, Array, blank, host, numbers, padded, typed_numbers
from calls import Library, Run, fetch, handle_of, note, scratch
from questions import ask, each, grid, main, sweep

solver = Library("cusolverDn", "libcusolver.so.12", "cusolverDn.h")
LEADING = 7


def matrix(kind, rows, columns, seed=0, flaw=None, is_hermitian=False):
    """A Hermitian one is positive, and the triangle that is not to be read says something else."""
    values = typed_numbers((rows, columns), kind, seed)
    if is_hermitian:
        values = values @ values.conj().T + np.diag(np.arange(rows) + 1)
    if flaw == "singular":
        values[:, 1:2] = values[1:2, :] = 0
    if flaw == "negative":
        values[2, 2] = -50
    if flaw == "nan":
        values[2, 2] = np.nan
    return values


class Pool(dict):
    """Arguments by their names in lower case. It starts from the defaults that suit a routine."""

    def __init__(self, stem, kind, changes):
        self.kind, self.real = kind, "R" + kind[1:]
        is_square = not re.match("getrf|geqrf|..gqr|gebrd|..gbr|gesvd|gels|..mqr|..mtr", stem)
        super().__init__(
            handle=handle_of(solver), m=4 if is_square else 5, n=4, k=3, nrhs=2, batchsize=2 if "Batched" in stem else 1
        )
        self.update(uplo="LOWER", side="LEFT", trans="N", diag="NON_UNIT", jobz="VECTOR", itype="1", econ=0)
        self.update(range="ALL", vl=10.0, vu=45.0, il=2, iu=3, jobu="A", jobvt="A", jobv="S", rank=2, p=1, niters=8)
        self.update(jobvl="NOVECTOR", jobvr="VECTOR", direct="FORWARD", storev="COLUMNWISE", k1=1, k2=3, incx=1)
        self.update(flaw=None, tolerance=None, sweeps=None, sort=None, params=None, short=0, pivots=True, rwork=None)
        if stem == "gesvdr":
            self.update(jobu="S", k=2, p=2)
        self.update({name.lower(): value for name, value in changes.items()})
        self["info"] = blank(1 if stem == "potrsBatched" else self["batchsize"], "R_32I")

    def __missing__(self, name):
        if name in ("datatypew", "datatypes", "datatypesrand"):
            return self.real
        if name.startswith("datatype") or name == "computetype":
            return self.kind
        if name.startswith("ld"):
            return LEADING
        if name in ("devinfo", "d_info", "infoarray"):
            return self["info"]
        return self[
            {"aarray": "a", "devipiv": "ipiv", "dipiv": "ipiv", "h_meig": "meig", "meig64": "meig"}.get(name)
            or name.split("d_")[1]
        ]

    def matrices(self, rows, columns, seed=0, seen=lambda values: values, is_hermitian=False, is_table=False):
        items = [
            matrix(self.kind, rows, columns, seed + index, self["flaw"] if index + seed == 0 else None, is_hermitian)
            for index in range(self["batchsize"])
        ]
        if is_hermitian:
            items = [np.where(np.tri(rows) if self["uplo"] == "LOWER" else np.tri(rows).T, each, 9) for each in items]
        items, seen = [padded(each, max(rows, LEADING)) for each in items], None if self["flaw"] else seen
        return (
            [Array(each, self.kind, seen=seen) for each in items]
            if is_table
            else Array(np.dstack(items), self.kind, seen=seen)
        )

    def output(self, count, kind=None, seen=lambda values: values):
        return blank(count * self["batchsize"], kind or self.kind, seen=None if self["flaw"] else seen)

    def call(self, name):
        """With the workspace that it asks for."""
        function = solver[name]
        if name + "_bufferSize" in solver:
            query = solver[name + "_bufferSize"]
            sizes = query(
                *(
                    ...
                    if re.match("lwork|workspaceIn", each.name, re.I)
                    else None
                    if each.name == "dWorkspace"
                    else self[each.name.lower()]
                    for each in query.parameters
                )
            )
            size, host_size = sizes if isinstance(sizes, list) else (sizes, 0)
            work = scratch(
                size
                * (
                    1
                    if isinstance(sizes, list) or name.endswith(("gesv", "gels"))
                    else {"R_32F": 4, "C_64F": 16}.get(self.kind, 8)
                )
            )
            self.update(dict.fromkeys(["work", "workspace", "d_work", "bufferondevice", "dworkspace"], work))
            self.update(
                dict.fromkeys(["lwork", "workspaceinbytesondevice", "lwork_bytes"], int(size) // (1 + self["short"]))
            )
            self.update(
                bufferonhost=host(np.zeros(host_size + 8), "R_8U", seen=None), workspaceinbytesonhost=int(host_size)
            )
        function(*(self[each.name.lower()] for each in function.parameters))


def top(rows, seen=lambda values: values):
    """Some of a card's routines write below their matrices' rows."""
    return lambda values: seen(values.reshape(-1, LEADING)[:, :rows])


def name_of(letter, stem, kind):
    if kind[0] == "C" and letter != "X":
        stem = re.sub("^or", "un", re.sub("^sy(?=ev|gv|trd)", "he", stem))
    return letter + stem


def routine(stem, letter, kind, **changes):
    pool = Pool(stem, kind, changes)
    m, n, real = pool["m"], pool["n"], pool.real

    def run(name, prefix=letter):
        pool.call(name_of(prefix, name, kind))

    if letter == "X":
        pool["params"] = solver.CreateParams(...) if changes.get("params", 1) else None
    elif re.match("sy..j|gesvdj", stem):
        family = "gesvdj" if stem[0] == "g" else "syevj"
        pool["params"] = solver[f"Create{family.title()}Info"](...)
        for setting, name in {"Tolerance": "tolerance", "MaxSweeps": "sweeps", "SortEig": "sort"}.items():
            if pool[name] is not None:
                solver[f"X{family}Set{setting}"](pool["params"], pool[name])
    typed = next(each for each, value in LETTERS.items() if value == kind)
    if re.match("potr|lauum|trtri", stem):
        pool["a"] = pool.matrices(n, n, is_hermitian=True, is_table="Batched" in stem)
        pool["b"] = pool.matrices(n, 2, 5, is_table="Batched" in stem)
        if stem == "potrsBatched":
            pool["nrhs"] = changes.get("nrhs", 1)
    elif re.match("getr|laswp", stem):
        pool.update(a=pool.matrices(m, n), b=pool.matrices(n, 2, 5))
        pool["ipiv"] = None if not pool["pivots"] else blank(min(m, n)) if stem == "getrf" else Array([3, 4, 3, 4])
    elif re.match("sytr[fs]", stem):
        pool.update(a=pool.matrices(n, n), b=pool.matrices(n, 2, 5), ipiv=blank(n) if pool["pivots"] else None)
        if stem != "sytrf":
            run("sytrf", typed)
            pool["ipiv"] = Array(fetch(pool["ipiv"])) if pool["pivots"] else None
    elif re.match("geqrf|..[gm]qr|larft", stem):
        rows = n if pool["side"] == "RIGHT" else m
        pool.update(a=pool.matrices(rows, n), tau=Array(numbers(min(m, n), 3) / 8, kind), c=pool.matrices(m, n, 5))
        pool.update(v=pool["a"], t=pool.output(LEADING * 3))
    elif re.match("gebrd|..gbr|sytrd|..[gm]tr", stem):
        pool.update(
            a=pool.matrices(
                m,
                max(m, n) if "tr" in stem else n,
                is_hermitian=stem == "sytrd",
                **({"seen": top(n)} if stem == "orgtr" else {}),
            ),
            c=pool.matrices(m, n, 5),
            d=pool.output(n, real),
            e=pool.output(n - 1, real),
        )
        pool.update(tau=Array(numbers(5, 3) / 8, kind), tauq=pool.output(n), taup=pool.output(n))
    elif re.match("sy", stem):
        is_partial = pool["jobz"] != "VECTOR" or pool["range"] != "ALL"
        seen = None if pool["jobz"] != "VECTOR" else (lambda values: abs(values[:LEADING])) if is_partial else abs
        pool.update(a=pool.matrices(n, n, is_hermitian=True, seen=seen), b=pool.matrices(n, n, 5, is_hermitian=True))
        pool.update(
            w=pool.output(n, real, (lambda values: values[:1]) if pool["range"] != "ALL" else lambda values: values),
            meig=host([7]),
        )
        if "gv" in stem:
            pool.update(vl=changes.get("vl", 0.4), vu=changes.get("vu", 3.0))
        if letter == "X":
            pool.update(vl=host([pool["vl"]], real), vu=host([pool["vu"]], real))
    elif stem == "geev":
        pool.update(
            a=pool.matrices(n, n, seen=None),
            vl=pool.output(LEADING * n, seen=None),
            vr=pool.output(LEADING * n, seen=None),
        )
        pool["datatypew"] = changes.get("w", kind)
        pool["w"] = pool.output(
            2 * n if pool["datatypew"][0] == "R" else n, pool["datatypew"], lambda values: np.sort(abs(values))
        )
    else:
        least = pool["rank"] if "gesvda" in stem else pool["k"] if stem == "gesvdr" else min(m, n)
        overwrites = "O" in (pool["jobu"], pool["jobvt"])
        pool.update(
            a=pool.matrices(m, n, seen=top(m if pool["jobu"] == "O" else n, abs) if overwrites else None),
            s=pool.output(min(m, n), real, lambda values: values[:least]),
        )
        for name, columns in {"u": m, "v": n, "vt": n}.items():
            pool[name] = pool.output(
                LEADING * columns,
                seen=None
                if pool["jobz"] != "VECTOR"
                else top(columns, lambda values: abs(values[:least]))
                if stem == "gesvdp"
                else lambda values: abs(values[: LEADING * least]),
            )
        pool.update(
            srand=pool["s"],
            urand=pool["u"],
            vrand=pool["v"],
            h_err_sigma=host([7], seen=None),
            h_r_nrmf=host([7, 7], seen=None),
        )
        pool.update(stridea=LEADING * n, strides=min(m, n), strideu=LEADING * m, stridev=LEADING * n)
    run(stem)
    if stem == "geev" and Run.current.change.get("n", n) == n and pool["jobvr"] == "VECTOR":
        note_eigenvectors(pool, n)
    if (
        re.fullmatch("sy..j|gesvdj", stem)
        and n > 1
        and not Run.current.change
        and not pool["flaw"]
        and pool["sweeps"] is None
    ):
        note("sweeps", 0 < solver[f"X{family}GetSweeps"](pool["handle"], pool["params"], ...) < 20)
        note("residual", solver[f"X{family}GetResidual"](pool["handle"], pool["params"], ...) < 1e-3)


def note_eigenvectors(pool, n):
    values, vectors = fetch(pool["w"]), fetch(pool["vr"]).reshape(n, LEADING).T[:n].astype(complex)
    values = values[:n] + 1j * values[n:] if pool["datatypew"][0] == "R" else values
    for index in np.flatnonzero(values.imag[:-1] > 0) if pool.kind[0] == "R" else []:
        vectors[:, index] += 1j * vectors[:, index + 1]
        vectors[:, index + 1] = vectors[:, index].conj()
    note("solves", np.allclose(matrix(pool.kind, n, n) @ vectors, vectors * values, atol=1e-3))
    note("norms", np.linalg.norm(vectors, axis=0), "R_32F")


UPPER, FLAWS = {"uplo": ["UPPER"]}, {"flaw": ["singular", "nan"]}
EIGEN = {**UPPER, "jobz": ["NOVECTOR"], "flaw": ["nan"], "n": [1]}
RANGES = [
    *each(range="VI"),
    *grid(range="I", il=[0, 1, 4, 5], iu=[0, 1, 4, 5]),
    *grid(range="V", vl=[45.0, 50.0, 1e6], vu=[45.0, 2e6]),
]
SHAPES = [{"m": 4}, {"m": 3}, {"m": 1, "n": 1}]
SVD = [*SHAPES, *each(jobz=["NOVECTOR"], flaw=["nan"])]
ROUTINES = {
    "potrf": each(**UPPER, flaw=["singular", "negative", "nan"]),
    "potrs": each(**UPPER, flaw=["singular"]),
    "potri": each(**UPPER, flaw=["singular"]),
    "potrfBatched": each(**UPPER, flaw=["negative", "nan"]),
    "potrsBatched": each(**UPPER, nrhs=[2]),
    "lauum": each(**UPPER),
    "trtri": each(**UPPER, diag=["UNIT"], flaw=["singular"]),
    "getrf": [*SHAPES, *each(**FLAWS, pivots=[0])],
    "getrs": each(trans="TC", pivots=[0], flaw=["singular"]),
    "laswp": each(incx=[-1], k1=[2, 4]),
    "sytrf": each(**UPPER, flaw=["singular"]),
    "sytrs": each(**UPPER),
    "geqrf": [*SHAPES, *each(**FLAWS)],
    "orgqr": [{"m": 3}, *each(k=[4, 5], n=[5])],
    "ormqr": [*grid(side=["LEFT", "RIGHT"], trans="NTC"), {"k": 6}],
    "larft": each(direct=["BACKWARD"], storev=["ROWWISE"], k=[5]),
    "gebrd": SHAPES[:2],
    "orgbr": [{"side": "RIGHT", "m": 4}, {"side": "RIGHT"}, {"m": 3}, {"m": 4, "k": 5}],
    "sytrd": each(**UPPER),
    "orgtr": [{"m": 4}, {"m": 4, "uplo": "UPPER"}],
    "ormtr": [*each(trans="TC", side=["RIGHT"], **UPPER)],
    "syevd": each(**EIGEN),
    "syevdx": [*each(**EIGEN), *RANGES],
    "syevj": each(**EIGEN, tolerance=[1e-6], sort=[0]),
    "syevjBatched": each(**EIGEN),
    "syevBatched": each(**EIGEN),
    "sygvd": each(**UPPER, jobz=["NOVECTOR"], itype="23"),
    "sygvdx": each(**UPPER, range="VI", itype="23"),
    "sygvj": each(**UPPER, itype="23"),
    "geev": each(jobvl=["VECTOR"], jobvr=["NOVECTOR"], w=["R_32F", "C_32F", "C_64F"], n=[1]),
    "gesvd": [*SHAPES, {"flaw": "nan"}, *grid(jobu="ASON", jobvt="ASON"), {"jobu": "a"}],
    "gesvdj": [*SVD, {"econ": 1}, {"econ": 1, "m": 3}],
    "gesvdjBatched": [*SVD, {"m": 33, "lda": 33, "ldu": 33, "jobz": "NOVECTOR"}],
    "gesvdaStridedBatched": [*SVD[:2], {"jobz": "NOVECTOR"}, *each(rank=[4, 5])],
    "gesvdp": [*SVD[:4], {"econ": 1}],
    "gesvdr": each(jobu="NA", jobv="N", k=[4], p=[3], m=[4]),
}
for stem, cases in ROUTINES.items():
    forms = [(letter, kind) for letter, kind in LETTERS.items() if name_of(letter, stem, kind) in solver]
    for letter, kind in forms + [("X", kind) for kind in LETTERS.values() if "X" + stem in solver]:
        function, label = solver[name_of(letter, stem, kind)], "." + kind if letter == "X" else ""
        fixed = {"stem": stem, "letter": letter, "kind": kind}
        sweep(function, routine, "sizes options handles capture" if kind == "R_32F" else "", label=label, **fixed)
        if kind in ("R_32F", "C_64F"):
            extra = each(short=[1], params=[0] if letter == "X" else []) if kind == "R_32F" else []
            ask(function.name + label + ".options", routine, cases, extra, **fixed)


def indefinite_pair(stem):
    pool = Pool(stem, "R_32F", {"flaw": "negative", "params": solver.CreateSyevjInfo(...)})
    pool.update(
        a=pool.matrices(4, 4, 5, is_hermitian=True),
        b=pool.matrices(4, 4, is_hermitian=True),
        w=pool.output(4),
        meig=host([7], seen=None),
    )
    pool.call("S" + stem)


ask("sygv.indefinite", indefinite_pair, each(stem=["sygvd", "sygvdx", "sygvj"]))


def refined(name, flaw=None, **changes):
    """The solvers that refine a solution in lower precision."""
    kind = LETTERS.get(name[0], "R_64F")
    pool = Pool(name[-4:], kind, {"flaw": flaw, **changes})
    m, n = pool["m"], pool["n"]
    pool.update(
        da=pool.matrices(m, n, seen=None),
        db=pool.matrices(m, 2, 5),
        dx=pool.output(LEADING * 2),
        ipiv=blank(n, seen=None),
    )
    pool["iter"] = pool["niters"] = host([7], seen=None)
    if name.startswith("IRS"):
        settings, results = solver.IRSParamsCreate(...), solver.IRSInfosCreate(...)
        solver.IRSParamsSetSolverPrecisions(settings, "R_64F", changes.get("lowest", "R_32F"))
        solver.IRSParamsSetRefinementSolver(settings, changes.get("refinement", "CLASSICAL"))
        note("most", solver.IRSParamsGetMaxIters(settings, ...))
        pool.update({"params": settings, f"{name[-4:]}_irs_params": settings, f"{name[-4:]}_irs_infos": results})
    pool.call(name)


for stem in ("gesv", "gels"):
    for letters in ("SS", "SH", "DD", "DS", "DB", "DX", "CC", "CK", "ZZ", "ZC", "IRSX"):
        sweep(
            solver[letters + stem],
            refined,
            "sizes handles capture" if letters in ("DD", "IRSX") else "",
            name=letters + stem,
        )
    ask(f"{stem}.options", refined, each(flaw=["singular"], m=[3] if stem == "gels" else []), name="DD" + stem)
ask("IRSXgesv.options", refined, each(lowest=["R_16F", "C_32F"], refinement=["NOT_SET", "GMRES"]), name="IRSXgesv")


def setting(name, value):
    fresh = solver.Create(...)
    note("was", solver["Get" + name](fresh, ...))
    note("set", solver["Set" + name].status(fresh, value))
    note("is", solver["Get" + name](fresh, ...))
    solver.Destroy(fresh)


for name in ("DeterministicMode", "MathMode", "EmulationStrategy"):
    ask(f"cusolverDnSet{name}", setting, each(value=range(4)), name=name)
for name in ("Create", "Destroy"):
    sweep(solver[name], lambda: solver.Destroy(solver.Create(...)), "handles capture")
ask(
    "SetAdvOptions",
    lambda function, algorithm: solver.SetAdvOptions(solver.CreateParams(...), function, algorithm),
    grid(function=range(4), algorithm=range(4)),
)

of_sparse = Library("cusolverSp", "libcusolver.so.12", "cusolverSp.h")
descriptors = Library("cusparse", "libcusparse.so.12", "cusparse.h")


def sparse_system(name, letter="S", base=0, reorder=0, flaw=None):
    kind, made = LETTERS[letter], descriptors.CreateMatDescr(...)
    descriptors.SetMatIndexBase(made, base)
    values = matrix(kind, 4, 4, flaw=flaw, is_hermitian="chol" in name)
    place = host if name.endswith("Host") else Array
    parts = place(values.T), place(np.arange(0, 17, 4) + base), place(np.tile(np.arange(4), 4) + base)
    x = place(np.full(4, 7), seen=None if flaw else lambda values: values)
    if name != "csrqrsvBatched":
        return of_sparse[letter + name](
            handle_of(of_sparse), 4, 16, made, *parts, place(numbers(4, 1)), 1e-5, reorder, x, host([7])
        )
    start, info = (handle_of(of_sparse), 4, 4, 16, made), of_sparse.CreateCsrqrInfo(...)
    of_sparse.XcsrqrAnalysisBatched(*start, *parts[1:], info)
    size = of_sparse[letter + "csrqrBufferInfoBatched"](*start, *parts, 1, info, ..., ...)[1]
    of_sparse[letter + name](*start, *parts, numbers(4, 1), x, 1, info, scratch(size))


for name in ("csrlsvqr", "csrlsvchol", "csrlsvqrHost", "csrlsvcholHost", "csrlsvluHost", "csrqrsvBatched"):
    ask(f"{name}.options", sparse_system, each(letter="SDCZ", base=[1], reorder=[1, 4], flaw=["singular"]), name=name)
    sweep(of_sparse["S" + name], sparse_system, "handles", name=name)


def pattern(rows, base):
    made = descriptors.CreateMatDescr(...)
    descriptors.SetMatIndexBase(made, base)
    offsets, columns = np.cumsum([0, *map(len, rows)]) + base, np.concatenate(rows) + base
    return (len(rows), len(columns), made), host(offsets), host(columns)


def permute(base=0, is_symmetric=False):
    start, offsets, columns = pattern([[0, 3], [1, 2], [1, 2, 3], [0, 2, 3][1 - is_symmetric :]], base)
    handle = handle_of(of_sparse)
    note("symmetric", of_sparse.XcsrissymHost(handle, *start, offsets, host(offsets.values[1:]), columns, ...))
    for name in ("symrcm", "symamd", "symmdq"):
        order = host([7] * 4, seen=np.sort)
        of_sparse[f"Xcsr{name}Host"](handle, *start, offsets, columns, order)
    given = handle, 4, *start, offsets, columns, host([2, 0, 3, 1]), host([1, 3, 0, 2])
    room = host(np.zeros(of_sparse.Xcsrperm_bufferSizeHost(*given, ...)), "R_8U", seen=None)
    of_sparse.XcsrpermHost(*given, host(np.arange(start[1]) + 10), room)


def long_band(name, n=2000):
    start, *parts = pattern([np.arange(max(row - 2, 0), min(row + 3, n)) for row in range(n)], 0)
    rows = np.repeat(np.arange(n), np.diff(parts[0].values))
    given = host(np.where(parts[1].values == rows, 9, -1)), *parts, host(np.arange(n) % 5)
    of_sparse[name](handle_of(of_sparse), *start, *given, 1e-9, 0, host(np.zeros(n)), host([7]))


ask("Xcsrperm", permute, grid(base=[0, 1], is_symmetric=[0, 1]))
ask("csrlsv.bands", long_band, each(name=["DcsrlsvqrHost", "DcsrlsvcholHost", "DcsrlsvluHost"]))

main(
    {
        r"(dataType\w+|computeType)=77|(trtri|sytrs|gesvdaStridedBatched)\S* handle|Xgesvdp.R_32F [mn]=-1|sygvdx handle"
        "|Slauum n=-1|SpotrfBatched (uplo|n|lda)=|SpotrsBatched ldb": "refused here too, by another status or `info`",
        r"Xgeev\S* jobvl=VECTOR|Xgesvd\S*options m=3|Xgesvdr\S*options (jobu=A|k=4|p=3|params=0)|gels.options m=3"
        "|refinement=GMRES": "refused by the routine, where a card's query refuses",
        r"getrf\S* lda=|laswp (lda|k1|incx)=|larft.R_32F (direct|ld)|IRSXge\S+ ([mn]|nrhs|ldd.)="
        "|csrqrsvBatched descrA": "refused here, where a card goes on",
        r"(potri|gesv|gels|csrlsvchol).options flaw=singular|(potrfBatched|geqrf|getrf)\S* flaw=nan"
        "|vl=1000000.0,vu=2000000.0|stem=sygvj": "what is left after a failure, or `info`, is LAPACK's",
    }
)
