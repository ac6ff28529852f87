"""The operators at ordinary shapes, each with the arithmetic that its definition asks for."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from product import Array

# A function such as Exp or Sin counts as a short polynomial, and a quotient or a root as a few steps of Newton's.
FUNCTION = 16
QUOTIENT = 6


@dataclass(frozen=True)
class Case:
    """A node in ONNX's text syntax. Its operands are named in INPUTS or in CONSTANTS, and a number is a list of one."""

    node: str
    # The operations for each element of the first output, or of the first input if that is larger.
    operations: float = 0
    # Whether quantised models have it between a DequantizeLinear and a QuantizeLinear.
    quantizes: bool = False
    outputs: int = 1


def tensors() -> tuple[Mapping[str, Array], Mapping[str, Array]]:
    random = np.random.default_rng(0)

    def normal(*shape: int, scale: float = 1) -> Array:
        return random.normal(0, scale, shape).astype(np.float32)

    def uniform(low: float, high: float, *shape: int) -> Array:
        return random.uniform(low, high, shape).astype(np.float32)

    corners = uniform(0, 8, 16, 2)
    boxes = uniform(0, 80, 1, 128, 2)
    inputs = {
        "rows": normal(32, 64),
        "others": normal(32, 64),
        "positive": uniform(1.1, 4, 32, 64),
        "fractions": uniform(-0.9, 0.9, 32, 64),
        "column": uniform(1, 4, 32, 1),
        "image": normal(1, 16, 16, 16),
        "mirror": normal(1, 16, 16, 16),
        "sequence": normal(16, 1, 32),
        "heads": normal(1, 4, 16, 32),
        "signal": normal(1, 1024, 1),
        "frames": normal(4, 256, 1),
        "matrices": normal(64, 4, 4),
        "grid": uniform(-1, 1, 1, 16, 16, 2),
        "affine": normal(4, 2, 3),
        "offsets": normal(1, 18, 16, 16),
        "patches": normal(1, 36, 196),
        "regions": np.hstack([corners, corners + 6]),
        "boxes": np.concatenate([boxes, boxes + 20], axis=2),
        "scores": uniform(0, 1, 1, 2, 128),
        "words": random.integers(1, 1000, (32, 64), np.int32),
        "naturals": random.integers(0, 1000, (32, 64), np.uint32),
        "longs": random.integers(1, 1000, (32, 64)),
        "bytes": random.integers(0, 256, (32, 64), np.uint8),
        "pixels": random.integers(0, 256, (1, 16, 16, 16), np.uint8),
        "flags": random.random((32, 64)) < 0.5,
        "picks": random.integers(0, 32, 32),
        "places": random.integers(0, 32, (32, 64)),
        "paths": random.permutation(32).reshape(32, 1),
        "kept": random.random(32) < 0.5,
        "winners": np.arange(4096).reshape(1, 16, 16, 16) * 4,
    }
    constants: dict[str, Array] = {
        "half": np.array(0.5, np.float32),
        "gamma": np.array(2.2, np.float32),
        "step": np.array(0.05, np.float32),
        "zero": np.array(0, np.int8),
        "middle": np.array(128, np.uint8),
        "seven": np.array(7, np.int32),
        "long_seven": np.array(7),
        "shift": np.array(3, np.uint32),
        "axis": np.array(1),
        "hop": np.array(128),
        "depth": np.array(64),
        "off_on": np.array([0, 1], np.float32),
        "features": uniform(0.5, 2, 64),
        "channels": uniform(0.5, 2, 16),
        "slopes": uniform(0.1, 0.3, 16, 1, 1),
        "window": np.hanning(256).astype(np.float32),
        "matrix": normal(64, 64, scale=0.1),
        "byte_matrix": random.integers(-127, 128, (64, 64), np.int8),
        "filters": normal(16, 16, 3, 3, scale=0.1),
        "byte_filters": random.integers(-127, 128, (16, 16, 3, 3), np.int8),
        "pointwise": normal(16, 16, 1, 1, scale=0.2),
        "depthwise": normal(16, 1, 3, 3, scale=0.3),
        "doubling": normal(16, 16, 2, 2, scale=0.2),
        "gates1": normal(1, 32, 32, scale=0.1),
        "gates3": normal(1, 96, 32, scale=0.1),
        "gates4": normal(1, 128, 32, scale=0.1),
        "angles": uniform(-1, 1, 1, 16, 16),
        "twice": np.array([1, 1, 2, 2], np.float32),
        "border": np.array([0, 0, 1, 1, 0, 0, 1, 1]),
        "repeats": np.array([2, 2]),
        "shape": np.array([32, 64]),
        "plane": np.array([16, 16]),
        "square": np.array([3, 3]),
        "cropped": np.array([1, 16, 12, 12]),
        "grid_shape": np.array([4, 1, 16, 16]),
        "spatial": np.array([2, 3]),
        "batches": np.zeros(16, np.int64),
        "lengths": np.full(32, 48),
    }
    return inputs, constants | {str(number): np.array([number]) for number in (0, 1, 2, 5, 64)}


