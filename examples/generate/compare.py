"""Compares `generate` with transformers in f32, and exits with 1 if they differ.

Needs torch and transformers. README.md explains the table that it prints.
"""

import argparse
import copy
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import torch
from huggingface_hub import snapshot_download
from safetensors import safe_open
from tokenizers import Tokenizer, models, pre_tokenizers
from transformers import AutoTokenizer, LlamaConfig, LlamaForCausalLM

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
QUESTIONS = [
    "Explain why the sky is blue.",
    "Write a Python function that checks whether a number is prime.",
    "Tell me a story about a lighthouse keeper.",
]
TOKENS = 50
# The worst error of a logit, as a share of the largest logit.
TOLERANCE = 1e-4
FORMS = ["plain", "fp8", "int4"]


@dataclass
class Run:
    """What `generate --record` saves."""

    device: str
    weight_bytes: int
    prompt: list[int]
    tokens: list[int]
    seconds: list[float]
    logits: torch.Tensor


class Clock:
    """A streamer for transformers, which notes when each token reaches the host."""

    def __init__(self) -> None:
        self.times: list[float] = []

    def put(self, _tokens: torch.Tensor) -> None:
        self.times.append(time.perf_counter())

    def end(self) -> None:
        pass


def chat_prompts(folder: Path) -> dict[str, list[int]]:
    tokenizer = AutoTokenizer.from_pretrained(folder)
    chats = [[{"role": "user", "content": question}] for question in QUESTIONS]
    texts = tokenizer.apply_chat_template(chats, tokenize=False, add_generation_prompt=True)
    return {text: tokenizer.encode(text) for text in texts}


def save_seeded_model(folder: Path, device: str) -> dict[str, list[int]]:
    """Saves random weights in MODEL's configuration, with words for tokens. Returns a prompt."""
    config = LlamaConfig(
        num_hidden_layers=30,
        hidden_size=576,
        intermediate_size=1536,
        num_attention_heads=9,
        num_key_value_heads=3,
        vocab_size=49152,
        max_position_embeddings=8192,
        rms_norm_eps=1e-5,
        rope_theta=100000.0,
        tie_word_embeddings=True,
        initializer_range=1 / 24,
        eos_token_id=None,
    )
    torch.manual_seed(0)
    with torch.device(device):
        model = LlamaForCausalLM(config)
    for name, weight in model.named_parameters():
        if "norm" in name:
            weight.uniform_(0.5, 1.5)
    model.to(torch.bfloat16).save_pretrained(folder)

    words = {f"t{token}": token for token in range(config.vocab_size)}
    tokenizer = Tokenizer(models.WordLevel(words, unk_token="t0"))
    tokenizer.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    tokenizer.save(str(folder / "tokenizer.json"))
    prompt = torch.randint(config.vocab_size, (32,)).tolist()
    return {" ".join(f"t{token}" for token in prompt): prompt}


def run_tilex(command: list[str], form: str) -> Run:
    with tempfile.TemporaryDirectory() as scratch:
        path = f"{scratch}/record.safetensors"
        flags = ["--tokens", str(TOKENS), "--record", path]
        flags += [] if form == "plain" else ["--quantise", form]
        done = subprocess.run(command + flags, capture_output=True, text=True, check=False)
        if done.returncode != 0:
            sys.exit(f"{command[0]} failed: {done.stderr}")
        with safe_open(path, "pt") as record:
            return Run(
                device=record.metadata()["device"],
                weight_bytes=int(record.metadata()["weight_bytes"]),
                prompt=record.get_tensor("prompt").tolist(),
                tokens=record.get_tensor("tokens").tolist(),
                seconds=record.get_tensor("seconds").tolist(),
                logits=record.get_tensor("logits").clone(),
            )


def run_transformers(model: LlamaForCausalLM, prompt: list[int]) -> tuple[list[int], list[float]]:
    """The greedy tokens, and the time from each to the next."""
    ids, clock = torch.tensor([prompt], device=model.device), Clock()
    text = model.generate(
        ids,
        attention_mask=torch.ones_like(ids),
        max_new_tokens=TOKENS,
        do_sample=False,
        streamer=clock,
    )
    return text[0, len(prompt) :].tolist(), [end - start for start, end in pairwise(clock.times)]


def divide(x: torch.Tensor, divisor: float) -> torch.Tensor:
    """On a GPU, torch would multiply by a plain number's reciprocal, which rounds differently."""
    return x / torch.full_like(x, divisor)


