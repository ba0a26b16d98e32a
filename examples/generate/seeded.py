"""Saves models of random weights, whose tokens are the words `t0`, `t1` and so on."""

from pathlib import Path

import torch
from tokenizers import Tokenizer, models, pre_tokenizers
from transformers import AutoModelForCausalLM, PretrainedConfig


def save_model(config: PretrainedConfig, folder: Path, device: str, shard: str = "50GB") -> None:
    """The weights are bf16, in files of at most `shard`. No token ends a text."""
    config.bos_token_id = config.eos_token_id = None
    torch.manual_seed(0)
    with torch.device(device):
        model = AutoModelForCausalLM.from_config(config)
    for name, weight in model.named_parameters():
        if "norm" in name:
            weight.data.uniform_(0.5, 1.5)
        elif "bias" in name:
            weight.data.normal_()
    model.to(torch.bfloat16).save_pretrained(folder, max_shard_size=shard)

    vocabulary = {f"t{token}": token for token in range(config.vocab_size)}
    tokenizer = Tokenizer(models.WordLevel(vocabulary, unk_token="t0"))
    tokenizer.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    tokenizer.save(str(folder / "tokenizer.json"))


def draw_prompts(config: PretrainedConfig, lengths: list[int]) -> dict[str, list[int]]:
    """The text and the tokens of each."""
    prompts = [torch.randint(config.vocab_size, (length,)).tolist() for length in lengths]
    return {" ".join(f"t{token}" for token in prompt): prompt for prompt in prompts}