INPUTS, CONSTANTS = tensors()


def each(operators: str, operands: str, operations: float, quantizes: bool = False) -> list[Case]:
    return [Case(operator + operands, operations, quantizes) for operator in operators.split()]


ELEMENTWISE = [
    *each("Abs Neg Sign Ceil Floor Round IsNaN IsInf", "(rows)", 2),
    *each("Relu LeakyRelu ThresholdedRelu HardSigmoid HardSwish Shrink", "(rows)", 3, quantizes=True),
    *each("Exp Erf Sigmoid Tanh Elu Celu Selu Gelu Swish Softplus Mish", "(rows)", FUNCTION, quantizes=True),
    *each("Sin Cos Tan Atan Sinh Cosh Asinh", "(rows)", FUNCTION),
    *each("Asin Acos Atanh", "(fractions)", FUNCTION),
    *each("Log Acosh", "(positive)", FUNCTION),
    *each("Sqrt Reciprocal Softsign", "(positive)", QUOTIENT),
    *each("Add Sub Mul Min Max Sum Mean", "(rows, others)", 1, quantizes=True),
    *each("Equal Less LessOrEqual Greater GreaterOrEqual", "(rows, others)", 1),
    Case('Gelu<approximate="tanh">(rows)', FUNCTION),
    Case("Clip(rows, step, half)", 2, quantizes=True),
    Case("PRelu(image, slopes)", 2, quantizes=True),
    Case("Mul(rows, features)", 1, quantizes=True),
    Case("Div(rows, positive)", QUOTIENT, quantizes=True),
    Case("Div(rows, column)", 1),
    Case("Div(rows, features)", 1),
    Case("Div(rows, gamma)", 1),
    Case("Mod<fmod=1>(rows, positive)", QUOTIENT + 3),
    Case("Pow(positive, gamma)", 2 * FUNCTION),
    Case("Pow(positive, rows)", 2 * FUNCTION),
    Case("Where(flags, rows, others)", 1),
]

INTEGERS = [
    *each("And Or Xor", "(flags, flags)", 1),
    *each("BitwiseAnd BitwiseOr BitwiseXor Add Mul", "(words, seven)", 1),
    *each("Div Mod", "(words, seven)", QUOTIENT),
    *each("Div Mod", "(longs, long_seven)", QUOTIENT),
    Case("Not(flags)", 1),
    Case("BitwiseNot(words)", 1),
    Case('BitShift<direction="LEFT">(naturals, shift)', 1),
    Case("Pow(words, seven)", 4),
    *(Case(f"Cast<to={number}>(rows)", 1) for number in (3, 6, 7, 9, 10)),
    *(Case(f"Cast<to=1>({name})", 1) for name in ("bytes", "words", "longs", "flags")),
    Case("QuantizeLinear(rows, step, zero)", 4),
    Case("DequantizeLinear(bytes, step, middle)", 3),
    Case("DynamicQuantizeLinear(rows)", 6, outputs=3),
]

REDUCTIONS = [
    *(
        Case(f"Reduce{kind}({operands})", 2, quantizes=kind in ("Max", "Mean", "Sum"))
        for kind in ("Max", "Min", "Mean", "Sum", "SumSquare", "L1", "L2")
        for operands in ("rows, 0", "rows, 1")
    ),
    Case("ReduceMean(image, spatial)", 1, quantizes=True),
    Case("ReduceProd(fractions, 1)", 1),
    Case("ReduceLogSum(positive, 1)", 1),
    Case("ReduceLogSumExp(rows, 1)", FUNCTION + 3),
    *each("ArgMax ArgMin", "<axis=1>(rows)", 2),
    Case("ArgMax<axis=1>(image)", 2),
    Case("Hardmax(rows)", 3),
    Case("CumSum(rows, axis)", 1),
    *each("Softmax LogSoftmax", "(rows)", FUNCTION + 4, quantizes=True),
    Case("Softmax<axis=1>(image)", FUNCTION + 4, quantizes=True),
    Case("SoftmaxCrossEntropyLoss(rows, picks)", FUNCTION + 4),
    Case("LayerNormalization(rows, features, features)", 7, quantizes=True),
    Case("RMSNormalization(rows, features)", 4),
    Case("LpNormalization(rows)", 3),
    Case("BatchNormalization(image, channels, channels, channels, channels)", 2, quantizes=True),
    Case("InstanceNormalization(image, channels, channels)", 7, quantizes=True),
    Case("GroupNormalization<num_groups=4>(image, channels, channels)", 7),
    Case("MeanVarianceNormalization(image)", 6),
    Case("LRN<size=5>(image)", 2 * FUNCTION + 10),
    Case("TopK(rows, 5)", 3, outputs=2),
    Case("Unique(picks)", 10),
    Case("NonMaxSuppression(boxes, scores, 5, half)", 20),
]

