// What a kernel needs from its compiler and chip, under one set of names.
//
// Nothing here includes a system header, and all but the WB_ macros lives in namespace wb. The same text compiles under
// the bundled clang, under hipRTC or hipcc beside HIP's own headers, and under NVRTC.
#pragma once

#include "platform_base.h"
#include "platform_memory.h"
#include "platform_numbers.h"
