"""Compares `generate` on a batch with transformers in f32 on each prompt, and exits with 1 if they differ.

Needs torch and transformers. README.md explains the table that it prints.
"""

import argparse
import copy
import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import torch
from huggingface_hub import snapshot_download
from safetensors import safe_open
from seeded import draw_prompts, save_model
from transformers import (
    AutoModelForCausalLM,
    AutoTokenizer,
    LlamaConfig,
    MistralConfig,
    PreTrainedModel,
    Qwen2Config,
    RepetitionPenaltyLogitsProcessor,
)

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
QUESTIONS = [
    "Hi!",
    "What is 2 + 2?",
    "Explain why the sky is blue.",
    "Tell me a story about a lighthouse keeper.",
    "Write a Python function that checks whether a number is prime.",
    "Translate this into French, and then explain each word: The cat sleeps on the warm roof.",
    (
        "I have three eggs, some flour, half a litre of milk and an apple. My guests come in an "
        "hour, and one of them dislikes anything sweet. What should I cook, and how?"
    ),
    "Summarise this in one sentence. "
    + " ".join(f"On day {day}, the river rose by {3 * day} cm." for day in range(1, 13)),
]
# Of seeded prompts: on both sides of a page, of a piece of a prompt, and of a span of attention.
LENGTHS = [1, 2, 16, 17, 33, 64, 65, 150]
TOKENS = 50
# The worst error of a logit, as a share of the largest logit.
TOLERANCE = 1e-4
FORMS = ["plain", "fp8", "int4"]

Prompts = dict[str, list[int]]


@dataclass
class Run:
    """What `generate --record` saves of one prompt."""

    prompt: list[int]
    tokens: list[int]
    logits: torch.Tensor


def chat_prompts(folder: Path) -> Prompts:
    tokenizer = AutoTokenizer.from_pretrained(folder)
    chats = [[{"role": "user", "content": question}] for question in QUESTIONS]
    texts = tokenizer.apply_chat_template(chats, tokenize=False, add_generation_prompt=True)
    return {text: tokenizer.encode(text) for text in texts}


def seeded_folders(scratch: Path, device: str) -> Iterator[tuple[Path, Prompts]]:
    """Small models in several files each: with Llama 3's RoPE, a window, and Qwen2's biases and penalty."""
    sizes = {
        "num_hidden_layers": 3,
        "hidden_size": 192,
        "intermediate_size": 512,
        "num_attention_heads": 6,
        "num_key_value_heads": 2,
        "vocab_size": 1000,
        "max_position_embeddings": 512,
        "initializer_range": 0.08,
    }
    rope = {
        "rope_type": "llama3",
        "rope_theta": 5000.0,
        "factor": 8.0,
        "low_freq_factor": 1.0,
        "high_freq_factor": 4.0,
        "original_max_position_embeddings": 64,
    }
    for config, generation in [
        (LlamaConfig(**sizes, rope_parameters=rope, tie_word_embeddings=True), {}),
        (MistralConfig(**sizes, sliding_window=24), {}),
        (Qwen2Config(**sizes), {"repetition_penalty": 1.1}),
    ]:
        folder = scratch / config.model_type
        save_model(config, folder, device, shard="500KB")
        (folder / "generation_config.json").write_text(json.dumps(generation))
        yield folder, draw_prompts(config, LENGTHS)


def run_tilex(command: list[str], count: int) -> tuple[list[Run], dict[str, str]]:
    with tempfile.TemporaryDirectory() as scratch:
        path = f"{scratch}/record.safetensors"
        flags = ["--tokens", str(TOKENS), "--record", path]
        done = subprocess.run(command + flags, capture_output=True, text=True, check=False)
        if done.returncode != 0:
            sys.exit(f"{command[0]} failed: {done.stderr}")
        with safe_open(path, "pt") as record:
            runs = [
                Run(
                    prompt=record.get_tensor(f"prompt{ending}").tolist(),
                    tokens=record.get_tensor(f"tokens{ending}").tolist(),
                    logits=record.get_tensor(f"logits{ending}").clone(),
                )
                for ending in ["", *(f".{number}" for number in range(2, count + 1))]
            ]
            return runs, record.metadata()


