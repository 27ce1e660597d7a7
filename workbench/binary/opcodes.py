"""Which instruction stands where, for millions of them a second.

Disassembly takes several microseconds an instruction, which is minutes for two libraries. But an instruction's size
and mnemonic depend only on its opcode and on whether an operand says that more words follow. So those bits are made
into a key, and LLVM is asked once for each key. The layouts below hold from gfx8 to gfx12.
"""

import threading
from functools import cache
from typing import NamedTuple

import numpy as np

from workbench.binary.disassembler import DISASSEMBLER, UNDECODABLE
from workbench.errors import InputError

LONGEST_INSTRUCTION_WORDS = 5
LITERAL = 255
PAST_ALL_KEYS = 1 << 40


def _opcode_masks() -> np.ndarray:
    """The bits that can hold an opcode, by a word's top nine. Bit 8 tells a VGPR from the operands below."""
    masks = np.empty(512, np.int64)
    masks[0x000:0x0F8] = 0xFE000100  # VOP2
    masks[0x0F8:0x0FC] = 0xFFFE0100  # VOPC
    masks[0x0FC:0x100] = 0xFE01FF00  # VOP1
    masks[0x100:0x17D] = 0xFF800000  # SOP2, SOPK
    masks[0x17D] = 0xFF80FF00  # SOP1
    masks[0x17E:0x180] = 0xFFFF0000  # SOPC, SOPP
    masks[0x180:0x200] = 0xFFFFE100  # every encoding of two words or more
    masks[0x1E0:0x1E8] = 0xFFFFE007  # MIMG, whose low bits count its extra words
    return masks


OPCODE_MASKS = _opcode_masks()
# The source operands that are followed by a word: DPP8 twice, SDWA, DPP, a 64-bit literal and a literal.
EXTENSIONS = np.zeros(512, np.int64)
EXTENSIONS[[233, 234, 249, 250, 254, LITERAL]] = [1, 2, 3, 4, 5, 6]


class Scan(NamedTuple):
    starts: np.ndarray  # the index of each instruction's first word
    opcodes: np.ndarray  # each instruction's index in its scanner's `mnemonics`


class Scanner:
    def __init__(self, target: str, wave_size: int) -> None:
        self.target, self.wave_size = target, wave_size
        self.mnemonics = [UNDECODABLE]  # a VOPD pair reads `v_dual_a v_dual_b`
        self._known = {PAST_ALL_KEYS: 0}  # by key, an entry: 8 × the opcode + the length in words
        self._sorted = np.array([[PAST_ALL_KEYS], [0]])
        self._tables: dict[tuple[str, ...], np.ndarray] = {}
        self._lock = threading.Lock()

    def scan(self, words: np.ndarray) -> Scan:
        keys = _keys(words)
        entries = self._recall_all(keys)
        if entries is None:
            entries = self._walk(keys, words)
        opcodes, lengths = entries >> 3, entries & 7
        if lengths.sum() > len(words):
            raise InputError("corrupt: a function ends in the middle of an instruction")
        return Scan(lengths.cumsum() - lengths, opcodes)

    def starting_with(self, prefixes: tuple[str, ...]) -> np.ndarray:
        """For each opcode met so far, whether its mnemonic does."""
        if len(self._tables.get(prefixes, ())) < len(self.mnemonics):
            self._tables[prefixes] = np.array([mnemonic.startswith(prefixes) for mnemonic in self.mnemonics])
        return self._tables[prefixes]

    def _recall_all(self, keys: np.ndarray) -> np.ndarray | None:
        """Every instruction's entry at once, unless one of them has not been met before."""
        known_keys, known_entries = self._sorted
        places = known_keys.searchsorted(keys)
        entries = known_entries[places] * (known_keys[places] == keys)
        entries = entries[_starts(entries & 7)]
        return entries if entries.all() else None

    def _walk(self, keys: np.ndarray, words: np.ndarray) -> np.ndarray:
        entries, listed, at = [], keys.tolist(), 0
        with self._lock:
            while at < len(listed):
                key = listed[at]
                entries.append(self._known.get(key) or self._learn(key, words[at : at + LONGEST_INSTRUCTION_WORDS]))
                at += entries[-1] & 7
            self._sorted = np.array(sorted(self._known.items())).T.copy()
        return np.array(entries)

    def _learn(self, key: int, words: np.ndarray) -> int:
        (size,), (text,) = DISASSEMBLER.decode(words.tobytes(), self.target, self.wave_size, first_only=True)
        if text.startswith(UNDECODABLE):
            return 1  # not remembered, since the fault may lie in bits that the key leaves out
        mnemonic = " ".join(half.split()[0] for half in text.split("::"))
        if mnemonic not in self.mnemonics:
            self.mnemonics.append(mnemonic)
        self._known[key] = 8 * self.mnemonics.index(mnemonic) + size // 4
        return self._known[key]


def _starts(lengths: np.ndarray) -> np.ndarray:
    """Which words begin an instruction, given the length that each would have if it did.

    A word that no earlier one could reach over begins one. Stepping on from those finds the few others.
    """
    is_start = np.ones(len(lengths) + LONGEST_INSTRUCTION_WORDS, bool)
    for distance in range(1, lengths.max(initial=0)):
        is_start[distance : distance + len(lengths)] &= lengths <= distance
    is_start[len(lengths) :] = True
    front = np.flatnonzero(is_start[: len(lengths)])
    while len(front):
        front = front + lengths[front]
        front = front[~is_start[front]]
        is_start[front] = True
    return is_start[: len(lengths)]


def _keys(words: np.ndarray) -> np.ndarray:
    """A key for every word, as if an instruction began there."""
    first = words.astype(np.int64)
    second = np.append(first[1:], 0) * (first >> 30 == 3)
    scalar_literal = (first >> 30 == 2) & (first >> 8 & 0xFF == LITERAL)
    later_literal = (second >> 9 & 0x1FF == LITERAL) | (second >> 18 & 0x1FF == LITERAL)
    operands = EXTENSIONS[first & 0xFF] << 4 | EXTENSIONS[second & 0x1FF] << 1 | (scalar_literal | later_literal)
    return (first & OPCODE_MASKS[first >> 23]) << 8 | operands


@cache
def scanner(target: str, wave_size: int) -> Scanner:
    return Scanner(target, wave_size)


@cache
def can_disassemble(target: str) -> bool:
    """False for chips older than gfx8, and for those newer than the installed LLVM."""
    try:
        DISASSEMBLER.decode(b"\x00\x00\x80\xbf", target, 64 if len(target) == len("gfx900") else 32)
    except InputError:
        return False
    return True
