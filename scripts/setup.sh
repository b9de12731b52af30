# Sourced by the other scripts. Each step does nothing when what it provides is already there.
#
#   BUILD_DIR   the build folder, from the checkout's root; "build" by default
#   CUDA_HOME   the toolkit; by default that of the nvcc on the PATH, else NVIDIA's wheels in .deps/

cd "$(dirname "${BASH_SOURCE[0]}")/.." || exit
deps=$PWD/.deps
build=$(realpath -m "${BUILD_DIR:-build}")
prefix=$build/install

build_packages=(build-essential meson ninja-build pkg-config python3 python3-venv
    libiberty-dev libjansson-dev liblz4-dev libopenblas-serial-dev libxxhash-dev libzstd-dev uthash-dev)
test_packages=(check python3-dev chromium openmpi-bin cmake groff-base zsh nodejs)
lint_packages=(clang-format clang-tidy)
# The simulator's runtime library stands in for this major version's.
cuda_major=13

say() {
    echo "== $*" >&2
}

install_packages() {
    if ! command -v dpkg-query >/dev/null; then
        say "This is not Debian or Ubuntu; assuming that the equivalents of these are installed: $*"
        return
    fi
    local package missing=() as_root=()
    for package; do
        [[ $(dpkg-query -W -f '${db:Status-Status}\n' "$package" 2>/dev/null) =~ ^installed ]] ||
            missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    if ((EUID != 0)); then
        if ! command -v sudo >/dev/null; then
            say "There is no sudo here. As root, run: apt-get install ${missing[*]}"
            return 1
        fi
        as_root=(sudo)
    fi
    say "Installing ${missing[*]}"
    # One unreachable source fails the update, though the packages may well be in the others.
    "${as_root[@]}" apt-get update -qq || true
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
        apt-get install -qq -y --no-install-recommends "${missing[@]}" >&2
}

# install_wheels VENV REQUIREMENTS...
install_wheels() {
    local venv=$1 wanted
    shift
    # With its own path, since a virtual environment does not survive a move.
    wanted=$(echo "$venv" && cat "$@")
    if [[ -x $venv/bin/python && -f $venv/installed && $(<"$venv/installed") == "$wanted" ]]; then
        return
    fi
    say "Installing $* in $venv"
    python3 -m venv --clear "$venv"
    "$venv/bin/python" -m pip install --quiet --disable-pip-version-check "${@/#/--requirement=}"
    echo "$wanted" >"$venv/installed"
}

nvidia_folder_of() {
    echo "$("$1/bin/python" -c 'import sysconfig; print(sysconfig.get_path("platlib"))')/nvidia/cu$cuda_major"
}

use_toolkit_wheels() {
    install_wheels "$deps/toolkit" scripts/requirements/toolkit.txt
    CUDA_HOME=$(nvidia_folder_of "$deps/toolkit")
    # A wheel cannot hold links, and nvcc looks for these.
    ln -sfn lib "$CUDA_HOME/lib64"
    for name in cudart cublas cublasLt; do
        ln -sf "lib$name.so.$cuda_major" "$CUDA_HOME/lib/lib$name.so"
    done
}

find_toolkit() {
    local nvcc
    if [[ ${CUDA_HOME:-} && ! -x $CUDA_HOME/bin/nvcc ]]; then
        say "Ignoring CUDA_HOME, since there is no $CUDA_HOME/bin/nvcc"
        CUDA_HOME=
    fi
    if [[ ! ${CUDA_HOME:-} ]] && nvcc=$(command -v nvcc); then
        CUDA_HOME=$(dirname "$(dirname "$(realpath "$nvcc")")")
    fi
    if [[ ! ${CUDA_HOME:-} ]]; then
        use_toolkit_wheels
    elif [[ $("$CUDA_HOME/bin/nvcc" --version) != *"release $cuda_major."* ]]; then
        say "The toolkit in $CUDA_HOME is not CUDA $cuda_major; using NVIDIA's wheels instead"
        use_toolkit_wheels
    fi
    export CUDA_HOME PATH=$CUDA_HOME/bin:$PATH
}

use_test_tools() {
    install_wheels "$deps/tools" scripts/requirements/{pytest,tools,clients}.txt
    PATH=$deps/tools/bin:$PATH:$(nvidia_folder_of "$deps/tools")/bin
}

# build_and_install [MESON_OPTION...]
build_and_install() {
    local again=()
    [[ ! -f $build/build.ninja ]] || again=(--reconfigure)
    say "Building in $build"
    local log
    if ! log=$(meson setup "${again[@]}" "$build" --prefix "$prefix" --libdir lib -Dtoolkit="$CUDA_HOME" "$@"); then
        echo "$log" >&2
        return 1
    fi
    ninja -C "$build" >&2
    # So that nothing is left of an earlier layout.
    rm -rf "$prefix"
    meson install -C "$build" --quiet --no-rebuild
}
