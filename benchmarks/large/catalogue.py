"""The list of models, and their cache: a folder for each, laid out as in the ONNX model zoo."""

from dataclasses import dataclass
from pathlib import Path

import onnx
import product
from onnx import numpy_helper
from product import Array

from large import seeded, trained
from large.seeded import Builder, Feeds

DATA_SET = "test_data_set_0"
SEQUENCE = "--dim", f"sequence_length={trained.MINILM_TOKENS}"


@dataclass(frozen=True)
class Model:
    name: str
    title: str
    weights: str
    build: Builder
    options: tuple[str, ...] = ()


MODELS = (
    Model("alexnet", "AlexNet", "random", seeded.light("bvlc_alexnet")),
    Model("caffenet", "CaffeNet", "random", seeded.caffenet),
    Model("zfnet512", "ZFNet-512", "random", seeded.light("zfnet512")),
    Model("vgg19", "VGG-19", "random", seeded.light("vgg19")),
    Model("googlenet", "GoogLeNet", "random", seeded.light("inception_v1")),
    Model("inception_v2", "Inception v2", "random", seeded.light("inception_v2")),
    Model("resnet50", "ResNet-50", "random", seeded.light("resnet50")),
    Model("densenet121", "DenseNet-121", "random", seeded.light("densenet121")),
    Model("squeezenet", "SqueezeNet", "random", seeded.light("squeezenet")),
    Model("shufflenet", "ShuffleNet", "random", seeded.light("shufflenet")),
    Model("mobilenet_v2", "MobileNetV2", "random", seeded.mobilenet_v2),
    Model("ferplus", "FER+", "random", seeded.ferplus),
    Model("beyond_2gb", "Nine dense layers", "random", seeded.beyond_2gb),
    Model("resnet18_trained", "timm/resnet18.a1_in1k", "trained", trained.resnet18),
    Model("resnet50_trained", "microsoft/resnet-50", "trained", trained.resnet50),
    Model("gpt2", "openai-community/gpt2, 16 tokens", "trained", trained.gpt2),
    Model("minilm", "Xenova/all-MiniLM-L6-v2, 32 tokens", "trained", trained.minilm, SEQUENCE),
    Model("minilm_optimized", "Xenova/all-MiniLM-L6-v2, optimised", "trained", trained.minilm_optimized, SEQUENCE),
)
BY_NAME = {model.name: model for model in MODELS}


def cached(model: Model, cache: Path) -> Path:
    """The model's folder, which is made if it is missing. The data set comes last, and marks it as whole."""
    folder = cache / model.name
    if not (folder / DATA_SET).is_dir():
        unfinished = folder / "unfinished"
        unfinished.mkdir(parents=True, exist_ok=True)
        feeds = model.build(folder / "model.onnx")
        session = product.reference_session(folder / "model.onnx")
        for index, value in enumerate(session.get_inputs()):
            onnx.save_tensor(numpy_helper.from_array(feeds[value.name], value.name), unfinished / f"input_{index}.pb")
        for index, (value, result) in enumerate(zip(session.get_outputs(), session.run(None, feeds), strict=True)):
            onnx.save_tensor(numpy_helper.from_array(result, value.name), unfinished / f"output_{index}.pb")
        unfinished.rename(folder / DATA_SET)
    return folder


def inputs_of(folder: Path) -> Feeds:
    tensors = map(onnx.load_tensor, sorted((folder / DATA_SET).glob("input_*.pb")))
    return {tensor.name: numpy_helper.to_array(tensor) for tensor in tensors}


def outputs_of(folder: Path) -> list[Array]:
    return [numpy_helper.to_array(onnx.load_tensor(path)) for path in sorted((folder / DATA_SET).glob("output_*.pb"))]


def model_bytes(folder: Path) -> int:
    """With the external weights."""
    return sum(path.stat().st_size for path in folder.glob("model.onnx*"))
