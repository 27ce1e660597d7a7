// Reads and writes operands by type, so that an instruction's semantics are a plain function of one lane.
#pragma once

#include "machine.h"

// One lane's bit of a mask in an SGPR.
struct Flag {
    u32 set;
    INLINE Flag(bool set) : set(set) {}
    INLINE operator u32() const { return set; }
};
// An f32 or either half of a register, as op_sel_hi says.
struct Mixed {
    f32 value;
    INLINE operator f32() const { return value; }
};
// A result, and a bit for the instruction's second destination.
template <class T>
struct Flagged {
    T value;
    bool flag;
};

// Decides how a constant is encoded, and where the sign is.
enum Encoding { BITS32, FLOAT32, BITS16, FLOAT16, BFLOAT16, UNSIGNED64, SIGNED64, FLOAT64 };
template <class T>
constexpr Encoding ENCODING = __is_same(T, f32)    ? FLOAT32
                              : __is_same(T, f16)  ? FLOAT16
                              : __is_same(T, bf16) ? BFLOAT16
                              : __is_same(T, f64)  ? FLOAT64
                              : __is_same(T, i64)  ? SIGNED64
                              : sizeof(T) == 8     ? UNSIGNED64
                              : sizeof(T) == 2     ? BITS16
                                                   : BITS32;

u64 read_scalar64(const Wave& w, const Operand& operand, Encoding encoding);
void read_row(const Wave& w, const Operand& operand, Encoding encoding, Row& row);
void read_rows(const Wave& w, const Operand& operand, Encoding encoding, Row& low, Row& high);
void read_floats16(const Wave& w, const Operand& operand, Encoding encoding, Row& row);
void read_pairs(const Wave& w, const Operand& operand, Encoding encoding, Row& low, Row& high);
void write_row(Wave& w, const Instruction& i, Encoding encoding, Row& row);
void write_rows(Wave& w, const Instruction& i, Encoding encoding, Row& low, Row& high);
void write_pairs(Wave& w, const Instruction& i, Encoding encoding, Row& low, Row& high);
void narrow_to_halves(Row& row);

INLINE void widen_pairs(const Row& pairs, Row& low, Row& high) {
#ifdef __F16C__
    for (int lane = 0; lane < LANES; lane += 8) {
        auto bits = load<Vector<u16, 16>>(&pairs.lanes[lane]);
        auto apart = __builtin_shufflevector(bits, bits, 0, 2, 4, 6, 8, 10, 12, 14, 1, 3, 5, 7, 9, 11, 13, 15);
        auto floats =
            as<Pair<Vector<f32, 8>>>(__builtin_convertvector(as<Vector<_Float16, 16>>(apart), Vector<f32, 16>));
        store(&low[lane], floats.low), store(&high[lane], floats.high);
    }
#else
    EACH_LANE low[lane] = as<u32>(from_half(pairs[lane])), high[lane] = as<u32>(from_half(pairs[lane] >> 16));
#endif
}

// Products of bytes are arranged as the host's multiply-add of 16-bit pairs.
using Halves = Vector<i16, 16>;
using Words = Vector<i32, 8>;
INLINE Halves odd_bytes(Halves x, bool is_signed) { return is_signed ? x >> 8 : x >> 8 & 0xff; }
INLINE Words multiply_add(Halves x, Halves y) {
#ifdef __AVX2__
    return __builtin_ia32_pmaddwd256(x, y);
#else
    auto products = __builtin_convertvector(x, Vector<i32, 16>) * __builtin_convertvector(y, Vector<i32, 16>);
    return __builtin_shufflevector(products, products, 0, 2, 4, 6, 8, 10, 12, 14) +
           __builtin_shufflevector(products, products, 1, 3, 5, 7, 9, 11, 13, 15);
#endif
}

