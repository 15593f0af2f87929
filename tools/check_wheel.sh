#!/usr/bin/env bash
# Install the project into a new venv, as a wheel (default) or from git, and run both bare commands in an empty folder.
set -euo pipefail
project=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
if [ "${1:-wheel}" = git ]; then
  package="git+file://$project"
else
  "$project/.venv/bin/python" -m build --wheel --outdir "$scratch/dist" "$project" >/dev/null
  package=$(echo "$scratch"/dist/*.whl)
fi
python3 -m venv "$scratch/venv"
"$scratch/venv/bin/pip" install -q --no-compile -c "$project/constraints.txt" "$package"
mkdir "$scratch/empty" && cd "$scratch/empty"
export ADVCOMMON_CACHE="$scratch/cache"
"$scratch/venv/bin/maplag" augment
"$scratch/venv/bin/natadv" generate
test -s runs/augment-*/augmented.jsonl && test -s runs/generate-*/candidates.jsonl
