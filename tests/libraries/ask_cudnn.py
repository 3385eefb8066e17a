"""cuDNN: the classic calls and the graph API, in each type and layout, with bad arguments, and in a graph."""

import numpy as np
from arrays import Array, blank, host, typed_numbers
from calls import Address, Library, address_of, fetch, handle_of, note, scratch
from questions import ask, each, grid, main, sweep

dnn = Library("cudnn", "libcudnn.so.9", "cudnn.h")
KINDS = {"FLOAT": "R_32F", "DOUBLE": "R_64F", "HALF": "R_16F", "BFLOAT16": "R_16BF"}
CHANGES = "options handles pointers scalars capture"


def dimensions(text):
    return [int(each) for each in str(text).split("x")]


def strides_of(sizes, layout):
    order = [0, *range(2, len(sizes)), 1] if layout == "NHWC" else range(len(sizes))
    strides, step = [0] * len(sizes), 1
    for axis in reversed(order):
        strides[axis], step = step, step * (sizes[axis] + (layout == "padded"))
    return strides, step


def contents(count, kind, seed, positive=False):
    values = typed_numbers(count, "R_32F", seed) / 2 + np.arange(count) % 7 / 16
    return Array(abs(values) if positive else values, KINDS[kind])


def tensor(sizes, kind="FLOAT", layout="NCHW", seed=0, **options):
    descriptor, (strides, count) = dnn.CreateTensorDescriptor(...), strides_of(sizes, layout)
    dnn.SetTensorNdDescriptor(descriptor, kind, len(sizes), host(sizes), host(strides))
    return descriptor, contents(count, kind, seed, **options)


def factors(kind, *values):
    return [np.float64(value) if kind == "DOUBLE" else np.float32(value) for value in values]


def made(family, setter, *arguments):
    descriptor = dnn[f"Create{family}Descriptor"](...)
    dnn[setter](descriptor, *arguments)
    return descriptor


def activation_of(mode, coefficient=1.25, nan=1):
    return made("Activation", "SetActivationDescriptor", mode, nan, coefficient)


