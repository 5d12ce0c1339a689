#!/bin/sh
# Puts a boat's libraries into a virtual environment: install-edge.sh UV ENVIRONMENT
set -eu
uv=$1 environment=$2

"$uv" pip sync --quiet --python "$environment" --require-hashes --only-binary :all: \
  "$(dirname "$0")/requirements-edge.lock"

# To fit in 600 MB, leave out what hydrofleet never loads: test suites, C sources, Arrow's
# network clients, and ONNX Runtime's second copy of itself, for C programs.
(
  cd "$environment"/lib/python*/site-packages
  find matplotlib mpl_toolkits numpy pandas pyarrow -type d -name tests -prune -exec rm -r {} +
  find . -type f \( -name '*.c' -o -name '*.cpp' -o -name '*.h' \) -delete
  rm -f pyarrow/*flight* pyarrow/*s3* onnxruntime/capi/libonnxruntime.so*
)

# Bytecode halves the time that imports take. This writes it for only the modules that are used.
"$environment/bin/python" -I -c "import boto3, kserve, matplotlib.figure, onnxruntime, \
pyarrow.compute, pyarrow.parquet, rich.console, soundfile, soxr, typer, zenoh"
