# What the scripts in .ci/setup use to install peers and start services. Source this first.

export GENOMILL_PEERS=${GENOMILL_PEERS:-$HOME/.cache/genomill-peers}

apt-get() { # one at a time: an update does not wait for apt's own lock
    flock --close /var/lib/apt apt-get "$@"
}

apt_install() { # PACKAGE...
    [[ $(dpkg-query -W -f='${db:Status-Status}\n' "$@" 2>/dev/null | grep -cx installed) == "$#" ]] && return
    [[ -n ${apt_updated:-} ]] || apt-get -qq update
    apt_updated=1
    DEBIAN_FRONTEND=noninteractive apt-get -o DPkg::Lock::Timeout=900 -qq -y \
        --no-install-recommends install "$@" >/dev/null
}

pip_peer() { # NAME REQUIREMENT...: an environment of its own, where tests and benchmarks look
    local home=$GENOMILL_PEERS/$1
    [[ $(cat "$home/requirements" 2>/dev/null) == "${*:2}" ]] && return
    python3 -m venv --clear "$home"
    "$home/bin/python" -m pip install --quiet "${@:2}"
    echo "${*:2}" >"$home/requirements"
}

conda_install() ( # FOLDER PACKAGE...: from conda-forge, one at a time
    mkdir -p "$GENOMILL_PEERS"
    exec 9<"$GENOMILL_PEERS"
    flock 9
    micromamba=$(command -v micromamba) || micromamba=$GENOMILL_PEERS/micromamba/bin/micromamba
    if [[ ! -x $micromamba ]]; then # Debian has no client for conda-forge, but PyPI has a library
        pip_peer rattler py-rattler==0.28.0
        "$GENOMILL_PEERS/rattler/bin/python" - "$GENOMILL_PEERS/micromamba" <<'PYTHON'
import asyncio, sys, rattler
machine = rattler.VirtualPackage.detect()
packages = asyncio.run(rattler.solve(["conda-forge"], ["micromamba"], virtual_packages=machine))
asyncio.run(rattler.install(packages, sys.argv[1], show_progress=False))
PYTHON
    fi
    "$micromamba" create -q -y -p "$1" -c conda-forge "${@:2}"
)

exit_commands=()
on_exit() { # COMMAND...: runs when the calling script ends, however it ends
    exit_commands+=("$(printf '%q ' "$@")")
    trap 'for command in "${exit_commands[@]}"; do eval "$command" || true; done' EXIT
}
