# For the scripts that install their own tools under the target folder. Source it in the repository's root.

mkdir -p "${CARGO_TARGET_DIR:-target}/tools"
target=$(cd "${CARGO_TARGET_DIR:-target}" && pwd -P)
tools=$target/tools

started=$(date +%s)

# Runs a command under a heading with the seconds so far.
step() {
    printf '\n== [%ss] %s\n' "$(($(date +%s) - started))" "$*"
    "$@"
}

# conda_prefix NAME PACKAGE…: puts these packages from conda-forge in $tools/NAME.
conda_prefix() {
    prefix=$tools/$1
    shift
    [ "$(cat "$prefix/installed" 2>/dev/null)" != "$*" ] || return 0
    command -v micromamba >/dev/null || { echo "$0: micromamba is needed to install $*" >&2; exit 1; }
    # Two jobs at once would share its cache.
    flock=$(command -v flock || true)
    ${flock:+"$flock" "$(command -v micromamba)"} micromamba create --quiet --yes --prefix "$prefix" --channel conda-forge "$@" >&2
    echo "$*" >"$prefix/installed"
}

# provide PROGRAM PACKAGE: puts a program on the PATH, from conda-forge if the machine has none.
provide() {
    command -v "$1" >/dev/null && return
    conda_prefix "$2" "$2"
    PATH=$PATH:$tools/$2/bin
}

# Sets $CHROMIUM. Only root on Debian has it installed here.
provide_chromium() {
    if [ -z "${CHROMIUM:-}" ] && ! command -v chromium >/dev/null; then
        [ "$(id -u)" = 0 ] || { echo "$0: install chromium, or put its path in CHROMIUM" >&2; exit 1; }
        apt-get update -qq
        DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends chromium fonts-dejavu-core >/dev/null
    fi
    CHROMIUM=${CHROMIUM:-$(command -v chromium)}
    export CHROMIUM
}
