import pickle

import pytest

from tests.binary.files import SAMPLE, compiled, compiled_for_any_chip
from workbench.binary import CodeObject, names
from workbench.errors import InputError


@pytest.fixture(scope="module")
def code():
    return compiled(SAMPLE, "gfx1201")


def test_metadata_gives_what_the_source_declares(code):
    kernel = code.kernel("f")
    assert (kernel.name, kernel.symbol, kernel.target) == ("f", "f", "gfx1201")
    assert (kernel.lds_bytes, kernel.max_workgroup_size, kernel.wave_size, kernel.cu_mode) == (512, 128, 32, False)
    assert kernel.arguments[0][1:] == (0, 8, "global_buffer")
    assert "hidden_group_size_x" in [argument.kind for argument in kernel.arguments]
    assert int.from_bytes(kernel.descriptor[:4], "little") == 512
    assert kernel.code_bytes == sum(instruction.size for instruction in kernel.instructions())


def test_cu_mode_and_wave64_are_read():
    kernel = compiled(SAMPLE, flags="-mcumode -mwavefrontsize64").kernel("f")
    assert (kernel.cu_mode, kernel.wave_size) == (True, 64)
    assert not any("vcc_lo" in instruction.text for instruction in kernel.instructions())


def test_names_spell_ggml_types_and_keep_unknown_numbers(code):
    assert [kernel.name for kernel in code.kernels][:3] == [
        "scale<q4_K, 4>(float*, int)",
        "scale<q6_K, 4>(float*, int)",
        "scale<(ggml_type)9999, 4>(float*, int)",
    ]


@pytest.mark.parametrize(
    "pattern",
    [
        "scale<q4_K, 4>(float*, int)",
        "void scale<(ggml_type)12, 4>(float*, int)",
        "scale<GGML_TYPE_Q4_K,4>",
        "Q4_K",
        "scale<q4_k>",
        "sc*q4",
        "scale.*q4",
        "_Z5scaleIL9ggml_type12ELi4EEvPfi",
    ],
)
def test_a_kernel_is_found_however_it_is_typed(code, pattern):
    assert code.kernel(pattern) is code.kernels[0]


def test_a_bad_name_gets_the_candidates(code):
    with pytest.raises(InputError, match=r"matches 3 kernels: scale<q4_K, 4>; scale<q6_K, 4>"):
        code.kernel("scale")
    with pytest.raises(InputError, match="nearest: scale"):
        code.kernel("scael")


def test_a_name_is_taken_apart_at_its_own_brackets():
    name = "(anonymous namespace)::k<&op(float, int), vec<float, 2u>, (mode)1>(vec<int, 3u>, int)"
    assert names.family(name) == "k"
    assert names.template_arguments(name) == ("&op(float, int)", "vec<float, 2u>", "(mode)1")
    assert names.parameters(name) == ("vec<int, 3u>", "int")


def test_segments_are_relocated_for_their_base(code):
    base = 7 << 32
    symbols = {symbol.name: base + symbol.address for symbol in code.elf.symbols}

    def read(name, size):
        (segment,) = (each for each in code.segments(base) if 0 <= symbols[name] - each.address < each.size)
        at = symbols[name] - segment.address
        return int.from_bytes(segment.data[at : at + size], "little"), segment.writable

    assert read("pointer", 8) == (symbols["counter"], True)
    assert read("counter", 4) == (5, True)
    assert read("table", 8) == (2 << 32 | 1, False)


def test_callees_come_only_on_request_and_only_with_a_call(code):
    kernel = code.kernels[0]
    extra = set(kernel.instructions(with_callees=True)) - set(kernel.instructions())
    assert sum(instruction.size for instruction in extra) == code.functions["_Z6calleef"].size
    assert code.kernel("f").instructions(with_callees=True) == code.kernel("f").instructions()
    assert len(code.instructions()) == len(extra) + sum(len(each.instructions()) for each in code.kernels)


def test_an_inlined_instruction_has_its_own_line_and_the_kernels(code):
    fma = next(each for each in code.kernels[0].instructions() if "0x40400000" in each.text)
    place = code.locate(fma.address)
    assert (place.line, place.kernel_line, str(place)) == (5, 9, "kernel.hip:9 (kernel.hip:5)")
    assert code.locate(0) is None


def test_the_call_chain_steps_through_each_inlined_function():
    code = compiled(
        "DEVICE inline float inner(float x) { return x * 3; }\n"
        "DEVICE inline float outer(float x) { return __builtin_floorf(inner(x)); }\n"
        "KERNEL(32) k(float* x) { x[LANE] = outer(x[LANE]); }"
    )
    chains = {each.mnemonic: [line for _, line in code.call_chain(each.address)] for each in code.instructions()}
    assert (chains["v_mul_f32_e32"], chains["v_floor_f32_e32"], chains["s_endpgm"]) == ([3, 2, 1], [3, 2], [3])


def test_an_object_without_line_tables_locates_nothing():
    code = compiled(SAMPLE, flags="-g0")
    assert code.locate(code.kernels[0].address) is None


def test_an_unlinked_object_can_be_read_but_not_placed(tmp_path):
    compiled_for_any_chip(SAMPLE, "gfx90a:xnack-", tmp_path)
    code = CodeObject((tmp_path / "any.o").read_bytes())
    assert (code.target, code.metadata.target_id, code.compiler[:6]) == ("gfx90a", "gfx90a:xnack-", "clang ")
    assert code.kernel("f").instructions()[-1].text == "s_endpgm"
    with pytest.raises(InputError, match="not linked"):
        code.segments()


def test_a_kernel_survives_pickling(code):
    kernel = pickle.loads(pickle.dumps(code.kernels[0]))
    assert (kernel.code.digest, kernel.compiler) == (code.digest, code.compiler)
    assert kernel.instructions() == code.kernels[0].instructions()


def test_displays_are_short_and_escaped(code):
    assert repr(code).startswith("<CodeObject gfx1201, 4 kernels, clang ")
    assert repr(code.kernel("f")).endswith(" VGPRs, 512 B LDS>")
    assert "<td>scale&lt;q4_K, 4&gt;</td>" in code._repr_html_()