def convolution(
    way="Forward",
    kind="FLOAT",
    layout="NCHW",
    filters=None,
    x="2x4x6x5",
    w="6x3x2",
    pad=1,
    stride=1,
    dilation=1,
    groups=1,
    mode="CROSS_CORRELATION",
    algorithm=None,
    compute=None,
    beta=-3,
    grow=0,
    activation="RELU",
    math=0,
    search="Get",
):
    x, (count, *window) = dimensions(x), dimensions(w)
    w, rank = [count, x[1] // groups, *window], len(window)
    compute = compute or ("DOUBLE" if kind == "DOUBLE" else "FLOAT")
    settings = (host([value] * rank) for value in (pad, stride, dilation))
    operation = made("Convolution", "SetConvolutionNdDescriptor", rank, *settings, mode, compute)
    dnn.SetConvolutionGroupCount(operation, groups)
    dnn.SetConvolutionMathType(operation, math)
    order = filters or ("NHWC" if layout == "NHWC" else "NCHW")
    weights = made("Filter", "SetFilterNdDescriptor", kind, order, len(w), host(w)), contents(np.prod(w), kind, 1)
    source, sizes = tensor(x, kind, layout), host(np.zeros(len(x)))
    dnn.GetConvolutionNdForwardOutputDim(operation, source[0], weights[0], len(x), sizes)
    target = tensor([*fetch(sizes)[:-1], fetch(sizes)[-1] + grow], kind, layout, 2)
    alpha, beta = factors(kind, 2, beta)
    handle = handle_of(dnn)
    if way == "BackwardBias":
        return dnn.ConvolutionBackwardBias(
            handle, alpha, *target, beta, *tensor([1, count] + [1] * rank, kind, layout, 3)
        )
    name = "Forward" if way == "BiasActivationForward" else way
    first, second, result = {
        "Forward": (source, weights, target),
        "BackwardData": (weights, target, source),
        "BackwardFilter": (source, target, weights),
    }[name]
    descriptors = handle, first[0], second[0], operation, result[0]
    if algorithm is None:
        ranking = host(np.zeros(12), "R_32I", seen=None)
        found = dnn[f"{search}Convolution{name}Algorithm{'_v7' * (search == 'Get')}"](*descriptors, 1, ..., ranking)
        note("found", [found, fetch(ranking)[1]])
        algorithm = 1 if way != name else int(fetch(ranking)[0])
    size = dnn[f"GetConvolution{name}WorkspaceSize"](*descriptors, algorithm, ...)
    arguments = handle, alpha, *first, *second, operation, algorithm, scratch(size), int(size), beta
    if way != name:
        arguments += (
            *tensor(list(fetch(sizes)), kind, layout, 4),
            *tensor([1, count] + [1] * rank, kind, layout, 3),
            activation_of(activation),
        )
    dnn["Convolution" + way](*arguments, *result)


LAYOUTS = ["NCHW", "NHWC", "padded"]
TYPED = grid(kind=KINDS, layout=LAYOUTS[:2]) + [{"layout": "padded"}]
GEOMETRY = each(
    pad=[0, 3],
    stride=[2, 3],
    dilation=[2],
    groups=[2],
    mode=["CONVOLUTION"],
    w=["6x1x1", "6x9x9"],
    beta=[0],
    grow=[1],
    filters=["NHWC"],
    compute=["DOUBLE", "HALF"],
)
GEOMETRY += [
    {"x": "2x4x3x4x5", "w": "6x2x3x2"},
    {"x": "2x4x7", "w": "6x3"},
    {"groups": 4, "w": "8x3x3", "stride": 2, "layout": "NHWC"},
    {"kind": "DOUBLE", "groups": 2, "stride": 2, "dilation": 2, "mode": "CONVOLUTION"},
]
for way, algorithms in {"Forward": 9, "BackwardData": 7, "BackwardFilter": 8}.items():
    ask(f"Convolution{way}.ways", convolution, TYPED, GEOMETRY, way=way)
    ask(
        f"Convolution{way}.algorithms",
        convolution,
        grid(algorithm=range(algorithms), w=["6x3x3", "6x3x2"]),
        grid(algorithm=range(algorithms), w=["6x3x3"], stride=[2]),
        way=way,
    )
    sweep(dnn["Convolution" + way], convolution, CHANGES + " arrays", way=way, algorithm=1)
ask("ConvolutionForward.search", convolution, each(search=["Find"]))
ask("ConvolutionBackwardBias.ways", convolution, TYPED, way="BackwardBias")
ask(
    "ConvolutionBiasActivationForward.ways",
    convolution,
    TYPED[:6],
    each(activation=["IDENTITY", "TANH"], beta=[0]),
    way="BiasActivationForward",
)
for name in (
    "SetTensorNdDescriptor",
    "SetFilterNdDescriptor",
    "SetConvolutionNdDescriptor",
    "SetConvolutionGroupCount",
    "SetConvolutionMathType",
):
    sweep(dnn[name], convolution, "sizes options handles", algorithm=1)
ask(
    "SetConvolutionNdDescriptor.values",
    convolution,
    each(pad=[-1], stride=[0], dilation=[0], x=["0x4x6x5"], groups=[3]),
)


def rounding(math, kind="FLOAT"):
    """A factor that TF32 cannot hold."""
    x, y = tensor([8, 64, 8, 8], layout="NHWC"), tensor([8, 64, 8, 8], layout="NHWC")
    x[1].values[:], y[1].seen = 1 + 3 * 2**-12, None
    weights = made("Filter", "SetFilter4dDescriptor", kind, "NHWC", 64, 64, 1, 1), Array(np.eye(64), "R_32F")
    operation = made("Convolution", "SetConvolution2dDescriptor", 0, 0, 1, 1, 1, 1, 1, kind)
    dnn.SetConvolutionMathType(operation, math)
    dnn.ConvolutionForward(
        handle_of(dnn), np.float32(1), *x, *weights, operation, 1, scratch(1 << 24), 1 << 24, np.float32(0), *y
    )
    note("excess", int((fetch(y[1])[0] - 1) * 2**14))


ask("ConvolutionForward.rounding", rounding, each(math=range(4)))


def both_ways(name, settings, x, y, kind, beta, backward_beta=None):
    handle, alpha, (zero, beta) = (
        handle_of(dnn),
        factors(kind, 2 if backward_beta is None else 1)[0],
        factors(kind, 0, beta),
    )
    dnn[name + "Forward"](handle, *settings, alpha, *x, beta if backward_beta is None else zero, *y)
    if backward_beta is not None:
        dy, dx = (y[0], contents(len(y[1].values), kind, 3)), (x[0], contents(len(x[1].values), kind, 4))
        dnn[name + "Backward"](
            handle,
            *settings,
            *factors(kind, 2),
            *y,
            *dy,
            *([] if name == "Softmax" else x),
            *factors(kind, backward_beta),
            *dx,
        )


def activate(mode="RELU", kind="FLOAT", layout="NCHW", back=None, beta=-3, nan=1, in_place=False, other="2x3x4x5"):
    x = tensor([2, 3, 4, 5], kind, layout)
    both_ways(
        "Activation",
        [activation_of(mode, nan=nan)],
        x,
        x if in_place else tensor(dimensions(other), kind, layout, 1),
        kind,
        beta,
        back,
    )


def softmax(algorithm="ACCURATE", mode="CHANNEL", kind="FLOAT", layout="NCHW", back=None, beta=-3):
    both_ways(
        "Softmax",
        [algorithm, mode],
        tensor([2, 3, 4, 5], kind, layout),
        tensor([2, 3, 4, 5], kind, layout, 1),
        kind,
        beta,
        back,
    )


def response(size=3, kind="FLOAT", layout="NCHW", back=None, beta=-3):
    settings = made("LRN", "SetLRNDescriptor", size, 0.5, 0.75, 2.0), 0
    both_ways(
        "LRNCrossChannel",
        settings,
        tensor([2, 6, 3, 2], kind, layout),
        tensor([2, 6, 3, 2], kind, layout, 1),
        kind,
        beta,
        back,
    )


def pool(
    mode="MAX",
    kind="FLOAT",
    layout="NCHW",
    back=None,
    beta=-3,
    x="2x3x6x5",
    window=3,
    pad=1,
    stride=2,
    nan=1,
    grow=0,
    ties=False,
):
    rank = len(dimensions(x)) - 2
    operation = made(
        "Pooling", "SetPoolingNdDescriptor", mode, nan, rank, *(host([value] * rank) for value in (window, pad, stride))
    )
    source, sizes = tensor(dimensions(x), kind, layout), host(np.zeros(rank + 2))
    source[1].values[:] = np.arange(len(source[1].values)) * 37 % 251 // (64 if ties else 1) / 4 - 20
    dnn.GetPoolingNdForwardOutputDim(operation, source[0], rank + 2, sizes)
    both_ways(
        "Pooling",
        [operation],
        source,
        tensor([*fetch(sizes)[:-1], fetch(sizes)[-1] + grow], kind, layout, 1),
        kind,
        beta,
        back,
    )


BACK = [None, -3]
POOLS = ["MAX", "INCLUDE_PADDING", "EXCLUDE_PADDING", "MAX_DETERMINISTIC"]
ask(
    "Activation.ways",
    activate,
    grid(mode=["SIGMOID", "RELU", "TANH", "CLIPPED_RELU", "ELU", "IDENTITY", "SWISH"], back=BACK),
    each(in_place=[1], other=["2x3x5x4"]),
)
ask("Softmax.ways", softmax, grid(algorithm=["FAST", "ACCURATE", "LOG"], mode=["INSTANCE", "CHANNEL"], back=BACK))
ask("LRNCrossChannel.ways", response, grid(size=[0, 1, 2, 3, 4, 5, 17], back=BACK))
ask(
    "Pooling.ways",
    pool,
    grid(mode=POOLS, back=BACK, grow=[0, -1, 1]),
    grid(mode=POOLS[:3], x=["2x2x3x4x5"], back=BACK),
    grid(mode=POOLS[::3], ties=[1], back=[0]),
    each(pad=[-1, 3], stride=[0], window=[0, 9]),
)
for name, program in {"Activation": activate, "Softmax": softmax, "LRNCrossChannel": response, "Pooling": pool}.items():
    ask(f"{name}.types", program, TYPED, back=-3)
    sweep(dnn[name + "Forward"], program, CHANGES + " arrays")
    sweep(dnn[name + "Backward"], program, CHANGES, back=-3)
sweep(dnn.ActivationForward, activate, "arrays", label=".quiet", nan=0)
sweep(dnn.PoolingForward, pool, "arrays", label=".quiet", nan=0)
sweep(dnn.SetActivationDescriptor, activate, "options handles")
sweep(dnn.SetPoolingNdDescriptor, pool, "sizes options handles")


def normalize(
    way="ForwardTraining",
    mode="SPATIAL",
    kind="FLOAT",
    layout="NCHW",
    saves=True,
    epsilon=0.01,
    x="3x4x2x5",
    operation=None,
):
    sizes, wide = dimensions(x), "DOUBLE" if kind == "DOUBLE" else "FLOAT"
    x, y, dy, dx, z, dz = (tensor(sizes, kind, layout, seed) for seed in range(6))
    derived, handle = dnn.CreateTensorDescriptor(...), handle_of(dnn)
    dnn.DeriveBNTensorDescriptor(derived, x[0], mode)
    count = np.prod(sizes[1:]) if mode == "PER_ACTIVATION" else sizes[1]
    scale, bias, mean, variance, saved_mean, saved_inverse, scale_change, bias_change = (
        contents(count, wide, seed, positive=True) for seed in range(8)
    )
    saved, blend = (saved_mean, saved_inverse) if saves else (None, None), factors(kind, 2, -3)
    if way == "ForwardInference":
        return dnn.BatchNormalizationForwardInference(
            handle, mode, *blend, *x, *y, derived, scale, bias, mean, variance, epsilon
        )
    training = derived, scale, bias, 0.25, mean, variance, epsilon, *saved
    if operation is None:
        dnn.BatchNormalizationForwardTraining(handle, mode, *blend, *x, *y, *training)
        if way == "Backward":
            dnn.BatchNormalizationBackward(
                handle,
                mode,
                *blend,
                *factors(kind, 3, 0.5),
                *x,
                *dy,
                *dx,
                derived,
                scale,
                scale_change,
                bias_change,
                epsilon,
                *saved,
            )
        return
    relu, blend = activation_of("RELU") if operation else None, factors(kind, 1, 0)
    z, dz = (z, dz) if operation == 2 else [(None, None)] * 2
    sizes = [
        dnn.GetBatchNormalizationForwardTrainingExWorkspaceSize(
            handle, mode, operation, x[0], z[0], y[0], derived, relu, ...
        ),
        dnn.GetBatchNormalizationBackwardExWorkspaceSize(
            handle, mode, operation, x[0], y[0], dy[0], dz[0], dx[0], derived, relu, ...
        ),
    ]
    reserve = dnn.GetBatchNormalizationTrainingExReserveSpaceSize(handle, mode, operation, relu, x[0], ...)
    spaces = relu, scratch(max(sizes)), int(max(sizes)), scratch(reserve), int(reserve)
    dnn.BatchNormalizationForwardTrainingEx(handle, mode, operation, *blend, *x, *z, *y, *training, *spaces)
    dnn.BatchNormalizationBackwardEx(
        handle,
        mode,
        operation,
        *blend,
        *blend,
        *x,
        *y,
        *dy,
        *dz,
        *dx,
        derived,
        scale,
        bias,
        scale_change,
        bias_change,
        epsilon,
        *saved,
        *spaces,
    )


for way in ("ForwardInference", "ForwardTraining", "Backward"):
    ask(
        f"BatchNormalization{way}.ways",
        normalize,
        TYPED,
        each(mode=["PER_ACTIVATION", "PERSISTENT"], saves=[0], epsilon=[0, -1], x=["3x4x2x2x2", "3x4x5"]),
        way=way,
    )
    sweep(dnn["BatchNormalization" + way], normalize, CHANGES, way=way)
ask(
    "BatchNormalizationEx.ways",
    normalize,
    grid(operation=range(3), kind=["FLOAT", "HALF"], layout=["NHWC"], mode=["PERSISTENT"]),
    grid(operation=[0, 1]),
)


def elementwise(
    name, kind="FLOAT", layout="NCHW", other="2x3x4x5", operation="ADD", beta=-3, target=None, indices=False
):
    handle, compute, (first, second, beta) = (
        handle_of(dnn),
        "DOUBLE" if kind == "DOUBLE" else "FLOAT",
        factors(kind, 2, 0.5, beta),
    )
    a, b = (
        tensor([2, 3, 4, 5], kind, layout, positive=operation == "SQRT"),
        tensor(dimensions(other), target or kind, "NCHW" if "Transform" in name else layout, 1),
    )
    if name == "OpTensor":
        settings = made("OpTensor", "SetOpTensorDescriptor", operation, compute, 1)
        dnn.OpTensor(handle, settings, first, *a, second, *b, beta, *tensor([2, 3, 4, 5], kind, layout, 2))
    elif name == "ReduceTensor":
        settings = made(
            "ReduceTensor", "SetReduceTensorDescriptor", operation, compute, 1, int(indices), "32BIT_INDICES"
        )
        a[1].values[:] += np.arange(len(a[1].values)) / 1024 * indices
        count, size = (
            dnn[f"GetReduction{what}Size"](handle, settings, a[0], b[0], ...) for what in ("Indices", "Workspace")
        )
        note("indices", int(count))
        dnn.ReduceTensor(
            handle,
            settings,
            blank(count // 4, "R_32I") if count else None,
            int(count),
            scratch(size),
            int(size),
            first,
            *a,
            beta,
            *b,
        )
    elif name in ("SetTensor", "ScaleTensor"):
        dnn[name](handle, *a, first)
    else:
        dnn[name](handle, first, *b, beta, *a)


SHAPES = ["1x3x1x1", "1x1x4x5", "2x1x4x1", "1x1x1x1", "2x2x4x5"]
REDUCTIONS = ["ADD", "MUL", "MIN", "MAX", "AMAX", "AVG", "NORM1", "NORM2", "MUL_NO_ZEROS"]
for name in ("AddTensor", "TransformTensor", "OpTensor", "ReduceTensor", "SetTensor", "ScaleTensor"):
    fixed = {"name": name, "other": "1x3x1x5" if name == "ReduceTensor" else "2x3x4x5"}
    ask(f"{name}.ways", elementwise, TYPED, each(other=SHAPES, target=["HALF", "DOUBLE"]), **fixed)
    sweep(dnn[name], elementwise, CHANGES, **fixed)
ask("OpTensor.operations", elementwise, each(operation=["MUL", "MIN", "MAX", "SQRT", "NOT"]), name="OpTensor")
ask(
    "ReduceTensor.operations",
    elementwise,
    grid(operation=REDUCTIONS, indices=[0, 1]),
    name="ReduceTensor",
    other="1x3x1x5",
)


def drop(rate=0.25, kind="FLOAT"):
    handle, (x, y, dx) = handle_of(dnn), (tensor([4, 8, 16, 16], kind, positive=True) for _ in range(3))
    x[1].values[:], y[1].seen, dx[1].seen = 3, None, None
    size, reserved = dnn.DropoutGetStatesSize(handle, ...), dnn.DropoutGetReserveSpaceSize(x[0], ...)
    settings, reserve = (
        made("Dropout", "SetDropoutDescriptor", handle, rate, scratch(size), int(size), 5),
        scratch(reserved),
    )
    dnn.DropoutForward(handle, settings, *x, *y, reserve, int(reserved))
    first = fetch(y[1])
    dnn.DropoutBackward(handle, settings, *x, *dx, reserve, int(reserved))
    dnn.DropoutForward(handle, settings, *x, *y, reserve, int(reserved))
    note("values", np.unique(first), "R_16F")
    note(
        "facts",
        [reserved, abs((first == 0).mean() - rate) < 0.02, (fetch(dx[1]) == first).all(), (fetch(y[1]) == first).all()],
    )


ask("Dropout.ways", drop, each(rate=[0, 0.25, 1, 1.5], kind=["HALF", "DOUBLE"]))


def describe(layout, kind="FLOAT", height=4):
    descriptor = made("Tensor", "SetTensor4dDescriptor", layout, kind, 2, 3, height, 5)
    note("tensor", [*dnn.GetTensor4dDescriptor(descriptor, *[...] * 9), dnn.GetTensorSizeInBytes(descriptor, ...)])
    weights = made("Filter", "SetFilter4dDescriptor", kind, layout, 6, 3, 3, 2)
    note("filter", [*dnn.GetFilter4dDescriptor(weights, *[...] * 6), dnn.GetFilterSizeInBytes(weights, ...)])
    operation = made("Convolution", "SetConvolution2dDescriptor", 1, 0, 2, 1, 1, 2, 1, kind)
    note(
        "convolution",
        [
            *dnn.GetConvolution2dDescriptor(operation, *[...] * 8),
            *dnn.GetConvolution2dForwardOutputDim(operation, descriptor, weights, *[...] * 4),
        ],
    )
    pooling = made("Pooling", "SetPooling2dDescriptor", 1, 0, 2, 3, 1, 0, 2, 1)
    note(
        "pooling",
        [
            *dnn.GetPooling2dDescriptor(pooling, *[...] * 8),
            *dnn.GetPooling2dForwardOutputDim(pooling, descriptor, *[...] * 4),
        ],
    )
    note(
        "counts",
        [
            dnn[f"GetConvolution{way}AlgorithmMaxCount"](handle_of(dnn), ...)
            for way in ("Forward", "BackwardData", "BackwardFilter")
        ],
    )


ask(
    "descriptors",
    describe,
    each(layout=["NCHW", "NHWC"]),
    [{"layout": "NCHW", "height": 0}, {"layout": "NCHW", "kind": "HALF"}],
)
ask(
    "GetErrorString",
    lambda status: note("text", dnn.GetErrorString(status).decode()),
    each(status=[0, 1001, 2000, 2002, 3000, 4000, 5000, 77]),
)
for name in ("Create", "Destroy"):
    sweep(dnn[name], lambda: dnn.Destroy(dnn.Create(...)), "capture")

TYPES = {
    np.dtype("i8"): "INT64",
    np.dtype("f4"): "FLOAT",
    np.dtype("f8"): "DOUBLE",
    np.dtype("u8"): "BACKEND_DESCRIPTOR",
}


def node(kind, finalizes=True, **attributes):
    """An attribute's name lacks the descriptor's own, unless it starts with `_`. A value may come with its type."""
    descriptor = dnn.BackendCreateDescriptor(f"BACKEND_{kind}_DESCRIPTOR", ...)
    prefix = kind.replace("BACKWARD", "BWD")
    for name, value in attributes.items():
        type_name, value = value if isinstance(value, tuple) else (None, value)
        values = np.atleast_1d(value)
        values = values.astype("u8") if is_handle(value) else values
        dnn.BackendSetAttribute(
            descriptor,
            f"ATTR_{prefix}_{name.upper()}",
            type_name or TYPES[values.dtype],
            len(values),
            host(values, "R_8U" if values.dtype == "u1" else None, seen=None),
        )
    if finalizes:
        dnn.BackendFinalize(descriptor)
    return descriptor


def is_handle(value):
    return isinstance(value[0] if isinstance(value, list) else value, Address)


def option(type_name, enumeration, name):
    return type_name, np.int32(dnn.member(enumeration, name))


def data_type(kind):
    return option("DATA_TYPE", "cudnnDataType_t", kind)


class Graph:
    def __init__(self, kind, layout):
        self.kind, self.layout, self.compute = kind, layout, "DOUBLE" if kind == "DOUBLE" else "FLOAT"
        self.operations, self.arrays, self.count = [], {}, 0

    def tensor(self, sizes, is_virtual=False, layout=None):
        self.count += 1
        strides, length = strides_of(sizes, layout or self.layout)
        if not is_virtual:
            self.arrays[self.count] = contents(length, self.kind, self.count)
        return node(
            "TENSOR",
            data_type=data_type(self.compute if is_virtual else self.kind),
            dimensions=sizes,
            strides=strides,
            unique_id=self.count,
            byte_alignment=16,
            is_virtual=("BOOLEAN", np.uint8(is_virtual)),
        )

    def convolve(self, way, x, w, y, pads, beta=0, stride=1):
        operation = node(
            "CONVOLUTION",
            comp_type=data_type(self.compute),
            conv_mode=option("CONVOLUTION_MODE", "cudnnConvolutionMode_t", "CROSS_CORRELATION"),
            spatial_dims=2,
            dilations=[1, 1],
            filter_strides=[stride] * 2,
            pre_paddings=[pads[0]] * 2,
            post_paddings=[pads[1]] * 2,
        )
        names = {"FORWARD": ("x", "w", "y"), "BACKWARD_DATA": ("dx", "w", "dy"), "BACKWARD_FILTER": ("x", "dw", "dy")}[
            way
        ]
        alpha, beta = factors(self.kind, 1, beta)
        self.operations.append(
            node(
                "OPERATION_CONVOLUTION_" + way,
                conv_desc=operation,
                alpha=alpha,
                beta=beta,
                **dict(zip(names, (x, w, y), strict=True)),
            )
        )

    def pointwise(self, mode, **tensors):
        operation = node(
            "POINTWISE",
            mode=option("POINTWISE_MODE", "cudnnPointwiseMode_t", "POINTWISE_" + mode),
            math_prec=data_type(self.compute),
        )
        self.operations.append(
            node(
                "OPERATION_POINTWISE",
                pw_descriptor=operation,
                **{name + "desc": value for name, value in tensors.items()},
            )
        )

    def run(self, forgets=False):
        handle = "HANDLE", handle_of(dnn)
        graph = node("OPERATIONGRAPH", handle=handle, ops=self.operations)
        heuristic = node(
            "ENGINEHEUR", operation_graph=graph, mode=option("HEUR_MODE", "cudnnBackendHeurMode_t", "MODE_A")
        )
        choices = [node("ENGINECFG", finalizes=False) for _ in range(8)]
        found = dnn.BackendGetAttribute(
            heuristic, "ENGINEHEUR_RESULTS", "BACKEND_DESCRIPTOR", 8, ..., host(choices, "R_64U")
        )
        plans = [
            node("EXECUTION_PLAN", finalizes=False, handle=handle, engine_config=choice) for choice in choices[:found]
        ]
        plan = next((plan for plan in plans if dnn.BackendFinalize.outcome(plan) == 0), None)
        if plan is None:
            return note("engines", 0)
        size = host([0], "R_64I", seen=None)
        dnn.BackendGetAttribute(plan, "PLAN_WORKSPACE_SIZE", "INT64", 1, None, size)
        arrays = list(self.arrays.items())[forgets:]
        pointers = "VOID_PTR", [address_of(array, "tensor") for _, array in arrays]
        pack = node(
            "VARIANT_PACK",
            unique_ids=[key for key, _ in arrays],
            data_pointers=pointers,
            workspace=("VOID_PTR", scratch(int(fetch(size)[0]))),
        )
        dnn.BackendExecute(handle[1], plan, pack)


def graph_of(
    way="FORWARD",
    kind="FLOAT",
    layout="NHWC",
    pads="1x1",
    beta=0,
    stride=1,
    after=None,
    grow=0,
    groups=1,
    forgets=False,
):
    graph, pads = Graph(kind, layout), dimensions(pads)
    sizes = [2, 8, (3 + sum(pads)) // stride + 1, (2 + sum(pads)) // stride + 1 + grow]
    x, w, y = (
        graph.tensor([2, 8, 6, 5]),
        graph.tensor([8, 8 // groups, 3, 3]),
        graph.tensor(sizes, is_virtual=bool(after)),
    )
    graph.convolve(way, x, w, y, pads, beta, stride)
    steps = after.split("/") if after else []
    for index, mode in enumerate(steps, 1):
        other = {"b": graph.tensor([1, 8, 1, 1])} if mode in ("ADD", "MUL", "SUB", "DIV", "MAX", "MIN") else {}
        x, y = y, graph.tensor(sizes, is_virtual=index < len(steps))
        graph.pointwise(mode, x=x, y=y, **other)
    graph.run(forgets)


for way in ("FORWARD", "BACKWARD_DATA", "BACKWARD_FILTER"):
    ask(
        f"Backend.{way}",
        graph_of,
        grid(kind=KINDS, layout=LAYOUTS[:2]),
        each(pads=["0x2"], beta=[-3], stride=[2], grow=[1], groups=[2], forgets=[1]),
        way=way,
    )
ask(
    "Backend.fusions",
    graph_of,
    each(after=["ADD/RELU_FWD", "MUL/ADD/TANH_FWD", "SUB/ABS/SQRT", "MAX/GELU_FWD", "ADD/ELU_FWD"]),
    kind="HALF",
)
sweep(dnn.BackendExecute, graph_of, "handles capture")
sweep(dnn.BackendSetAttribute, graph_of, "sizes options handles pointers")

main(
    {
        "w=6x9x9|window=9": "a card writes sizes before it fails",
        "Convolution.* nan|LRN.* nan|PoolingBackward alpha=nan": "how far a NaN spreads depends on the algorithm",
        "rounding": "convolutions never round to TF32 here",
        "TransformTensor.ways target=DOUBLE": "a card writes zeros",
    }
)
