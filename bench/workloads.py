"""Whole tasks as single expressions, beside the best spellings of NumPy and PyTorch.

examples/workloads.c has the same tasks as a program.
"""

from collections.abc import Iterator
from typing import Any

import ml_dtypes
import numpy as np
import torch

from libopkiln import Array, Client
from race import Race, report_races, restorer, to_torch

rng = np.random.default_rng(0)
IMAGE_TOKEN = 151655


def logits(*shape: int) -> Array:
    return rng.standard_normal(shape, np.float32)


def image_tokens(client: Client) -> Iterator[Race]:
    embeds = logits(1, 2048, 3584).astype(ml_dtypes.bfloat16)
    image = logits(1024, 3584).astype(ml_dtypes.bfloat16)
    ids = rng.integers(0, IMAGE_TOKEN, (1, 2048, 1))
    ids[0, 300:1324] = IMAGE_TOKEN
    tembeds, timage, tids = map(to_torch, (embeds, image, ids))
    rows = torch.nonzero(tids.view(-1) == IMAGE_TOKEN).view(-1)
    ours = client.bind_expression(
        "masked_scatter(x, ids == token, image)",
        x=embeds,
        ids=ids,
        token=IMAGE_TOKEN,
        image=image,
        out=embeds,
    )

    def copy() -> Array:
        embeds[0, 300:1324] = image
        return embeds

    def scatter() -> Any:
        return tembeds.masked_scatter_((tids == IMAGE_TOKEN).expand_as(tembeds), timage)

    reset = restorer(embeds)
    yield Race("image tokens", ours, [], [scatter], None, reset)
    yield Race("image tokens, beside a plain copy", ours, [copy], [], 1 / 1.3, reset)
    index_copy = [lambda: tembeds[0].index_copy_(0, rows, timage)]
    yield Race("image tokens, beside index_copy_", ours, [], index_copy, 1 / 1.1, reset)


def suppress(client: Client) -> Race:
    scores, out, ids = logits(51865), logits(51865), np.arange(51865)
    banned = rng.choice(ids, 88, replace=False)
    tscores, tids, tbanned = map(to_torch, (scores, ids, banned))
    return Race(
        "suppress 88 of 51,865 tokens",
        client.bind_expression(
            "where(isin(ids, banned), -inf, scores)", ids=ids, banned=banned, scores=scores, out=out
        ),
        [lambda: np.where(np.isin(ids, banned), -np.inf, scores)],
        [lambda: torch.where(torch.isin(tids, tbanned), -torch.inf, tscores)],
        5,
    )


def top_k(client: Client) -> Race:
    x, out = logits(8, 151936), logits(8, 151936)
    kth = np.sort(x)[:, -50, None].copy()
    tx, tkth, tout, tlow = *map(to_torch, (x, kth, out)), torch.tensor(-torch.inf)
    return Race(
        "top-k",
        client.bind_expression("masked_fill(x, x < kth, -inf)", x=x, kth=kth, out=out),
        [lambda: np.where(x < kth, -np.inf, x)],
        [
            lambda: tx.masked_fill(tx < tkth, -torch.inf),
            lambda: torch.where(tx < tkth, tlow, tx, out=tout),
        ],
        4,
    )


def grammar(client: Client, share_masked: float) -> Race:
    x, allowed = logits(64, 128000), rng.random((64, 128000)) >= share_masked
    bits = np.packbits(allowed, axis=1, bitorder="little").view(np.int32)
    tx, tbits, shifts = to_torch(x), to_torch(bits), torch.arange(32, dtype=torch.int32)

    def unpack() -> Array:
        return np.unpackbits((~bits).view(np.uint8), axis=1, bitorder="little").view(bool)

    def put() -> Array:
        np.putmask(x, unpack(), -np.inf)
        return x

    def copy_where() -> Array:
        np.copyto(x, -np.inf, where=unpack())
        return x

    def fill() -> Any:
        return tx.masked_fill_((tbits.unsqueeze(-1) >> shifts & 1).view(64, -1) == 0, -torch.inf)

    return Race(
        f"grammar mask, {share_masked:.0%} masked",
        client.bind_expression("masked_fill(x, ~unpackbits(bits), -inf)", x=x, bits=bits, out=x),
        [put, copy_where],
        [fill],
        8,
        restorer(x),
    )


def clouds(client: Client) -> Iterator[Race]:
    band = rng.integers(0, 10000, (5490, 5490), np.uint16)
    classes = rng.integers(0, 12, band.shape, np.uint8)

    def by_isin() -> Array:
        band[np.isin(classes, [3, 8, 9, 10])] = 0
        return band

    def by_arithmetic() -> Array:
        clear = (classes != 3) & ((classes < 8) | (classes > 10))
        product: Array = np.multiply(band, clear, out=band)
        return product

    ours = "masked_fill(band, isin(classes, [3, 8, 9, 10]), 0)"
    bound = client.bind_expression(ours, band=band, classes=classes, out=band)
    yield Race("cloud mask", bound, [by_isin], [], 20, restorer(band))
    yield Race("cloud mask, beside a product", bound, [by_arithmetic], [], 20, restorer(band))


def row_filter(client: Client) -> Race:
    n = 6_000_000
    day, quantity = rng.integers(0, 2526, n, np.int32), rng.integers(1, 51, n).astype(np.float64)
    discount, price = rng.integers(0, 11, n) / 100, rng.random(n) * 1e5
    columns = {"day": day, "discount": discount, "quantity": quantity, "price": price}

    def mask(day: Any, discount: Any, quantity: Any, price: Any) -> Any:
        return (
            (day >= 730) & (day < 1095) & (discount >= 0.05) & (discount <= 0.07) & (quantity < 24)
        )

    tcolumns = {name: to_torch(column) for name, column in columns.items()}
    return Race(
        "filter 6 M rows",
        client.bind_expression(
            "masked_select(price, (730 <= day < 1095) & (0.05 <= discount <= 0.07)"
            " & (quantity < 24))",
            day=day,
            discount=discount,
            quantity=quantity,
            price=price,
        ),
        [lambda: price[mask(**columns)], lambda: np.compress(mask(**columns), price)],
        [lambda: torch.masked_select(tcolumns["price"], mask(**tcolumns))],
        2.5,
    )


def races(client: Client) -> Iterator[Race]:
    yield from image_tokens(client)
    yield suppress(client)
    yield top_k(client)
    yield grammar(client, 0.01)
    yield grammar(client, 0.94)
    yield from clouds(client)
    yield row_filter(client)


def report(client: Client) -> None:
    report_races("Workloads, one thread, in microseconds", races(client))
