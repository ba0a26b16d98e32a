"""Times decoding beside transformers on a GPU, with seeded bf16 weights in the shape of Llama 3.2 1B.

Needs torch and transformers, and no network.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import torch
from seeded import draw_prompts, save_model
from transformers import AutoModelForCausalLM, LlamaConfig, PreTrainedModel

CONTEXT = 1024
TOKENS = 128
# The last step reads a whole context.
PROMPT = CONTEXT - TOKENS + 1
BATCHES = [1, 8]
FORMS = ["", "--quantise int4", "--quantise int4 --quantise-output int4"]
CONFIG = LlamaConfig(
    num_hidden_layers=16,
    hidden_size=2048,
    intermediate_size=8192,
    num_attention_heads=32,
    num_key_value_heads=8,
    vocab_size=128256,
    max_position_embeddings=131072,
    rms_norm_eps=1e-5,
    tie_word_embeddings=True,
    rope_parameters={
        "rope_type": "llama3",
        "rope_theta": 500000.0,
        "factor": 32.0,
        "low_freq_factor": 1.0,
        "high_freq_factor": 4.0,
        "original_max_position_embeddings": 8192,
    },
)


class Clock:
    """A streamer for transformers, which notes when each step's tokens reach the host."""

    def __init__(self) -> None:
        self.times: list[float] = []

    def put(self, _tokens: torch.Tensor) -> None:
        self.times.append(time.perf_counter())

    def end(self) -> None:
        pass


def rate(times: list[float], batch: int) -> float:
    """Tokens a second from the first new token to the last, which leaves out the prompt."""
    return batch * (TOKENS - 1) / (times[-1] - times[-TOKENS])


def tilex_rate(command: list[str], texts: list[str], wanted: str) -> float:
    """The prompts are given twice, and the first batch compiles the kernels."""
    batch = len(texts)
    flags = ["--batch", str(batch), "--tokens", str(TOKENS), "--cache-type", "bf16", "--json"]
    done = subprocess.run(command + texts * 2 + flags, capture_output=True, text=True, check=False)
    if done.returncode != 0 or f"on the {wanted}" not in done.stderr:
        sys.exit(f"{command[0]} failed, or did not use the {wanted}: {done.stderr}")
    lines = map(json.loads, done.stdout.splitlines())
    return rate([line["seconds"] for line in lines if line["prompt"] == 2 * batch], batch)


def transformers_rate(model: PreTrainedModel, prompts: list[list[int]], cache: str | None) -> float:
    """The third run. With a static cache, `generate` compiles its step and replays it as a CUDA graph."""
    ids, clock = torch.tensor(prompts, device=model.device), Clock()
    torch.compiler.reset()
    for _ in range(3):
        model.generate(
            ids,
            attention_mask=torch.ones_like(ids),
            max_new_tokens=TOKENS,
            do_sample=False,
            cache_implementation=cache,
            streamer=clock,
        )
    return rate(clock.times, len(prompts))


def copy_speed(device: str) -> float:
    """Bytes a second, read and written."""
    source = torch.zeros(1 << 28, device=device)
    target, seconds = torch.empty_like(source), []
    for _ in range(5):
        torch.get_device_module(device).synchronize()
        start = time.perf_counter()
        for _ in range(10):
            target.copy_(source)
        torch.get_device_module(device).synchronize()
        seconds.append((time.perf_counter() - start) / 10)
    return float(2 * source.nbytes / min(seconds))


def measure(binary: Path, folder: Path, device: str, with_transformers: bool) -> None:
    save_model(CONFIG, folder, device)
    prompts = draw_prompts(CONFIG, [PROMPT] * max(BATCHES))
    model = AutoModelForCausalLM.from_pretrained(folder, dtype=torch.bfloat16).to(device)
    token_bytes = 4 * CONFIG.num_hidden_layers * CONFIG.num_key_value_heads * CONFIG.head_dim
    step_bytes = sum(weight.nbytes for weight in model.parameters())
    step_bytes += token_bytes * (CONTEXT - TOKENS // 2)
    speed = copy_speed(device)
    print(f"A copy moves {speed / 1e9:.0f} GB/s, and one request's step reads {step_bytes / 1e6:.0f} MB.\n")
    print("| Tokens a second | One request | Of the bf16 limit | Eight requests | Times one |")
    print("|---|--:|--:|--:|--:|")

    def show(name: str, rates: list[float]) -> None:
        one, eight = rates
        share = one * step_bytes / speed
        print(f"| {name} | {one:.0f} | {share:.0%} | {eight:.0f} | {eight / one:.2f} |", flush=True)

    flags, wanted = (["--cpu"], "CPU") if device == "cpu" else ([], "GPU")
    for form in FORMS:
        command = [str(binary), str(folder), *flags, *form.split()]
        rates = [tilex_rate(command, list(prompts)[:batch], wanted) for batch in BATCHES]
        show(f"tilex {form}".strip(), rates)
    for cache in [None, "static"] if with_transformers else []:
        rates = [transformers_rate(model, list(prompts.values())[:n], cache) for n in BATCHES]
        mode = "compiled" if torch._dynamo.utils.counters["stats"]["unique_graphs"] else "eager"
        show(f"transformers, {mode}, {cache or 'dynamic'} cache", rates)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path, help="a release build of generate")
    parser.add_argument("--alone", action="store_true", help="leave transformers out")
    options = parser.parse_args()
    if not options.binary.is_file():
        parser.error(f"there is no {options.binary}; run `cargo build --release`")
    if not torch.cuda.is_available():
        parser.error("torch finds no GPU")
    print(f"On the {torch.cuda.get_device_name()}, with torch {torch.__version__}.")
    with tempfile.TemporaryDirectory() as scratch, torch.no_grad():
        measure(options.binary.resolve(), Path(scratch), "cuda", not options.alone)


if __name__ == "__main__":
    main()
