"""Times reading a prompt and decoding beside transformers and llama.cpp, in CPU seconds on one thread.

Needs torch, transformers and gguf, and llama.cpp's `llama-bench` on the path.
"""

import argparse
import os
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import gguf
import torch
from huggingface_hub import snapshot_download
from tokenizers import Tokenizer
from transformers import AutoModelForCausalLM, PreTrainedModel

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
PROMPT = 382
TOKENS = 128


def cpu_seconds(work: Callable[[], object]) -> float:
    """The least of three runs, with the processes that it starts."""

    def now() -> float:
        children = resource.getrusage(resource.RUSAGE_CHILDREN)
        return time.process_time() + children.ru_utime + children.ru_stime

    def once() -> float:
        start = now()
        work()
        return now() - start

    return min(once() for _ in range(3))


def show(name: str, program: Callable[[int, int], None]) -> None:
    """`program` reads a prompt and adds tokens. A short run has the costs of starting, which are taken off."""
    sizes = [(8, 1), (8 + PROMPT, 1), (8, 1 + TOKENS)]
    short, reading, decoding = (cpu_seconds(partial(program, *each)) for each in sizes)
    print(f"| {name} | {reading - short:.2f} | {TOKENS / (decoding - short):.1f} |", flush=True)


def run(*command: object) -> str:
    environment = {**os.environ, "RAYON_NUM_THREADS": "1"}
    words = list(map(str, command))
    done = subprocess.run(words, capture_output=True, text=True, env=environment, check=False)
    if done.returncode != 0:
        sys.exit(f"{words[0]} failed: {done.stderr}")
    return done.stdout


def save_gguf(model: PreTrainedModel, form: str, path: Path) -> None:
    """For timing only: it has no tokenizer, and RoPE's pairs are not put in llama.cpp's order."""
    config, writer = model.config, gguf.GGUFWriter(path, "llama")
    writer.add_block_count(config.num_hidden_layers)
    writer.add_context_length(config.max_position_embeddings)
    writer.add_embedding_length(config.hidden_size)
    writer.add_feed_forward_length(config.intermediate_size)
    writer.add_head_count(config.num_attention_heads)
    writer.add_head_count_kv(config.num_key_value_heads)
    writer.add_layer_norm_rms_eps(config.rms_norm_eps)
    writer.add_vocab_size(config.vocab_size)
    writer.add_tokenizer_model("no_vocab")
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config.num_hidden_layers)
    for name, weight in model.named_parameters():
        kind = gguf.GGMLQuantizationType[form if weight.dim() == 2 else "F32"]
        data = gguf.quantize(weight.detach().numpy(), kind)
        writer.add_tensor(names.get_name(name, try_suffixes=[".weight"]), data, raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path, help="a release build of generate")
    binary = parser.parse_args().binary.resolve()
    if not binary.is_file() or not shutil.which("llama-bench"):
        parser.error(f"it needs both {binary} and llama-bench")
    torch.set_num_threads(1)
    folder = Path(snapshot_download(MODEL, allow_patterns=["*.json", "model.safetensors"]))
    model = AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    counting = tokenizer.encode(", ".join(map(str, range(1, 400)))).ids

    def tilex(prompt: int, tokens: int) -> None:
        text = tokenizer.decode(counting[:prompt])
        lines = run(binary, folder, text, "--cpu", "--json", "--tokens", tokens).splitlines()
        assert len(lines) == tokens, "the text ended early"

    def transformers(prompt: int, tokens: int) -> None:
        ids = torch.tensor([counting[:prompt]])
        lengths = {"min_new_tokens": tokens, "max_new_tokens": tokens}
        model.generate(ids, attention_mask=torch.ones_like(ids), do_sample=False, **lengths)

    def llama(path: Path, prompt: int, tokens: int) -> None:
        run("llama-bench", "-m", path, "-t", 1, "-r", 1, "--no-warmup", "-p", prompt, "-n", tokens)

    print(f"| | A prompt of {PROMPT}, seconds | Decoding, tokens a second |\n|---|--:|--:|")
    show("tilex, bf16", tilex)
    show("transformers, f32", transformers)
    for form in ["F32", "BF16"]:
        with tempfile.TemporaryDirectory() as scratch:
            save_gguf(model, form, path := Path(scratch, "model.gguf"))
            show(f"llama.cpp, {form.lower()}", partial(llama, path))


if __name__ == "__main__":
    main()
