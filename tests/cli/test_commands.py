import csv
import io
import json
import subprocess
import sys

import pytest

SMALL = ("-m", 100, "-k", 512, "-t", "gfx1201")


def test_help_imports_nothing_heavy():
    probe = (
        "import sys, workbench.cli.app; print(sorted({'numpy', 'pandas', 'altair', 'papermill'} & set(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-c", probe], capture_output=True, text=True, check=True).stdout == "[]\n"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("sweep mmvg", "nearest: mmvq"),
        ("sweep mmf --target gfx1021", "gfx1201"),
        ("sweep mmvq --type q4k", "q4_K"),
        ("sweep mmf --set padd=16", "nearest: pad"),
        ("sweep mmf --set pad=wide", "pad takes whole numbers"),
        ("sweep mmf --set pad", "NAME=VALUE"),
        ("sweep mmf --set swizzle=3,3,3", "b3m3s3"),
        ("sweep mmf -m 0", "m must be from 1"),
        ("sweep mmf -n eight", "-n takes whole numbers"),
        ("sweep mmvq --type q4_K -k 1000", "k=1000"),
        ("sweep mmf -m 1000000 -k 1000000", "limit"),
        ("sweep missing.py", "no file missing.py"),
        ("sweep ggml:mmvq", "--ggml"),
        ("check mmf --type q4_0", "mmq"),
        ("report generation", "nearest: generations"),
        ("report generations -p target rdna3", "nearest: targets"),
        ("report generations -p n eight", "whole number"),
        ("report generations -p n", "needs a value"),
    ],
)
def test_bad_input_is_one_message_and_status_2(cli, arguments, message):
    result = cli(*arguments.split())
    assert (result.exit_code, result.stdout) == (2, "")
    assert result.stderr.startswith("error: ")
    assert message in result.stderr


def test_every_format_holds_the_same_rows(cli):
    def sweep(format):
        return cli("sweep", "MMF", *SMALL, "--type", "BF16", "--set", "tile_m=64,0", "--format", format).stdout

    records = json.loads(sweep("json"))
    assert [(row["type"], row["tile_m"], row["status"]) for row in records] == [
        ("bf16", 64, "ok"),
        ("bf16", 0, "invalid"),
    ]
    first, _ = csv.DictReader(io.StringIO(sweep("csv")))
    assert (int(first["vgprs"]), float(first["nmse"])) == (records[0]["vgprs"], records[0]["nmse"])
    assert [len(sweep(format).splitlines()) for format in ("table", "markdown")] == [3, 4]
    assert records[0]["time_us"] is None


def test_listings(cli):
    kernels = {row["kernel"] for row in json.loads(cli("kernels", "--format", "json").stdout)}
    assert kernels >= {"mmvf", "mmf", "mmvq", "mmq", "gemm", "dequantize", "flash_attn", "mmq_ids", "quantize_q8_1"}
    assert "swizzle" in cli("kernels", "mmf").stdout
    assert json.loads(cli("devices", "-t", "rdna4", "--format", "json").stdout)[0]["compute_units"] == 64
    findings = {row["part"]: row["status"] for row in json.loads(cli("doctor", "--format", "json").stdout)}
    assert (findings["compiler"], findings["emulator"]) == ("ok", "ok")


def test_dispatch_sets_the_best_kernel_beside_ggmls(cli):
    result = cli("dispatch", "-t", "rdna4", "--type", "q8_0", "-n", "1,64", "-m", 512, "-k", 2048, "--format", "json")
    one, many = json.loads(result.stdout)
    assert (one["ggml"], many["ggml"]) == ("mmvq", "mmq")
    assert "mmvq" in [one["kernel"], *one["tied_with"].split()]
    assert many["kernel"] in ("mmq", "mmqf", "dequantize_gemm")
    assert (one["evidence"], one["time_us"], one["differs"]) == ("modelled", None, False)


def test_cold_and_warm_estimates_stay_apart(cli, tmp_path):
    for cache in ("cold", "warm"):
        options = ("--defaults", "--cache", cache, "--store", tmp_path / "store", "--format", "json")
        (tmp_path / cache).write_text(cli("sweep", "mmvf", *SMALL, *options).stdout)
    stored = json.loads(cli("import", tmp_path / "store", "--format", "json").stdout)
    assert len(stored) == 2
    assert "cache" in cli("compare", tmp_path / "cold", tmp_path / "warm").stderr
