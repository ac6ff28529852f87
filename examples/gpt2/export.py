"""Downloads GPT-2, and writes model.onnx, vocabulary.h and options.txt, which holds the --state options."""

import argparse
import json
from pathlib import Path

import onnx
from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file
from step_model import state_options, step_model, vocabulary_header

REPOSITORY = "openai-community/gpt2"


def token_bytes(numbers: dict[str, int]) -> list[bytes]:
    """vocab.json spells the bytes that print as themselves, and the others as the characters from 256 on."""
    printing = [byte for byte in range(256) if chr(byte).isprintable() and byte != ord(" ")]
    others = [byte for byte in range(256) if byte not in printing]
    byte_of = {chr(byte): byte for byte in printing} | {chr(256 + index): byte for index, byte in enumerate(others)}
    return [bytes(byte_of[character] for character in token) for token in sorted(numbers, key=numbers.__getitem__)]


def export(folder: Path, context: int) -> None:
    config, numbers = (
        json.loads(Path(hf_hub_download(REPOSITORY, name)).read_bytes()) for name in ("config.json", "vocab.json")
    )
    if not 1 < context <= config["n_positions"]:
        raise SystemExit(f"--context must be from 2 to {config['n_positions']}")
    weights = load_file(hf_hub_download(REPOSITORY, "model.safetensors"))
    folder.mkdir(parents=True, exist_ok=True)
    onnx.save(step_model(weights, config["n_layer"], config["n_head"], context), folder / "model.onnx")
    (folder / "vocabulary.h").write_text(vocabulary_header(token_bytes(numbers), context))
    (folder / "options.txt").write_text(" ".join(state_options(config["n_layer"])) + "\n")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--context", type=int, default=128, help="the tokens that the caches hold; default 128")
    arguments = parser.parse_args()
    export(arguments.folder, arguments.context)
