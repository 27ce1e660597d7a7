"""Reading the user's marks, and the text that a winner turns them into."""

import subprocess

import pytest

from tests.ggml.build.small_tree import BACKEND
from tests.ggml.tuning.small_ggml import FILES, small_ggml
from workbench.errors import InputError
from workbench.ggml.sources import Sources
from workbench.ggml.tuning import knobs
from workbench.ggml.tuning.marks import Unconfinable, read_marks
from workbench.ggml.tuning.sites import Change, Entry

HEADERS = {name: FILES[f"{BACKEND}/{name}"] for name in ("common.cuh", "vendors/hip.h")}


def marks_in(text):
    return [(name, values, text[start:end]) for name, values, (_, start, end, _) in read_marks({"mmq.cuh": text})]


def patched(text, file="mmq.cuh", **winners):
    """Each winner is a mark's name, with a value for some generations."""
    files = {**HEADERS, file: text}
    changes = [
        Change(Entry(generation), name, value) for name, by in winners.items() for generation, value in by.items()
    ]
    next(iter(knobs.marked(files).values())).site.change(files, changes)
    return files[file]


@pytest.mark.parametrize(
    "comment",
    [
        *("// tune: 2, 4, 8", "//tune:2,4,8", "// TUNE 2 4 8", "// Tune = [2, 4, 8]", "/// tune:\t2; 4; 8,"),
        *("/* tune: 2, 4,\n * 8 */", "/** tune {2, 4, 0x8, 4} **/", "// tune warps: 2, 4, 8", "// tune: warps=2,4,8"),
        *("// tune warps 2 4 8", "// tune:\u00a02,\u00a04, 8 "),
    ],
)
def test_a_mark_reads_the_same_however_it_is_typed(comment):
    assert marks_in(f"constexpr int warps = 16u; {comment}\n") == [("warps", (2, 4, 8), "16u")]


@pytest.mark.parametrize(
    ("text", "found"),
    [
        ("ROW(Q4_K, 128, 64 /* tune: 32 .. 34 */, 2.5f)", [("mmq_1", (32, 33, 34), "64")]),
        ("ROW(1 /* tune: 2 */, true /* tune: true false */)", [("mmq_1", (2,), "1"), ("mmq_1_22", (1, 0), "true")]),
        ("#define TILE_2 (8) // tune: 4", [("TILE_2", (4,), "8")]),
        ("int occupancy = 2; // tune: 4", [("mmq_1", (4,), "2")]),
        ("return 4; // tune Pad\nreturn 6; // tune pad: 8", [("pad", (8,), "4"), ("pad", (8,), "6")]),
        ('x = 1; // tuned: 2\ny = 1; // tune this for RDNA4\nz = 1; // tune later\nputs("// tune: 2", 1);', []),
    ],
)
def test_which_number_a_mark_means(text, found):
    assert marks_in(text) == found


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("case 1: return 8; // tune: 2", "its line has 2 numbers: put it right after"),
        ("// tune: 2", "no whole number"),
        ("x = 1.5f; // tune: 2", "no whole number"),
        ("x = 1; // tune: 2, four", "'four' is no whole number"),
        ("x = 1; // tune: 1.5", "'1.5' is no whole number"),
        ("x = 1; // tune: -1", "'-1' is no whole number"),
        ("x = 1; // tune: 8..2", "'8..2' is no whole number"),
        ("x = 1; // tune:", "from 1 to 64 values"),
        ("x = 1; // tune: 1..999999999", "from 1 to 64 values"),
        ("x = 1; // tune n: 2", "n is the name of a column"),
        ("x = 1 /* tune a: 2 */; // tune c: 2", "one number has two marks"),
        ("x = 1 /* tune a: 2 */ + 1 /* tune a: 3 */;", "other values"),
    ],
)
def test_a_mark_that_cannot_be_read_is_named_by_its_line(text, cause):
    with pytest.raises(InputError, match=f"mmq.cuh:2: .*{cause}"):
        marks_in(f"\n{text}")


def test_device_code_gets_the_preprocessors_branch():
    kernel = "template <int n>\nstatic __global__ void f(\n        int x) {{\n{}\n}}\n"
    text = kernel.format("    g(1 /* tune a: 2 */, false /* tune c: 1 */);")
    lines = "#if defined(RDNA4)\n    g(2, true);\n#else\n    g(1, false);\n#endif // defined(RDNA4)"
    assert patched(text, a={"RDNA4": 2}, c={"RDNA4": 1}) == kernel.format(lines)


