// Constants, input and output modifiers, and partial writes: every operand that is not a whole, plain VGPR.
#include "operands.h"

static void widen_halves(const Row& halves, u32 shift, Row& floats) {
#ifdef __F16C__
    for (int lane = 0; lane < LANES; lane += 8) {
        auto bits = __builtin_convertvector(load<Vector<u32, 8>>(&halves.lanes[lane]) >> shift, Vector<u16, 8>);
        store(&floats[lane], __builtin_convertvector(as<Vector<_Float16, 8>>(bits), Vector<f32, 8>));
    }
#else
    EACH_LANE floats[lane] = as<u32>(from_half(halves[lane] >> shift));
#endif
}

void narrow_to_halves(Row& row) {
#ifdef __F16C__
    for (int lane = 0; lane < LANES; lane += 8) {
        auto halves = __builtin_convertvector(load<Vector<f32, 8>>(&row[lane]), Vector<_Float16, 8>);
        store(&row[lane], __builtin_convertvector(as<Vector<u16, 8>>(halves), Vector<u32, 8>));
    }
#else
    EACH_LANE row[lane] = to_half(as<f32>(row[lane]));
#endif
}

INLINE static bool is_16_bits(Encoding encoding) { return encoding >= BITS16 && encoding <= BFLOAT16; }

INLINE static void apply_signs(const Operand& operand, u32 sign, Row& row) {
    if (!(operand.modifiers & (Operand::ABSOLUTE | Operand::NEGATE))) return;
    u32 keep = operand.modifiers & Operand::ABSOLUTE ? ~sign : ~0u;
    u32 flip = operand.modifiers & Operand::NEGATE ? sign : 0;
    EACH_LANE row[lane] = (row[lane] & keep) ^ flip;
}

u64 read_scalar64(const Wave& w, const Operand& operand, Encoding encoding) {
    constexpr u32 INVERSE_TWO_PI = 0x3e22f983;
    switch (operand.kind) {
        case Operand::SGPR: return load<u64>(&w.s[operand.index]);
        case Operand::INTEGER: return i32(operand.value);
        case Operand::FLOAT:
            return operand.value == INVERSE_TWO_PI ? 0x3fc45f306dc9c882 : as<u64>(f64(as<f32>(operand.value)));
        case Operand::LITERAL:
            return encoding == FLOAT64    ? u64(operand.value) << 32
                   : encoding == SIGNED64 ? i64(i32(operand.value))
                                          : operand.value;
        default: return read_scalar(w, operand);
    }
}

void read_row(const Wave& w, const Operand& operand, Encoding encoding, Row& row) {
    if (operand.kind == Operand::VGPR) {
        row = w.v[operand.index];
    } else {
        u32 value = read_scalar(w, operand);
        if (operand.kind == Operand::FLOAT && encoding == FLOAT16) value = operand.half;
        if (operand.kind == Operand::FLOAT && encoding == BFLOAT16) value >>= 16;
        EACH_LANE row[lane] = value;
    }
    if (operand.modifiers & Operand::SELECT) {
        u32 up = 32 - operand.bits - operand.shift, down = 32 - operand.bits;
        if (operand.modifiers & Operand::SIGNED)
            EACH_LANE row[lane] = i32(row[lane] << up) >> down;
        else
            EACH_LANE row[lane] = row[lane] << up >> down;
    }
    apply_signs(operand, is_16_bits(encoding) ? 0x8000 : SIGN, row);
    if (encoding == FLOAT32 && w.flushes()) EACH_LANE row[lane] = as<u32>(flush(as<f32>(row[lane])));
}

void read_floats16(const Wave& w, const Operand& operand, Encoding encoding, Row& row) {
    const Row* bits = &w.v[operand.index];
    u32 shift = operand.shift;
    bool plain_half = operand.kind == Operand::VGPR && operand.bits != 8 &&
                      !(operand.modifiers & (Operand::ABSOLUTE | Operand::NEGATE));
    if (!plain_half) read_row(w, operand, encoding, row), bits = &row, shift = 0;
    if (encoding == FLOAT16)
        widen_halves(*bits, shift, row);
    else
        EACH_LANE row[lane] = (*bits)[lane] >> shift << 16;
}

