"""test-backend-ops: lines of its console, and records of its SQL and CSV."""

import re
from collections.abc import Mapping

from workbench import formats
from workbench.ops.cases import split_parameters
from workbench.results import units
from workbench.results.importers import numbers
from workbench.results.importers.unread import NotUnderstood
from workbench.results.values import FLAG, Value, setting

TOOL = "test-backend-ops"
# Fused operations are listed with commas, and a few cases have no parameters.
CASE = re.compile(
    r"(?<![\w.])(?P<op>(?:[A-Z_]{3,30},){0,8}[A-Za-z]\w{1,60})"
    r"\((?P<parameters>\w+ ?=[^()]*|(?=\): (?:OK|FAIL|not sup)))\)"
)
QUANTITY = re.compile(r"(?P<sign>[+-] ?)?(?<![\w.,])(?P<number>\d[\d.,]{0,20}) ?(?P<unit>[^\W\d_][\w/]{0,15})")
WORK = {"flop/run": "flops", "b/run": "bytes"}
PREFIXES: dict[str, dict[str, float]] = {"flops": {"k": 1e3, "m": 1e6, "g": 1e9, "t": 1e12}, "bytes": {"k": 1024}}
TYPES = {name.casefold(): name for name in formats.TYPE_NAMES.values()}
SIZES = {"m": ("m", "kv"), "n": ("n", "nb"), "k": ("k", "hsk", "hs")}


def case_columns(op: str, parameters: str) -> Value:
    """Attention's keys, queries and head size are m, n and k, as in our own rows."""
    values = split_parameters(parameters.casefold())
    type = next((values[name] for name in ("type_a", "type_k", "type_kv", "type") if name in values), None)
    sizes = {size: next((values[name] for name in names if name in values), "") for size, names in SIZES.items()}
    return {
        "op": op.upper(),
        "parameters": parameters,
        "type": type and TYPES.get(type, type),
        **{size: int(text) for size, text in sizes.items() if text.isdecimal() and len(text) < 16},
    }


def from_console(case: re.Match[str], outcome: str) -> list[Value]:
    """What follows `OP(parameters):` is a timing, a verdict, or someone's figures for two builds."""
    columns = {"tool": TOOL, **case_columns(case["op"], case["parameters"])}
    words = outcome.casefold()
    if "not supported" in words:
        return [columns | _flag("supported", False, "unsupported", "not supported")]
    if re.search(r"\bfail\b", words):
        return [columns | _flag("passed", False, "failed", re.sub(r"(?i)\bfail\b|^\[\w+\]", "", outcome).strip())]
    if verdict := re.search(r"\b(ok|supported)$", words):
        return [columns | _flag("passed" if verdict[1] == "ok" else "supported", True)]

    figures = []
    details: Value = {}
    for quantity in QUANTITY.finditer(outcome):
        unit = quantity["unit"].casefold()
        if quantity["sign"] and quantity["sign"] != "- ":  # a difference; "- " parts the tool's own fields
            continue
        # The tool prints two decimals, with a comma under some locales.
        text = re.sub(r",(?=\d\d$)", ".", quantity["number"])
        if unit == "runs":
            details["runs"] = numbers.whole(text)
        elif work := WORK.get(unit[1:]):
            details[work] = numbers.number(text) * PREFIXES[work].get(unit[0], 0) or None
        elif units.find(unit):
            figures.append(f"{text} {unit}")
    times = [text for text in figures if (kind := units.find(text.split()[1])) and kind.kind is units.Kind.TIME]
    chosen = [numbers.figure(text) for text in times or figures]
    if not chosen:
        raise NotUnderstood("this case has no result")
    return [
        columns | details | each.columns() | {"unit": each.unit, "samples": 1} | _side(place, len(chosen))
        for place, each in enumerate(chosen, 1)
    ]


def crashed(case: re.Match[str], message: str) -> Value:
    return {"tool": TOOL, **case_columns(case["op"], case["parameters"]), **_flag("passed", False, "failed", message)}


def _side(place: int, count: int) -> Value:
    return {"run": f"column {place}"} if count > 1 else {}


def _flag(metric: str, value: bool, status: str = "ok", reason: str = "") -> Value:
    return {"metric": metric, "value": float(value), "unit": FLAG, "status": status, "reason": reason}


def from_record(record: Mapping[str, str]) -> list[Value]:
    def denies(name: str) -> bool:
        return setting("flag", record.get(name, "")).get("flag") == 0

    if not record["op_name"]:
        raise NotUnderstood("the operation is missing")
    columns = {
        "tool": TOOL,
        **case_columns(record["op_name"], record["op_params"]),
        "build": record.get("build_commit"),
        "device": record.get("device_description"),
        "backend": record.get("backend_name"),
        "test_time": record.get("test_time"),
    }
    mode, error = record.get("test_mode", "").casefold(), record.get("error_message", "")
    if denies("supported"):
        return [columns | _flag("supported", False, "unsupported", "not supported")]
    if mode in ("test", "grad", "perf") and (
        denies("passed") or (error and "passed" not in record)
    ):  # its CSV has no `passed`
        return [columns | _flag("passed", False, "failed", error)]
    if mode in ("test", "grad"):
        return [columns | _flag("passed", True)]
    if mode == "support" or "time_us" not in record:
        return [columns | _flag("supported", True)]
    time = numbers.positive(record["time_us"])
    work = {
        "flops": numbers.number(record.get("flops") or 0) * time / 1e6,
        "bytes": numbers.number(record.get("memory_kb") or 0) * 1024,
        "runs": numbers.whole(record.get("n_runs") or 0),
    }
    timing = {"value": time, "unit": "us/run", "samples": 1}
    return [columns | timing | {name: round(amount) for name, amount in work.items() if amount}]
