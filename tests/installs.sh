#!/usr/bin/env bash
# Installs the package as users do, outside the checkout, with no compiler and no writable home.
# Usage: tests/installs.sh PYTHON   (one that has `build`)
set -euo pipefail
checkout=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

"$1" -m build --outdir "$work/dist" "$checkout" >/dev/null # the wheel is made from the sdist
"$1" -m venv "$work/venv"
cp -r "$checkout/examples" "$work"
cd "$work"
export CC=false CXX=false PIP_ONLY_BINARY=:all: PIP_QUIET=1 PIP_DISABLE_PIP_VERSION_CHECK=1
export PATH="$work/venv/bin:$PATH"
homeless() { env -u XDG_DATA_HOME -u XDG_CACHE_HOME HOME=/dev/null/home "$@"; }

pip install dist/*.whl
homeless sh examples/demo.sh >/dev/null
homeless timbrel enroll --from examples/voices --system mar --store mar.db >/dev/null
homeless timbrel timeline examples/calls/ada.opus --store mar.db --picture ada.png | grep -q ada
python -c "import importlib.util, sys; sys.exit(bool(importlib.util.find_spec('torch')))"

# The command that a missing extra gives must install it.
advice=$(timbrel serve 2>&1 || true)
eval "${advice#*: run }"
python -c "
from timbrel.server.app import PAGE
assert (PAGE / 'index.html').exists()"

pip uninstall --yes timbrel
pip install "git+file://$checkout"
homeless sh examples/demo.sh >/dev/null
echo "the wheel, the sdist and a git URL all install and run"