def test_a_macro_of_several_lines_is_repeated_whole():
    lines = patched("#define F(x) \\\n    x * 4 /* tune a: 2 */ + \\\n    x\n", a={"RDNA4": 2}).splitlines()
    assert lines[1:8] == [
        "#define F(x) \\",
        "    x * 2 + \\",
        "    x",
        "#else",
        "#define F(x) \\",
        "    x * 4 + \\",
        "    x",
    ]


def test_host_code_asks_the_card():
    text = "static __device__ int g() { return 1; }\nint f(const int cc) {\n    return 4; // tune a: 2\n}\n"
    assert "    return (GGML_CUDA_CC_IS_RDNA2(cc) ? 2 : 4);\n" in patched(text, a={"RDNA2": 2})


OWN = [
    ("mmq-config-rdna4.cuh", "__host__ __device__ int f() {{\n    CASE({});\n}}"),
    (
        "mmvq.cu",
        "__host__ __device__ int f() {{\n    if (table_id == T_RDNA4) {{\n        if (x) {{\n            return {};\n",
    ),
    (
        "mmq.cuh",
        "__device__ int f() {{\n#if A\n#elif defined(RDNA4)\n#ifdef B\n#else\n#endif\n    return {};\n#endif\n}}",
    ),
]


@pytest.mark.parametrize(("file", "text"), OWN)
def test_a_generations_own_branch_is_edited_in_place_and_for_it_alone(file, text):
    marked = text.format("4 /* tune a: 2 */")
    assert patched(marked, file, a={"RDNA4": 2}) == text.format(2)
    with pytest.raises(Unconfinable, match="RDNA4's branch"):
        patched(marked, file, a={"RDNA2": 2})


@pytest.mark.parametrize(
    "opening",
    [
        "__host__ __device__ int f(int x) {\n    if (x) {",
        "__host__ __device__ int f() {\n#if defined(RDNA4)\n#else // RDNA4\n    if (x) {",
        "__host__ __device__ int f() {\n#if defined(RDNA4)\n#endif\n    if (x) {",
        "__host__ __device__ int f() {\n#if defined(RDNA3) || defined(RDNA4)\n    if (x) {",
        "int f() {\n    if (table_id == T_RDNA4) {\n    } else {",
        "int f() {\n    if (table_id == T_RDNA4 || y) {",
        "int g(int cc) {\n}\nint f() {\n    if (!GGML_CUDA_CC_IS_RDNA4(cc)) {",
    ],
)
def test_shared_host_code_with_no_card_to_ask_is_refused(opening):
    with pytest.raises(Unconfinable, match="not told the generation"):
        patched(f"{opening}\n        return 4; // tune a: 2\n", a={"RDNA4": 2})


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.encode(),
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.replace("ROWS 4\n", "ROWS 4 // µs\f\n").encode("latin-1"),
        lambda text: text[: text.index("tune: 2") + 7].encode(),
    ],
    ids=["plain", "windows", "latin-1", "no last newline"],
)
@pytest.mark.parametrize("is_nested", [False, True], ids=["its own repository", "inside another"])
def test_git_applies_the_diff_and_other_bytes_stay(tmp_path, save, is_nested):
    root = small_ggml(tmp_path / "my llama").folder
    if is_nested:
        (root / ".git").rename(tmp_path / ".git")
    path = root / BACKEND / "mmvf.cu"
    path.write_bytes(before := save(path.read_text().replace("repeats = 8;", "repeats = 8; // tune: 2")))
    sources = Sources.read(root)
    files = dict(sources.files)
    knobs.marked(files)["repeats"].site.change(files, [Change(Entry("RDNA4"), "repeats", 2)])
    subprocess.run(["git", "apply"], input=sources.diff(files).encode(errors="surrogateescape"), cwd=root, check=True)
    after = path.read_bytes()
    assert Sources.read(root).files == files != sources.files
    assert after.startswith(before[: before.index(b"    constexpr")])
    assert after.count(b"\r\n") in (0, after.count(b"\n"))


@pytest.mark.parametrize(
    ("save", "cause"),
    [(lambda text: text.encode("utf-16"), "as UTF-8"), (lambda text: text.replace("\n", "\r").encode(), "LF or CRLF")],
)
def test_a_file_that_cannot_be_patched_is_refused(tmp_path, save, cause):
    path = small_ggml(tmp_path).folder / BACKEND / "mmvf.cu"
    path.write_bytes(save(path.read_text()))
    with pytest.raises(InputError, match=cause):
        Sources.read(tmp_path)
