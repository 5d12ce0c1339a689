#!/usr/bin/env bash
# Builds the images, and runs this folder's tests on a new node. `make test-node` calls it.
set -euo pipefail
images=$(mktemp -d)
trap 'rm -rf "$images"' EXIT
tests/node/images.sh "$images"
PYTHONPATH=$PWD/tests:$PWD/tests/node tests/node/node.sh "$images" pytest --exitfirst tests/node
