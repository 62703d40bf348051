#!/usr/bin/env bash
# Runs this checkout's tests on another platform, under emulation:
#
#   scripts/emulate.sh arm [PYTEST ARGS...]      Linux on aarch64, under QEMU
#   scripts/emulate.sh windows [PYTEST ARGS...]  Windows on x86-64, under Wine
#
# Needs Debian on x86-64, root (to install the emulator), pip and micromamba.
# Python, the wheels and Numba's cache stay in $EMULATE_DIR/PLATFORM, by default under
# $TMPDIR/w2v-hs-emulate; delete that folder to start afresh. MPI is left out.
set -euo pipefail

platform=${1:-}
[[ $platform == arm || $platform == windows ]] || { echo "usage: $0 arm|windows [PYTEST ARGS...]" >&2; exit 2; }
shift
work=$(realpath -m "${EMULATE_DIR:-${TMPDIR:-/tmp}/w2v-hs-emulate}/$platform")
root=$work/root
version=3.15
mkdir -p "$work"
cd "$(dirname "$(realpath "$0")")/.."

need() { # COMMAND DEBIAN_PACKAGE...
    command -v "$1" >/dev/null && return
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "${@:2}"
}

wheels() { # FOLDER PYTHON_VERSION PIP_ARGS...
    python3 -m pip install -q --upgrade --only-binary :all: --target "$1" --python-version "${@:2}" \
        click numba numpy tqdm pytest hypothesis matplotlib packaging pandas pyarrow
}

install_arm() {
    micromamba create -qy -r "$work/mamba" -p "$root" --platform linux-aarch64 --override-channels -c conda-forge \
        "python=$version"
    # -0 makes this wrapper sys.executable, so subprocesses are emulated too, without binfmt_misc.
    printf '#!/bin/bash\nexec qemu-aarch64-static -L /usr/aarch64-linux-gnu -0 %q %q "$@"\n' \
        "$root/bin/emulated" "$root/bin/python$version" >"$root/bin/emulated"
    chmod +x "$root/bin/emulated"
    wheels "$root/lib/python$version/site-packages" "$version" --platform=manylinux{2014,_2_27,_2_28}_aarch64
}

install_windows() {
    micromamba create -qy -r "$work/mamba" -p "$root" --platform win-64 --override-channels -c conda-forge "python=$version"
    # pip reads dependency markers for the host, so it would miss colorama.
    wheels "$root/Lib/site-packages" "$version" --platform=win_amd64 colorama
}

if [[ $platform == arm ]]; then
    need qemu-aarch64-static qemu-user-static libc6-arm64-cross
    # On QEMU's default CPU, OpenBLAS multiplies matrices wrongly.
    export PYTHONPATH=$PWD NUMBA_CACHE_DIR=$work/numba QEMU_CPU=neoverse-n1
    python=("$root/bin/emulated")
else
    need wine wine wine64
    export PYTHONPATH=Z:$PWD NUMBA_CACHE_DIR=Z:$work/numba WINEPREFIX=$work/wine WINEDEBUG=-all
    # NumPy calls functions that Wine's C runtime lacks, so prefer Microsoft's, which comes with Python.
    export WINEDLLOVERRIDES='ucrtbase=n,b;mscoree,mshtml='
    python=(wine "$root/python.exe")
fi
if [[ ! -e $work/installed ]]; then
    "install_$platform"
    touch "$work/installed"
fi
# Under Wine, Python cannot start with its standard streams on files, so give it pipes.
: | "${python[@]}" -m pytest -p no:cacheprovider "$@" 2>&1 | cat
