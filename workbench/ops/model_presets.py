"""The weight matrices of common models, for those who do not have the file."""

import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path


@dataclass(frozen=True)
class Preset:
    """A decoder with grouped-query attention and a gated feed-forward block, dense or of experts."""

    type: str
    layers: int
    width: int
    heads: int
    kv_heads: int
    head_size: int
    feed_forward: int
    vocabulary: int
    tied: bool = False
    experts: int = 0
    experts_used: int = 0
    expert_type: str | None = None

    def matrices(self) -> Iterator[tuple[str, str, tuple[int, ...]]]:
        """The name, type and shape of each, as its GGUF file would have them."""
        yield "token_embd.weight" if self.tied else "output.weight", self.type, (self.vocabulary, self.width)
        for layer in range(self.layers):
            for name, type, shape in self._layer():
                yield f"blk.{layer}.{name}.weight", type, shape

    def _layer(self) -> Iterator[tuple[str, str, tuple[int, ...]]]:
        queries, keys = self.heads * self.head_size, self.kv_heads * self.head_size
        yield "attn_q", self.type, (queries, self.width)
        yield "attn_k", self.type, (keys, self.width)
        yield "attn_v", self.type, (keys, self.width)
        yield "attn_output", self.type, (self.width, queries)
        up = self.feed_forward, self.width
        for name, shape in {"ffn_gate": up, "ffn_up": up, "ffn_down": up[::-1]}.items():
            if self.experts:
                yield f"{name}_exps", self.expert_type or self.type, (self.experts, *shape)
            else:
                yield name, self.type, shape
        if self.experts:
            yield "ffn_gate_inp", "f32", (self.experts, self.width)


@cache
def presets() -> dict[str, Preset]:
    tables = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
    return {name: Preset(**table) for name, table in tables.items()}
