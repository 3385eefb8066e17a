#!/usr/bin/env bash
# Tests the `drywarp` on PATH with Python's frameworks, which it installs into .tools on its first run.
# usage: run.sh [short]   (through ./dev test-python; `short` is one test of each framework)
set -euo pipefail

here=$(cd "$(dirname "$0")" && pwd)
environment=$here/../../.tools/frameworks
# Without their dependencies on NVIDIA's libraries, which take gigabytes and which drywarp replaces.
newest=(torch==2.16.0 triton==3.9.0)
older=(torch==2.11.0 triton==3.6.0)
others=(
  cupy-cuda13x==14.3.0 'numba-cuda[cu13]==0.30.4' 'jax[cuda13-local]==0.10.2' nvidia-cutlass-dsl==4.9.1 nvidia-cuda-nvcc
  filelock fsspec jinja2 networkx setuptools sympy typing-extensions ipython ninja pytest
)

if ! grep -qsFx "${newest[*]} ${older[*]} ${others[*]}" "$environment/requested"; then
  python3 -m venv --clear "$environment"
  install=("$environment/bin/pip" install --quiet --disable-pip-version-check --only-binary :all:)
  "${install[@]}" "${others[@]}"
  "${install[@]}" --no-deps "${newest[@]}"
  "${install[@]}" --no-deps --no-compile --target "$environment/older/site-packages" "${older[@]}"
  echo "${newest[*]} ${older[*]} ${others[*]}" >"$environment/requested"
fi

environment=$(realpath "$environment")
PATH=$PATH:$environment/bin
pytest=("$environment/bin/python" -m pytest -q -p no:cacheprovider)
cd "$here"
if [[ ${1:-} == short ]]; then
  exec drywarp check "${pytest[@]}" test_{pytorch,triton,cupy,jax}.py -k 'streams or softmax or raw or numba or pallas'
fi
"${pytest[@]}" test_{tools,debugger,distributed}.py
drywarp run --gpus 2 "${pytest[@]}" test_libraries.py
drywarp check "${pytest[@]}" test_{pytorch,triton,cute}.py
drywarp check "${pytest[@]}" test_{cupy,jax}.py
PYTHONPATH=$environment/older/site-packages drywarp run "${pytest[@]}" test_{pytorch,triton}.py
