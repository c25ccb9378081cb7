"""Rewrites a Llama-style model from Hugging Face's files as GGUF, for llama-server.

Usage: convert.py MODEL_FOLDER OUTPUT_FILE
"""

import json
import sys
from pathlib import Path
from typing import Any

import gguf
import numpy as np
import safetensors
from numpy.typing import NDArray


def describe(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    """Writes the shape of the network."""
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])


def add_tokenizer(writer: gguf.GGUFWriter, folder: Path) -> None:
    """Writes the tokens, their merges and the chat template."""
    tokenizer = json.loads((folder / "tokenizer.json").read_bytes())
    ids: dict[str, int] = tokenizer["model"]["vocab"]
    tokens = sorted(ids, key=ids.__getitem__)
    markers = {token["content"] for token in tokenizer["added_tokens"]}
    kinds = gguf.TokenType
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types(
        [kinds.CONTROL if token in markers else kinds.NORMAL for token in tokens]
    )
    gguf.SpecialVocab(folder, load_merges=True).add_to_gguf(writer)


def widen(bfloat16: bytes, shape: list[int]) -> NDArray[np.float32]:
    """A bfloat16 is the upper half of a float32."""
    halves = np.zeros((len(bfloat16) // 2, 2), dtype="<u2")
    halves[:, 1] = np.frombuffer(bfloat16, dtype="<u2")
    return halves.view(np.float32).reshape(shape)


def pair_rows(weights: NDArray[np.float32], head_size: int) -> NDArray[np.float32]:
    """llama.cpp rotates adjacent rows of a head, and Hugging Face its two halves."""
    within_head = np.arange(head_size).reshape(2, -1).T.ravel()
    head_starts = np.arange(0, len(weights), head_size)
    return weights[np.add.outer(head_starts, within_head).ravel()]


def convert(folder: Path, output: Path) -> None:
    """Writes the model in `folder` to `output`."""
    config = json.loads((folder / "config.json").read_bytes())
    head_size = config["hidden_size"] // config["num_attention_heads"]
    names = gguf.TensorNameMap(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    writer = gguf.GGUFWriter(output, "llama")
    describe(writer, config)
    add_tokenizer(writer, folder)
    stored = (folder / "model.safetensors").read_bytes()
    for name, tensor in safetensors.deserialize(stored):  # type: ignore[no-untyped-call, unused-ignore]
        if tensor["dtype"] != "BF16":
            sys.exit(f"{name} is {tensor['dtype']}, and only BF16 is read")
        layer = name.removesuffix(".weight")
        weights = widen(tensor["data"], tensor["shape"])
        if layer.endswith(("q_proj", "k_proj")):
            weights = pair_rows(weights, head_size)
        # Norms must keep their full width.
        width = np.float16 if weights.ndim > 1 else np.float32
        writer.add_tensor(f"{names[layer]}.weight", weights.astype(width))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


if __name__ == "__main__":
    convert(*map(Path, sys.argv[1:]))