void read_pairs(const Wave& w, const Operand& operand, Encoding encoding, Row& low, Row& high) {
    Operand upper = operand;
    upper.modifiers = Operand::SELECT | operand.high_negate, upper.shift = operand.high_shift, upper.bits = 16;
    auto read = encoding == BITS16 ? read_row : read_floats16;
    read(w, operand, encoding, low);
    read(w, upper, encoding, high);
}

void read_rows(const Wave& w, const Operand& operand, Encoding encoding, Row& low, Row& high) {
    if (operand.kind == Operand::VGPR) {
        low = w.v[operand.index], high = w.v[operand.index + 1];
    } else {
        u64 value = read_scalar64(w, operand, encoding);
        EACH_LANE low[lane] = value, high[lane] = value >> 32;
    }
    apply_signs(operand, SIGN, high);
}

template <class T>
INLINE static T modify_output(const Instruction& i, T x) {
    x *= i.scale < 0 ? 0.5f : 1 << i.scale;
    return !i.clamp ? x : x > 0 ? min<T>(x, 1) : 0;
}

// Turns computed floats into the bits to be written.
INLINE static void finish(const Wave& w, const Instruction& i, Encoding encoding, Row& row) {
    if (encoding == BITS32 || encoding == BITS16) return;
    if (i.clamp | i.scale) EACH_LANE row[lane] = as<u32>(modify_output(i, as<f32>(row[lane])));
    if (encoding == FLOAT16)
        narrow_to_halves(row);
    else if (encoding == BFLOAT16)
        EACH_LANE row[lane] = to_bfloat(as<f32>(row[lane]));
    else if (w.flushes())
        EACH_LANE row[lane] = as<u32>(flush(as<f32>(row[lane])));
}

void write_row(Wave& w, const Instruction& i, Encoding encoding, Row& row) {
    finish(w, i, encoding, row);
    if (i.dst.kind == Operand::SGPR) {  // RDNA4's v_s_rcp_f32 and its kin
        w.s[i.dst.index] = row[0];
        return;
    }
    Row& to = w.v[i.dst.index];
    bool selects = i.dst.modifiers & Operand::SELECT;
    if (selects || is_16_bits(encoding)) {
        u32 bits = min<u32>(selects ? i.dst.bits : 16, is_16_bits(encoding) ? 16 : 32), shift = i.dst.shift;
        u32 field = ~0u >> (32 - bits) << shift;
        u32 kept = !selects || i.dst.modifiers & Operand::PRESERVE ? ~field : 0;
        if (i.dst.modifiers & Operand::SIGNED)
            EACH_LANE row[lane] = u32(sign_extend(row[lane], bits)) << shift;
        else
            EACH_LANE row[lane] = (row[lane] << shift & field) | (to[lane] & kept);
    }
    blend(to, row, w.exec());
}

void write_rows(Wave& w, const Instruction& i, Encoding encoding, Row& low, Row& high) {
    if (encoding == FLOAT64 && (i.clamp | i.scale)) {
        EACH_LANE_OF(ALL_LANES) {
            u64 bits = as<u64>(modify_output(i, as<f64>(u64(high[lane]) << 32 | low[lane])));
            low[lane] = bits, high[lane] = bits >> 32;
        }
    }
    blend(w.v[i.dst.index], low, w.exec());
    blend(w.v[i.dst.index + 1], high, w.exec());
}

void write_pairs(Wave& w, const Instruction& i, Encoding encoding, Row& low, Row& high) {
    finish(w, i, encoding, low);
    finish(w, i, encoding, high);
    EACH_LANE low[lane] = (low[lane] & 0xffff) | high[lane] << 16;
    blend(w.v[i.dst.index], low, w.exec());
}
