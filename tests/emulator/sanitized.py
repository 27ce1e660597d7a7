"""A pytest plugin that builds the core with sanitizers, for a processor with neither AVX, FMA nor F16C."""

from workbench.emulator import build

build.FLAGS += ("-march=x86-64", "-O1", "-fsanitize=address,undefined", "-fsanitize-trap=undefined")