INLINE u32 read_scalar(const Wave& w, const Operand& operand) {
    return operand.kind == Operand::SGPR ? w.s[operand.index] : operand.kind == Operand::SCC ? w.scc : operand.value;
}
INLINE Lanes read_mask(const Wave& w, const Operand& operand) {
    return LANES == 64 ? read_scalar64(w, operand, UNSIGNED64) : read_scalar(w, operand);
}
// Written as vectors: from a loop, the compiler chooses between two addresses for each lane.
using Octet = Vector<u32, 8>;
INLINE auto octet_mask(Lanes lanes, int first) {
    Octet bits = Octet{1, 2, 4, 8, 16, 32, 64, 128} << first % 32;
    return (u32(u64(lanes) >> (first & 32)) & bits) == bits;
}
#define EACH_OCTET _Pragma("unroll") for (int first = 0; first < LANES; first += 8)
INLINE void blend(Row& to, const Row& from, Lanes lanes) {
    if (lanes == ALL_LANES) return void(to = from);
    EACH_OCTET {
        Octet kept = load<Octet>(to.lanes + first), given = load<Octet>(from.lanes + first);
        Octet blended = octet_mask(lanes, first) ? given : kept;
        asm("" ::: "memory");  // or this becomes a masked store, which AMD's processors are slow at
        store(to.lanes + first, blended);
    }
}
// With `origin` taken off, and zeros in the other lanes.
INLINE Row masked(const Row& row, Lanes lanes, u32 origin = 0) {
    Row kept;
    EACH_OCTET store(kept.lanes + first, (load<Octet>(row.lanes + first) - origin) & octet_mask(lanes, first));
    return kept;
}
INLINE u32 any_bits(const Row& row, Lanes lanes) {
    return __builtin_reduce_or(as<Vector<u32, LANES>>(masked(row, lanes)));
}
INLINE void broadcast(Row& row, u32 value) { EACH_OCTET store(row.lanes + first, value - Octet{}); }
// The lanes for which `test(lane)` holds.
template <class Test>
INLINE Lanes lanes_where(Test test) {
    Lanes lanes = 0;
    EACH_LANE lanes |= test(lane) ? lane_bit(lane) : 0;
    return lanes;
}

template <class T>
INLINE T from_bits(u32 bits) {
    if constexpr (__is_integral(T))
        return T(bits);
    else
        return T{as<f32>(bits)};
}
template <class T>
INLINE u32 to_bits(T value) {
    if constexpr (__is_integral(T))
        return u32(value);
    else
        return as<u32>(f32(value));
}

template <class T>
struct Source {
    Row copy;
    const Row* row = &copy;
    INLINE Source(const Wave& w, const Operand& operand) {
        bool flushes = ENCODING<T> == FLOAT32 && w.flushes();
        if (ENCODING<T> == FLOAT16 || ENCODING<T> == BFLOAT16)
            read_floats16(w, operand, ENCODING<T>, copy);
        else if (operand.plain() && !flushes)
            row = &w.v[operand.index];
        else if (operand.kind <= Operand::LITERAL && !operand.modifiers && !flushes)
            broadcast(copy, operand.kind == Operand::SGPR ? w.s[operand.index] : operand.value);
        else
            read_row(w, operand, ENCODING<T>, copy);
    }
    INLINE T operator[](int lane) const { return from_bits<T>((*row)[lane]); }
};
template <class T>
concept Wide = __is_same(T, u64) || __is_same(T, i64) || __is_same(T, f64);
template <Wide T>
struct Source<T> {
    Row copy[2];
    const Row* rows = copy;
    INLINE Source(const Wave& w, const Operand& operand) {
        if (operand.plain())
            rows = &w.v[operand.index];
        else
            read_rows(w, operand, ENCODING<T>, copy[0], copy[1]);
    }
    INLINE T operator[](int lane) const { return as<T>(u64(rows[1][lane]) << 32 | rows[0][lane]); }
};
template <>
struct Source<Flag> {
    Lanes mask;
    INLINE Source(const Wave& w, const Operand& operand) : mask(read_mask(w, operand)) {}
    INLINE Flag operator[](int lane) const { return (mask & lane_bit(lane)) != 0; }
};
template <>
struct Source<Mixed> {
    Row copy;
    const Row* row = &copy;
    INLINE Source(const Wave& w, const Operand& operand) {
        if (operand.modifiers & Operand::HALF)
            read_floats16(w, operand, FLOAT16, copy);
        else if (operand.plain() && !w.flushes())
            row = &w.v[operand.index];
        else
            read_row(w, operand, FLOAT32, copy);
    }
    INLINE Mixed operator[](int lane) const { return {as<f32>((*row)[lane])}; }
};
template <class T>
struct Source<Pair<T>> {
    Row low, high;
    INLINE Source(const Wave& w, const Operand& operand) {
        bool whole = operand.plain() && operand.high_shift && !operand.high_negate;
        if (ENCODING<T> == FLOAT16 && whole)
            widen_pairs(w.v[operand.index], low, high);
        else
            read_pairs(w, operand, ENCODING<T>, low, high);
    }
    INLINE Pair<T> operator[](int lane) const { return {from_bits<T>(low[lane]), from_bits<T>(high[lane])}; }
};

