// The entry point of quantize_q8_1.hip for one LAYOUT. Included in its namespace, once for each.
#if WB_IS_COMPILED
#include "quantize_q8_1.hip"
#endif

WB_GLOBAL(THREADS) void quantize(Arguments a) {
#if WB_IS_COMPILED
    quantize_q8_1(a.activations, a.converted, a.shape, {a.layout}, a.groups, a.batch_bytes);
    prepare_workspace<THREADS>(a);
#endif
}
#undef LAYOUT