def rounded(weight: torch.Tensor, form: str) -> torch.Tensor:
    """What a matrix's codes decode to."""
    if form == "fp8":
        scale = divide(weight.abs().amax(1, keepdim=True), 448)
        return (weight / scale).clamp(-448, 448).to(torch.float8_e4m3fn).float() * scale
    groups = weight.reshape(-1, 32)
    low = groups.amin(1, keepdim=True).clamp(max=0)
    high = groups.amax(1, keepdim=True).clamp(min=0)
    scale = divide(high - low, 15).clamp(min=2**-14).half().float()
    zero = (-low / scale).round().clamp(0, 15)
    codes = ((groups / scale).round() + zero).clamp(0, 15)
    return ((codes - zero) * scale).reshape_as(weight)


def in_form(model: LlamaForCausalLM, form: str) -> LlamaForCausalLM:
    if form == "plain":
        return model
    model = copy.deepcopy(model)
    for name, weight in model.named_parameters():
        if "_proj" in name:
            weight.copy_(rounded(weight, form))
    return model


def logits_along(model: LlamaForCausalLM, run: Run) -> torch.Tensor:
    """The model's logits for each of a run's tokens, given the run's own text before it."""
    ids = torch.tensor([run.prompt + run.tokens[:-1]], device=model.device)
    return model(ids).logits[0, len(run.prompt) - 1 :].cpu()


def logit_error(model: LlamaForCausalLM, run: Run) -> torch.Tensor:
    expected = logits_along(model, run)
    return (run.logits - expected).abs().max() / expected.abs().max()


def same_choices(model: LlamaForCausalLM, run: Run) -> int:
    return int((logits_along(model, run).argmax(1) == torch.tensor(run.tokens)).sum())


def same_start(found: list[int], expected: list[int]) -> int:
    matches = [ours == theirs for ours, theirs in zip(found, expected)]
    return [*matches, False].index(False)


def rate(times: list[list[float]]) -> str:
    return f"{1 / statistics.median(each for seconds in times for each in seconds):.1f}"


def compare(binary: Path, folder: Path, prompts: dict[str, list[int]], device: str) -> list[str]:
    """Prints the table, and returns what is wrong."""
    model = LlamaForCausalLM.from_pretrained(folder).float().to(device)
    greedy = [run_transformers(model, prompt) for prompt in prompts.values()]
    size = sum(weight.nbytes for weight in model.parameters())
    print("| Form | Weights, MB | Tokens a second | Logit error | Same start | Same choice |")
    print("|---|---|---|---|---|---|")
    print(f"| transformers, f32 | {size / 1e6:.0f} | {rate([run[1] for run in greedy])} | | | |")

    faults = []
    flags, wanted = (["--cpu"], "CPU") if device == "cpu" else ([], "GPU")
    for form in FORMS:
        runs = [run_tilex([str(binary), str(folder), text, *flags], form) for text in prompts]
        reference = in_form(model, form)
        error = float(torch.stack([logit_error(reference, run) for run in runs]).max())
        starts = [same_start(run.tokens, tokens) for run, (tokens, _) in zip(runs, greedy)]
        choices = sum(same_choices(model, run) for run in runs)
        print(
            f"| tilex, {form} | {runs[0].weight_bytes / 1e6:.0f} "
            f"| {rate([run.seconds for run in runs])} | {error:.1e} | {', '.join(map(str, starts))} "
            f"| {choices} of {sum(len(run.tokens) for run in runs)} |",
            flush=True,
        )
        checks = {
            f"ran on the {runs[0].device}": runs[0].device.startswith(wanted),
            "the prompts' tokens differ": [run.prompt for run in runs] == list(prompts.values()),
            f"the logits differ by more than {TOLERANCE}": error <= TOLERANCE,
            "the greedy tokens differ": form != "plain" or min(starts) == TOKENS,
        }
        faults += [f"{form}: {fault}" for fault, holds in checks.items() if not holds]
    print(f"\nOn the {runs[0].device}, with torch {torch.__version__}")
    return faults


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path, help="a release build of generate")
    parser.add_argument("--seeded", action="store_true", help=f"random weights, not {MODEL}")
    parser.add_argument("--cpu", action="store_true", help="use the CPU, not the GPU")
    options = parser.parse_args()
    device = "cpu" if options.cpu else "cuda"
    if not options.binary.is_file():
        parser.error(f"there is no {options.binary}; run `cargo build --release`")
    if not options.cpu and not torch.cuda.is_available():
        parser.error("torch finds no GPU; add --cpu")

    with tempfile.TemporaryDirectory() as scratch, torch.no_grad():
        if options.seeded:
            folder = Path(scratch)
            prompts = save_seeded_model(folder, device)
        else:
            folder = Path(snapshot_download(MODEL, allow_patterns=["*.json", "model.safetensors"]))
            prompts = chat_prompts(folder)
        faults = compare(options.binary.resolve(), folder, prompts, device)
    if faults:
        sys.exit("\n".join(faults))


if __name__ == "__main__":
    main()
