#!/usr/bin/env bash
# Prepares the tests' base image for PyPI's PyTorch without CUDA's 4 GB: without-cuda.sh PREFIX
#
# The tests use no index but PyPI, whose PyTorch links to NVIDIA's libraries even on a CPU. This
# lists the packages to leave out, and writes a library with their symbols, each of which aborts.
set -euo pipefail
packages=$(python -c 'import sysconfig; print(sysconfig.get_path("purelib"))')
symbols() { nm --dynamic --just-symbols --without-symbol-versions "$@" | sort --unique; }
mapfile -t libraries < <(find "$packages/nvidia" -name 'lib*.so.*' ! -name 'libcudart*')

grep --only-matching -E '^(nvidia-|cuda-|triton)[^=]*' requirements.lock >"$1/cuda-packages.txt"
comm -12 <(symbols --undefined-only "$packages"/torch/lib/*.so) <(symbols --defined-only "${libraries[@]}") |
  sed -nE 's/^(cu|nccl|nv).*/void &(void) { __builtin_abort(); }/p' |
  gcc -shared -fPIC -x c - -o "$1/lib/libnocuda.so"
for library in "${libraries[@]}"; do ln --symbolic --force libnocuda.so "$1/lib/${library##*/}"; done
cp "$packages"/nvidia/*/lib/libcudart.so.* "$1/lib/" # PyTorch calls this one as it loads
