"""Compile, emulate, sweep and compare HIP kernels across RDNA generations."""
