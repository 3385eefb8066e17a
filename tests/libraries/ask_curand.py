"""cuRAND: the sequence of each generator through calls of every kind, settings, and graphs."""

import sys

import numpy as np
from arrays import blank
from calls import Library, cuda, fetch, note, stream
from questions import ask, each, grid, main, sweep

rand = Library("curand", "libcurand.so.10", "curand.h")
GENERATORS = [
    "XORWOW",
    "PHILOX4_32_10",
    "MRG32K3A",
    "MTGP32",
    "QUASI_SOBOL32",
    "SCRAMBLED_SOBOL32",
    "QUASI_SOBOL64",
    "SCRAMBLED_SOBOL64",
]
DRAWS = {
    **{
        "i": ("",),
        "l": ("LongLong",),
        "u": ("Uniform",),
        "U": ("UniformDouble",),
        "n": ("Normal", 1, 2),
        "N": ("NormalDouble", 1, 2),
    },
    **{
        "g": ("LogNormal", 0, 0.5),
        "G": ("LogNormalDouble", 0, 0.5),
        "p": ("Poisson", 4.5),
        "P": ("Poisson", 100),
        "q": ("Poisson", 5000),
    },
}
SETTINGS = {
    "s": "SetPseudoRandomGeneratorSeed",
    "o": "SetGeneratorOffset",
    "d": "SetQuasiRandomGeneratorDimensions",
    "O": "SetGeneratorOrdering",
}


def step(generator, word):
    """A letter and a number: "n6" draws six normal numbers, and "s5" seeds."""
    letter, number = word[0], int(word[1:] or 0)
    if letter == "S":
        return rand.GenerateSeeds(generator)
    if letter in SETTINGS:
        return rand[SETTINGS[letter]](generator, number)
    name, *parameters = DRAWS[letter]
    output = blank(number)
    rand["Generate" + name](generator, output, number, *parameters)
    return output


def sequence(kind, steps):
    generator = rand.CreateGenerator(..., kind)
    rand.SetStream(generator, stream())
    try:
        for word in steps.split("."):
            step(generator, word)
    finally:
        cuda("DeviceSynchronize")
        rand.DestroyGenerator(generator)


def replay(kind, word, first=True):
    generator = rand.CreateGenerator(..., kind)
    rand.SetStream(generator, stream())
    name, *parameters = DRAWS[word[0]]
    output, count = step(generator, word), int(word[1:])
    if not first:
        step(generator, "o0")
    cuda("StreamBeginCapture", stream(), 2)
    note("captured", rand["Generate" + name].outcome(generator, output, count, *parameters))
    executable = cuda("GraphInstantiate", ..., cuda("StreamEndCapture", stream(), ...), 0)
    for _ in range(3):
        cuda("GraphLaunch", executable, stream())
        note("replay", np.array(fetch(output)[[0, -1]]), "R_32F")
    step(generator, word)
    cuda("DeviceSynchronize")
    rand.DestroyGenerator(generator)


for kind in GENERATORS:
    raw = "l" if kind.endswith("64") else "i"
    pairs = [f"{raw}3.{letter}{count}.{raw}4" for letter in DRAWS for count in (6, 10002)]
    pairs += [f"{letter}6.{letter}6.{raw}4" for letter in DRAWS] + [f"{letter}5.{raw}4" for letter in "nNgG"]
    settings = [
        f"{raw}3.{word}.{raw}4"
        for word in ("s0", "s5", "o0", "o5", "o4294967301", "S", "d2", "d0", "d20001", "n6.s5", "o9.U6.s5", f"{raw}0")
    ]
    orders = [f"O{order}.{raw}4.{raw}70000" for order in (100, 101, 102, 103, 201)]
    ask(f"{kind}.sequences", sequence, each(steps=pairs + settings + orders), kind=kind)
    ask(
        f"{kind}.replays",
        replay,
        each(word=[raw + "4", raw + "4096", raw + "16384", "u6", "n6", "U6", "p6"]),
        [{"word": raw + "4", "first": 0}],
        kind=kind,
    )
    sweep(rand.GenerateUniform, sequence, "capture", label="." + kind, kind=kind, steps="u4")
for name in ("CreateGenerator", "SetPseudoRandomGeneratorSeed", "GenerateSeeds", "GeneratePoisson", "DestroyGenerator"):
    sweep(rand[name], sequence, "options handles capture", kind="XORWOW", steps="s1.S.p4")


# NVIDIA's host generator takes seconds to seed this one.
if "--exact" not in sys.argv:
    ask("MT19937.sequences", sequence, each(steps=["O100.i3.n6.U6.p6.i4"]), kind="MT19937")


def poisson(mean):
    generator = rand.CreateGenerator(..., "XORWOW")
    rand.GeneratePoisson(generator, blank(8), 8, mean)


def distribution(mean):
    """The tables that `curand_discrete` reads."""
    made = rand.CreatePoissonDistribution(mean, ...)

    def read(address, dtype, count):
        values = np.zeros(count, dtype)
        cuda("Memcpy", values.ctypes.data, int(address), values.nbytes, 2)
        return values

    head = read(made, "u8", 6)
    note("method", read(made + 40, "u4", 1))
    note("moments", read(made + 24, "f8", 2), "R_64F")
    if head[1]:
        table = read(head[1], "u8", 1)
        note("range", read(head[1] + 16, "u4", 2))
        histogram, length = read(table[0], "u8", 4), int(read(head[1] + 16, "u4", 2)[1])
        note("V", read(histogram[0], "f8", length), "R_64F")
        note("K", read(histogram[2], "u4", length))
    rand.DestroyDistribution(made)


ask("GeneratePoisson.means", poisson, each(mean=[-1, 0, 1e-9, 1, 63, 64, 2000, 4001, 400000, 400001, np.nan, np.inf]))
ask("CreatePoissonDistribution", distribution, each(mean=[-1, 0, 0.01, 1, 4.5, 10, 100, 2000, 399999, 400000, 400001]))
ask(
    "GenerateNormal.parameters",
    lambda mean, deviation: rand.GenerateNormal(rand.CreateGenerator(..., "XORWOW"), blank(2), 2, mean, deviation),
    grid(mean=[1, np.nan], deviation=[0, -1, np.inf]),
)

main(
    {
        "MTGP32.sequences .*[NG]": "NVIDIA's host generator has single precision here",
        "SCRAMBLED_SOBOL64.sequences .*o4294967301": "NVIDIA's host generator loses the offset's high bits",
        "mean=nan": "refused here",
    }
)
