#!/usr/bin/env bash
# Builds the images unless NODE_IMAGES has them, and runs this folder's tests on a new node.
set -euo pipefail
images=${NODE_IMAGES:-$(mktemp -d)}
[ -n "${NODE_IMAGES:-}" ] || trap 'rm -rf "$images"' EXIT
[ -e "$images/servers.tar" ] || { mkdir -p "$images" && tests/node/images.sh "$images"; }
[ "$1" = node-images ] ||
  PYTHONPATH=$PWD/tests:$PWD/tests/node tests/node/node.sh "$images" pytest --exitfirst tests/node