template <class T>
struct Result {
    Row copy;
    Row* row = &copy;
    INLINE Result(Wave& w, const Instruction& i) {
        bool whole = ENCODING<T> == BITS32 || (ENCODING<T> == FLOAT32 && !(i.clamp | i.scale | w.flushes()));
        if (whole && i.dst.plain() && w.exec() == ALL_LANES) row = &w.v[i.dst.index];
    }
    INLINE void set(int lane, T value) { (*row)[lane] = to_bits(value); }
    INLINE void write(Wave& w, const Instruction& i) {
        if (row == &copy) write_row(w, i, ENCODING<T>, copy);
    }
};
template <Wide T>
struct Result<T> {
    Row low, high;
    INLINE Result(Wave&, const Instruction&) {}
    INLINE void set(int lane, T value) { low[lane] = as<u64>(value), high[lane] = as<u64>(value) >> 32; }
    INLINE void write(Wave& w, const Instruction& i) { write_rows(w, i, ENCODING<T>, low, high); }
};
template <class T>
struct Result<Pair<T>> {
    Row low, high;
    INLINE Result(Wave&, const Instruction&) {}
    INLINE void set(int lane, Pair<T> pair) { low[lane] = to_bits(pair.low), high[lane] = to_bits(pair.high); }
    INLINE void write(Wave& w, const Instruction& i) { write_pairs(w, i, ENCODING<T>, low, high); }
};
template <>
struct Result<Flag> {
    alignas(32) Lanes flags[LANES];
    INLINE Result(Wave&, const Instruction&) {}
    INLINE void set(int lane, Flag flag) { flags[lane] = flag ? lane_bit(lane) : 0; }
    INLINE Lanes mask(Wave& w) const { return __builtin_reduce_or(load<Vector<Lanes, LANES>>(flags)) & w.exec(); }
    INLINE void write(Wave& w, const Instruction& i) { store(&w.s[i.dst.index], mask(w)); }
};
template <class T>
struct Result<Flagged<T>> {
    Result<T> values;
    Result<Flag> flags;
    INLINE Result(Wave& w, const Instruction& i) : values(w, i), flags(w, i) {}
    INLINE void set(int lane, Flagged<T> result) { values.set(lane, result.value), flags.set(lane, result.flag); }
    INLINE void write(Wave& w, const Instruction& i) { values.write(w, i), store(&w.s[i.carry.index], flags.mask(w)); }
};

// Applies `function` to each lane. Its signature says how to read the sources and write the result.
template <auto function, class Signature = decltype(function)>
struct Lanewise;
template <auto function, class R, class... Arguments>
struct Lanewise<function, R (*)(Arguments...)> {
    INLINE Lanewise(Wave& w, const Instruction& i, const Source<Arguments>&... sources) {
        Result<R> result(w, i);
        EACH_LANE result.set(lane, function(sources[lane]...));
        result.write(w, i);
    }
    INLINE static void run(Wave& w, const Instruction& i) {
        const Operand* operand = i.src;
        Lanewise{w, i, Source<Arguments>(w, *operand++)...};  // braces evaluate in order
    }
    INLINE static Pair<R> on_pairs(Pair<Arguments>... pairs) {
        return {function(pairs.low...), function(pairs.high...)};
    }
};

#define VECTOR(Type, name, ...)                             \
    INLINE static Type lane_##name(__VA_ARGS__);            \
    INSTRUCTION(name) { Lanewise<lane_##name>::run(w, i); } \
    INLINE static Type lane_##name(__VA_ARGS__)

// The VOP3P instruction that does `single` to both halves.
#define PACKED(name, single) \
    INSTRUCTION(name) { Lanewise<Lanewise<lane_##single>::on_pairs>::run(w, i); }

// An integer instruction that wraps, and `name_clamp`, which saturates. `exact` is computed in 64 bits.
#define SATURATING(Type, name, exact, ...)            \
    VECTOR(Type, name, __VA_ARGS__) { return exact; } \
    VECTOR(Type, name##_clamp, __VA_ARGS__) { return saturate<Type>(exact); }
