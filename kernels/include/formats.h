// A decoder for every quantized type, named as in ggml: wb::formats::q4_K. formats/format.h says what a decoder is.
#pragma once

#include "formats/k_quants.h"
#include "formats/legacy.h"
#include "formats/rocmfpx.h"

// workbench/catalog/builtin/decoders.py generates this header from the gguf package's tables, for one type at a time.
#if __has_include("lookup_tables.h")
#include "formats/grids.h"
#include "formats/nonlinear.h"
#endif
