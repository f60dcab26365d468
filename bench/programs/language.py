"""Language models from `transformers`. Builds that only read their weights share one copy."""

import copy
import functools
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from peers import transformers
from programs.program import Compiler, Program, eager

DISTILGPT2 = "distilbert/distilgpt2"
MINILM = "sentence-transformers/all-MiniLM-L6-v2"
TEXT = (
    "The kiln was still warm when the potter came back to see how the glaze had taken, and she "
    "lifted out the bowls one at a time, turned each of them to the light, and set the cracked "
    "ones aside on a shelf by the door."
)


@functools.cache
def pretrained(kind: Any, name: str) -> Any:
    return kind.from_pretrained(name)


def generation(compiled: Compiler = eager, *, batch: int) -> Program:
    """distilgpt2 samples 8 tokens after a prompt of 8.

    As `transformers` advises, the cache is static and `forward` is what is compiled.
    """
    tokenizer = pretrained(transformers.AutoTokenizer, DISTILGPT2)
    model = copy.copy(pretrained(transformers.AutoModelForCausalLM, DISTILGPT2))
    model.forward = compiled(model.forward)
    prompts = torch.tensor(tokenizer(TEXT).input_ids).unfold(0, 8, 1)[:batch].contiguous()

    def generate(input_ids: Tensor, attention_mask: Tensor) -> Any:
        torch.manual_seed(0)
        return model.generate(
            input_ids=input_ids,
            attention_mask=attention_mask,
            do_sample=True,
            top_k=50,
            top_p=0.9,
            repetition_penalty=1.2,
            max_new_tokens=8,
            cache_implementation="static",
            pad_token_id=tokenizer.eos_token_id,
        )

    return Program(generate, (prompts, torch.ones_like(prompts)))


def embedding(compiled: Compiler = eager) -> Program:
    """MiniLM embeds 16 padded sentences, each as the mean of its own tokens."""
    tokenizer = pretrained(transformers.AutoTokenizer, MINILM)
    model = pretrained(transformers.AutoModel, MINILM)
    words = TEXT.split()
    sentences = [" ".join(words[: len(words) - 2 * i]) for i in range(16)]
    batch = tokenizer(sentences, padding=True, return_tensors="pt")

    def embed(input_ids: Tensor, attention_mask: Tensor) -> Tensor:
        tokens = model(input_ids=input_ids, attention_mask=attention_mask).last_hidden_state
        mask = attention_mask.unsqueeze(-1).expand(tokens.size()).float()
        return F.normalize((tokens * mask).sum(1) / mask.sum(1).clamp(min=1e-9), dim=1)

    return Program(torch.no_grad()(compiled(embed)), (batch.input_ids, batch.attention_mask))


@functools.cache
def small_llama() -> Any:
    torch.manual_seed(0)
    config = transformers.LlamaConfig(
        vocab_size=8192,
        hidden_size=512,
        intermediate_size=1376,
        num_hidden_layers=4,
        num_attention_heads=8,
        num_key_value_heads=4,
    )
    return transformers.LlamaForCausalLM(config).eval()


def decoder(compiled: Compiler = eager) -> Program:
    """A Llama of four layers, with random weights, gives the logits of 2 x 256 tokens."""
    model = compiled(small_llama())

    @torch.no_grad()  # type: ignore[untyped-decorator]
    def logits(input_ids: Tensor) -> Any:
        return model(input_ids=input_ids, use_cache=False).logits

    torch.manual_seed(0)
    return Program(logits, (torch.randint(8192, (2, 256)),))


def training(compiled: Compiler = eager) -> Program:
    """A GPT-2 of two layers, with random weights, takes a step of AdamW on 4 x 128 tokens.

    It has no dropout, since Inductor would draw other numbers and its answer could not be checked.
    """
    torch.manual_seed(0)
    config = transformers.GPT2Config(
        vocab_size=8192,
        n_positions=128,
        n_embd=256,
        n_layer=2,
        n_head=4,
        embd_pdrop=0.0,
        attn_pdrop=0.0,
        resid_pdrop=0.0,
        bos_token_id=0,
        eos_token_id=0,
        use_cache=False,
    )
    model = transformers.GPT2LMHeadModel(config).train()
    optimizer = torch.optim.AdamW(model.parameters(), lr=3e-4, weight_decay=0.1)
    forward, update = compiled(model), compiled(lambda: optimizer.step())

    def step(input_ids: Tensor) -> Any:
        optimizer.zero_grad()
        loss = forward(input_ids=input_ids, labels=input_ids).loss
        loss.backward()
        norm = torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        update()
        return loss.detach(), norm

    return Program(step, (torch.randint(8192, (4, 128)),))
