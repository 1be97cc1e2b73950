#!/usr/bin/env bash
# The device tests and the benchmark on a GPU, in under 8 minutes. The argument is the interpreter,
# which needs only bp5, NumPy, CuPy and pytest.
set -u
cd "$(dirname "$0")/../.."
python=$1
export NUMBA_ENABLE_CUDASIM=0
logs=$(mktemp -d)
trap 'rm -r "$logs"' EXIT

# A process for each file, since a fault of the device spoils all later work of its process.
declare -A running
for file in tests/device/test_device_*.py; do
  timeout -k 5 300 "$python" -u -m pytest -q --noconftest -p no:cacheprovider \
    -W ignore::pytest.PytestConfigWarning "$file" &> "$logs/${file##*/}" &
  running[$file]=$!
done

failed=()
for file in tests/device/test_device_*.py; do
  wait "${running[$file]}" || failed+=("$file")
  echo "==> $file"
  cat "$logs/${file##*/}"
done

echo "==> benchmarks/gpu.py"
timeout -k 5 160 "$python" benchmarks/gpu.py || failed+=(benchmarks/gpu.py)

if ((${#failed[@]})); then
  echo "==> failed, or ran out of time: ${failed[*]}"
  exit 1
fi