IMAGES = [
    *each("GlobalAveragePool GlobalMaxPool", "(image)", 1, quantizes=True),
    *each("MaxPool AveragePool", "<kernel_shape=[2,2], strides=[2,2]>(image)", 1, quantizes=True),
    *each("MaxPool AveragePool", "<kernel_shape=[3,3], pads=[1,1,1,1]>(image)", 9, quantizes=True),
    Case("GlobalLpPool(image)", 2),
    Case("LpPool<kernel_shape=[2,2], strides=[2,2]>(image)", 4),
    Case("MaxUnpool<kernel_shape=[2,2], strides=[2,2]>(image, winners)"),
    Case("Resize(image, , twice)", quantizes=True),
    Case('Resize<mode="linear">(image, , twice)', 4, quantizes=True),
    Case('Resize<mode="cubic">(image, , twice)', 8),
    Case("GridSample(image, grid)", 6),
    Case("AffineGrid(affine, grid_shape)", 3),
    Case("RoiAlign<output_height=4, output_width=4, sampling_ratio=2>(image, regions, batches)", 20),
    Case("Col2Im(patches, plane, square)", 1),
]

PRODUCTS = [
    *each("MatMul Gemm", "(rows, matrix)", 64, quantizes=True),
    Case('Einsum<equation="ik,jk->ij">(rows, others)', 32),
    Case("MatMulInteger(bytes, byte_matrix, middle)", 64),
    Case("Conv<pads=[1,1,1,1]>(image, filters)", 144, quantizes=True),
    Case("Conv(image, pointwise)", 16, quantizes=True),
    Case("Conv<pads=[1,1,1,1], group=16>(image, depthwise)", 9, quantizes=True),
    Case("ConvInteger<pads=[1,1,1,1]>(pixels, byte_filters, middle)", 144),
    Case("ConvTranspose<strides=[2,2]>(image, doubling)", 16, quantizes=True),
    Case("DeformConv<pads=[1,1,1,1]>(image, filters, offsets)", 144 + 9 * 6),
    Case("RNN<hidden_size=32>(sequence, gates1, gates1)", 64 + FUNCTION),
    Case("GRU<hidden_size=32>(sequence, gates3, gates3)", 3 * (64 + FUNCTION)),
    Case("LSTM<hidden_size=32>(sequence, gates4, gates4)", 4 * 64 + 5 * FUNCTION),
    Case("Attention(heads, heads, heads)", 32 + FUNCTION),
    Case("RotaryEmbedding(heads, angles, angles)", 2),
    Case("Det(matrices)", 4),
    Case("DFT(frames)", 16),
    Case("STFT(signal, hop, window)", 16),
]

MOVES = [
    Case("Transpose(rows)", quantizes=True),
    Case("Transpose<perm=[0,2,3,1]>(image)", quantizes=True),
    Case("Concat<axis=1>(image, mirror)", quantizes=True),
    Case("Split<axis=1, num_outputs=2>(rows)", outputs=2),
    Case("Slice(rows, 0, 64, 1, 2)", quantizes=True),
    *(Case(f'Pad<mode="{mode}">(image, border)', quantizes=True) for mode in ("constant", "edge", "reflect", "wrap")),
    *each("DepthToSpace SpaceToDepth", "<blocksize=2>(image)", 0, quantizes=True),
    Case("CenterCropPad(image, cropped)"),
    Case("Tile(rows, repeats)"),
    Case("Expand(column, shape)"),
    Case("Trilu(rows)"),
    Case("ReverseSequence<batch_axis=0, time_axis=1>(rows, lengths)"),
    Case("OneHot(picks, depth, off_on)"),
    Case("Gather(rows, picks)", quantizes=True),
    Case("Gather<axis=1>(rows, picks)"),
    Case("GatherElements(rows, places)"),
    Case("GatherND(rows, paths)"),
    Case("ScatterElements(rows, places, others)"),
    Case("ScatterND(rows, paths, others)"),
    Case("Compress<axis=0>(rows, kept)"),
    Case("NonZero(flags)", 2),
]

CASES = [*ELEMENTWISE, *INTEGERS, *REDUCTIONS, *IMAGES, *PRODUCTS, *MOVES]
