"""The conditions under which ggml's code runs on one generation alone, in each version's own terms."""

import re
from collections.abc import Iterable

from workbench import devices
from workbench.ggml.sources import Files, Function, NotFound, bare, functions, spliced

WORDS = {"RDNA2": "RDNA2", "RDNA3": "RDNA3_0", "RDNA3.5": "RDNA3_5", "RDNA4": "RDNA4"}
"""As in ggml's macros, where a plain RDNA3 takes in RDNA3.5."""
SUFFIXES = {"RDNA2": "rdna2", "RDNA3": "rdna3", "RDNA3.5": "rdna3_5", "RDNA4": "rdna4"}
"""As in the names of its tables."""
HALVES_OF_RDNA3 = {"RDNA3": "<", "RDNA3.5": ">="}
TABLE_OF_CARD = "get_device_table_id"


def on_host(files: Files, generation: str, cc: str = "cc") -> str:
    test = f"GGML_CUDA_CC_IS_{WORDS[generation]}"
    if f"define {test}(" in files["common.cuh"]:
        return f"{test}({cc})"
    if generation not in HALVES_OF_RDNA3 or "define GGML_CUDA_CC_IS_RDNA3(" not in files["common.cuh"]:
        raise NotFound(f"common.cuh has no {test}")
    return f"GGML_CUDA_CC_IS_RDNA3({cc}) && {cc} {HALVES_OF_RDNA3[generation]} GGML_CUDA_CC_OFFSET_AMD + 0x1150"


def on_device(files: Files, generation: str) -> str:
    """For the preprocessor."""
    if re.search(rf"define {WORDS[generation]}\b", files.get("vendors/hip.h", "")):
        return f"defined({WORDS[generation]})"
    chips = (name for name, chip in devices.TARGETS.items() if chip.generation == generation)
    return " || ".join(f"defined(__{chip}__)" for chip in chips)


def host_branch(condition: str, statement: str, indent: str = "    ") -> str:
    return f"\n{indent}if ({condition}) {{\n{indent}    {statement}\n{indent}}}"


def device_branch(condition: str, lines: str) -> str:
    return f"\n#if {condition}{lines}\n#endif // {condition}"


def returning_first(files: Files, file: str, choosers: Iterable[Function], generation: str, value: str) -> str:
    """The file's text, with each of the choosers returning `value` on this generation before anything else."""
    text = files[file]
    for chooser in sorted(choosers, reverse=True):
        if chooser.is_device_only:
            branch = device_branch(on_device(files, generation), f"\n    return {value};")
        else:
            branch = host_branch(on_host(files, generation), f"return {value};")
        text = spliced(text, chooser.opening + 1, chooser.opening + 1, branch)
    return text


def own_table(files: Files, file: str, generation: str) -> str:
    """The id of mmvq's table for this generation. If others share it, `files` get a new one that reads the same."""
    text, test = files[file], on_host(files, generation)
    choosers = {each.is_device_only: each for each in functions(text, TABLE_OF_CARD)}
    if len(choosers) != 2:
        raise NotFound(f"{file} has no {TABLE_OF_CARD} for both the host and the device")
    body = bare(text)[choosers[False].opening : choosers[False].end]
    tests = {test, "GGML_CUDA_CC_IS_RDNA3(cc)"} if generation in HALVES_OF_RDNA3 else {test}
    for condition, table in re.findall(r"if \((.*)\) {\s*return (\w+);", body):
        if condition == test and len(re.findall(rf"\b{table}\b", body)) == 1:
            return table
        if tests & {term.strip() for term in condition.split("||")}:
            break
    else:
        raise NotFound(f"{TABLE_OF_CARD} in {file} gives {generation} no table")

    new = f"{table.partition('_RDNA')[0]}_{WORDS[generation]}"
    new += "_ONLY" if re.search(rf"\b{new}\b", text) else ""
    text = returning_first(files, file, choosers.values(), generation, new)
    text = re.sub(rf"^([ \t]+){table}(,?)[ \t]*$", rf"\1{table},\n\1{new}\2", text, flags=re.MULTILINE)
    text = re.sub(rf"(\w+) == {table}\b", rf"(\g<0> || \1 == {new})", text)
    files[file] = re.sub(rf"(\w+) != {table}\b", rf"(\g<0> && \1 != {new})", text)
    return new
