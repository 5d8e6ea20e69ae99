#!/usr/bin/env bash
# Builds a manylinux wheel into dist/ with the given interpreter, and tries it in an empty environment. `./dev wheel`
# calls it, having installed the system's packages.
set -euo pipefail
cd "$(dirname "$0")/.."

readonly python=$1
readonly work=$PWD/build/wheel-work
readonly tools=$work/$("$python" -c 'import sys; print(sys.implementation.cache_tag)')
# The Debian packages whose code may end up in the wheel.
readonly included=(llvm-19-dev libsleef-dev libtbb-dev libfmt-dev libxxhash-dev libzstd-dev libboost-dev libcli11-dev)

install() { "$1/bin/pip" install --quiet --disable-pip-version-check --no-compile "${@:2}"; }

gather_notices() {
  local package
  mkdir -p "$1"
  for package in "${included[@]}" "libgcc-$(g++ -dumpversion)-dev"; do
    cp "/usr/share/doc/$package/copyright" "$1/$package.txt"
  done
  cp /usr/share/common-licenses/{Apache-2.0,GPL-3,LGPL-2.1} "$1"
  for package in nanobind scipy_openblas32; do
    cat "$tools"/lib/python*/site-packages/"$package"-*.dist-info/licenses/* >"$1/$package.txt"
  done
}

"$python" -m venv --clear "$tools"
install "$tools" -r requirements-wheel.txt
rm -rf "${work:?}"/{notices,raw,repaired,trial}
gather_notices "$work/notices"

"$tools/bin/pip" wheel . --disable-pip-version-check --no-deps --no-build-isolation --wheel-dir "$work/raw" \
  -C build-dir=build/self-contained -C cmake.define.ABREAST_SELF_CONTAINED=ON \
  -C cmake.define.ABREAST_NOTICES="$work/notices"

openblas=$("$tools/bin/python" -c 'import scipy_openblas32 as s; print(s.get_lib_dir())')
PATH=$tools/bin:$PATH LD_LIBRARY_PATH=$openblas auditwheel repair --wheel-dir "$work/repaired" "$work"/raw/*.whl

"$python" -m venv "$work/trial"
install "$work/trial" "$work"/repaired/*.whl
(cd "$work/trial" && env -u LD_LIBRARY_PATH -u PYTHONPATH bin/python "$OLDPWD/tests/wheel/installed.py")
mkdir -p dist
cp "$work"/repaired/*.whl dist
