"""The networks with trained weights from Hugging Face, exported as their users would. Each is a `Builder`."""

import shutil
from pathlib import Path

import timm
import torch
import transformers
from huggingface_hub import hf_hub_download
from onnxruntime.transformers.optimizer import optimize_model

from large.seeded import Feeds
from large.seeding import picture

GPT2 = "openai-community/gpt2"
MINILM_TOKENS = 32
SENTENCE = "A small board on the shelf reads this sentence and works out what it means."


def exported(model: torch.nn.Module, path: Path, feeds: Feeds, open_batch: bool = False) -> Feeds:
    ((name, value),) = feeds.items()
    example = torch.from_numpy(value)
    if open_batch:
        example = torch.cat([example, example])  # The exporter takes an extent of 1 for a constant.
    shapes = ({0: "batch"},) if open_batch else None
    torch.onnx.export(model.eval(), (example,), path, input_names=[name], dynamic_shapes=shapes, verbose=False)
    return feeds


def resnet18(path: Path) -> Feeds:
    model = timm.create_model("hf_hub:timm/resnet18.a1_in1k", pretrained=True)
    return exported(model, path, {"image": picture((1, 3, 224, 224), 0)}, open_batch=True)


def resnet50(path: Path) -> Feeds:
    model = transformers.AutoModelForImageClassification.from_pretrained("microsoft/resnet-50")
    return exported(model, path, {"pixel_values": picture((1, 3, 224, 224), 0)})


def gpt2(path: Path) -> Feeds:
    tokens = transformers.AutoTokenizer.from_pretrained(GPT2)(SENTENCE, return_tensors="np")["input_ids"]
    model = transformers.AutoModelForCausalLM.from_pretrained(GPT2, use_cache=False)
    return exported(model, path, {"input_ids": tokens})


def minilm(path: Path) -> Feeds:
    name = "Xenova/all-MiniLM-L6-v2"
    shutil.copyfile(hf_hub_download(name, "onnx/model.onnx"), path)
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    return dict(tokenizer(SENTENCE, padding="max_length", max_length=MINILM_TOKENS, return_tensors="np"))


def minilm_optimized(path: Path) -> Feeds:
    feeds = minilm(path)
    optimize_model(str(path), "bert", num_heads=12, hidden_size=384).save_model_to_file(str(path))
    return feeds
