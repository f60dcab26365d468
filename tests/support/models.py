"""Real `transformers` code that masks."""

from collections.abc import Callable
from typing import Any

import torch
import transformers


def generation() -> Callable[[], Any]:
    """Sampling from distilgpt2, with top-k and suppressed tokens. Gives the tokens and scores."""
    name = "distilbert/distilgpt2"
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    model = transformers.AutoModelForCausalLM.from_pretrained(name).eval()
    prompt = tokenizer(["The kiln was still warm when"] * 4, return_tensors="pt")

    def generate() -> Any:
        torch.manual_seed(0)
        done = model.generate(
            **prompt,
            do_sample=True,
            top_k=50,
            suppress_tokens=list(range(100, 4500, 50)),
            max_new_tokens=16,
            pad_token_id=tokenizer.eos_token_id,
            output_scores=True,
            return_dict_in_generate=True,
        )
        return done.sequences, *done.scores

    return generate


def image_merge() -> Callable[[], Any]:
    """A small LLaVA with random weights, on 256 image tokens among 320. Gives the logits."""
    small = {"num_hidden_layers": 2, "num_attention_heads": 4, "intermediate_size": 256}
    config = transformers.LlavaConfig(
        vision_config=transformers.CLIPVisionConfig(
            hidden_size=64, image_size=128, patch_size=8, **small
        ),
        text_config=transformers.LlamaConfig(hidden_size=512, vocab_size=1000, **small),
        image_token_index=999,
    )
    torch.manual_seed(0)
    model = transformers.LlavaForConditionalGeneration(config).eval()
    pixels, ids = torch.randn(2, 3, 128, 128), torch.randint(0, 999, (2, 320))
    ids[0, 5:261] = ids[1, 40:296] = 999

    def forward() -> Any:
        with torch.no_grad():
            return (model(input_ids=ids, pixel_values=pixels).logits,)

    return forward
