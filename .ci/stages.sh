# shellcheck shell=bash
# How .ci/run runs its stages, and ends those in the background if one fails.

declare -A running
logs=$(mktemp -d)
trap 'kill "${running[@]}" 2>/dev/null || true; rm -rf "$logs"' EXIT

stage() {
    local start=$SECONDS
    echo "== $*"
    "$@"
    echo "== $* took $((SECONDS - start)) s"
}

# start_when_idle NAME COMMAND...    The command gets only CPU time that nothing else wants.
start_when_idle() {
    # timeout passes a signal on to every process of the command.
    timeout --verbose 1h chrt --idle 0 "${@:2}" </dev/null >"$logs/$1" 2>&1 &
    running[$1]=$!
}

# finish NAME    Waits for such a command, prints its output, and returns its status.
finish() {
    local status=0
    wait "${running[$1]}" || status=$?
    unset "running[$1]"
    cat "$logs/$1"
    return "$status"
}
