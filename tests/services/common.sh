# What the scripts of the services share. They source it.

source "$(dirname "${BASH_SOURCE[0]}")/../../.ci/tools.sh"

retry() { # COMMAND...: until it succeeds, for a minute
    for _ in {1..300}; do "$@" &>/dev/null && return; sleep 0.2; done
    echo "timed out: $*; see the logs in $dir" >&2
    return 1
}

# Whether the process in FOLDER/pid is the one started there, and not a later one of that number.
running() { grep -qsaF -- "$1/" "/proc/$(cat "$1/pid" 2>/dev/null || echo none)/cmdline"; }
ended() { ! running "$1"; }

# A scheduler's daemons, by their names. The script sets $ns and defines `inside`.
daemon() { # NAME COMMAND...: the command must stay in the foreground
    inside setsid -f sh -c 'ulimit -c 0; echo $$ >"$0"; exec "$@"' "$dir/$1.pid" "${@:2}" \
        </dev/null >"$dir/$1.log" 2>&1
}
alive() { [[ /proc/$(cat "$dir/$1.pid" 2>/dev/null || echo none)/ns/net -ef /run/netns/$ns ]]; }
gone() { ! alive "$1"; }