def greedy_tokens(model: PreTrainedModel, prompt: list[int]) -> list[int]:
    ids = torch.tensor([prompt], device=model.device)
    mask = torch.ones_like(ids)
    text = model.generate(ids, attention_mask=mask, max_new_tokens=TOKENS, do_sample=False)
    return list(text[0, len(prompt) :].tolist())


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


def in_form(model: PreTrainedModel, form: str) -> PreTrainedModel:
    if form == "plain":
        return model
    model = copy.deepcopy(model)
    for name, weight in model.named_parameters():
        if name.endswith("_proj.weight"):
            weight.copy_(rounded(weight, form))
    return model


def logits_along(model: PreTrainedModel, run: Run) -> torch.Tensor:
    """The model's logits for each of a run's tokens, given the run's own text before it."""
    ids = torch.tensor([run.prompt + run.tokens[:-1]], device=model.device)
    logits = model(ids).logits
    penalise = RepetitionPenaltyLogitsProcessor(model.generation_config.repetition_penalty or 1.0)
    ends = range(len(run.prompt), ids.shape[1] + 1)
    return torch.cat([penalise(ids[:, :end], logits[:, end - 1]) for end in ends]).cpu()


def logit_error(model: PreTrainedModel, run: Run) -> torch.Tensor:
    expected = logits_along(model, run)
    return (run.logits - expected).abs().max() / expected.abs().max()


def same_choices(model: PreTrainedModel, run: Run) -> int:
    return int((logits_along(model, run).argmax(1) == torch.tensor(run.tokens)).sum())


def compare(binary: Path, folder: Path, prompts: Prompts, device: str) -> list[str]:
    """Prints a row of the table for each form, and returns what is wrong."""
    model = AutoModelForCausalLM.from_pretrained(folder).float().to(device)
    greedy = [greedy_tokens(model, prompt) for prompt in prompts.values()]
    flags, wanted = (["--cpu"], "CPU") if device == "cpu" else ([], "GPU")
    faults = []
    for form in FORMS:
        quantise = [] if form == "plain" else ["--quantise", form]
        command = [str(binary), str(folder), *prompts, *flags, *quantise]
        runs, metadata = run_tilex(command, len(prompts))
        reference, name = in_form(model, form), f"{model.config.model_type}, {form}"
        error = float(torch.stack([logit_error(reference, run) for run in runs]).max())
        same_texts = sum(run.tokens == tokens for run, tokens in zip(runs, greedy))
        choices = sum(same_choices(model, run) for run in runs)
        print(
            f"| {name} | {int(metadata['weight_bytes']) / 1e6:.0f} | {error:.1e} "
            f"| {same_texts} of {len(runs)} | {choices} of {sum(len(run.tokens) for run in runs)} |",
            flush=True,
        )
        checks = {
            f"ran on the {metadata['device']}": metadata["device"].startswith(wanted),
            "the prompts' tokens differ": [run.prompt for run in runs] == list(prompts.values()),
            f"the logits differ by more than {TOLERANCE}": error <= TOLERANCE,
            "the greedy tokens differ": form != "plain" or same_texts == len(runs),
        }
        faults += [f"{name}: {fault}" for fault, holds in checks.items() if not holds]
    return faults


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path, help="a release build of generate")
    parser.add_argument("--seeded", action="store_true", help=f"small random models, not {MODEL}")
    parser.add_argument("--cpu", action="store_true", help="use the CPU, not the GPU")
    options = parser.parse_args()
    device = "cpu" if options.cpu else "cuda"
    if not options.binary.is_file():
        parser.error(f"there is no {options.binary}; run `cargo build --release`")
    if not options.cpu and not torch.cuda.is_available():
        parser.error("torch finds no GPU; add --cpu")

    with tempfile.TemporaryDirectory() as scratch, torch.no_grad():
        if options.seeded:
            cases = list(seeded_folders(Path(scratch), device))
        else:
            folder = Path(snapshot_download(MODEL, allow_patterns=["*.json", "model.safetensors"]))
            cases = [(folder, chat_prompts(folder))]
        print("| Model | Weights, MB | Logit error | Same text | Same choice |")
        print("|---|--:|--:|--:|--:|")
        binary = options.binary.resolve()
        faults = [fault for case in cases for fault in compare(binary, *case, device)]
    if faults:
        sys.exit("\n".join(faults))


if __name__ == "__main__":
    main()
