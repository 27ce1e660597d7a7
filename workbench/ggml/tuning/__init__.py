"""Constants in ggml's own source, as the parameters of a sweep.

knobs       the ready ones; `marks` reads the user's
sites       where a knob stands, and how it takes another value; `branches` keeps that to one generation
workloads   the problems that reach each kernel
trials      an edited build for each setting, behind one declaration
"""
