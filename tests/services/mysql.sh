#!/usr/bin/env bash
# Throw-away MySQL server from conda-forge on 127.0.0.1, for integration tests (root).
#   mysql.sh start DIR   prints "export" lines; use as: eval "$(mysql.sh start DIR)"
#   mysql.sh stop DIR
# MYSQL_PORT picks the port.
set -euo pipefail
cmd=${1:?usage: $0 start DIR | stop DIR}
dir=$(realpath -m "${2:?DIR is required}")
port=${MYSQL_PORT:-33307}
server=("$dir/env/bin/mysqld" --no-defaults --user=root --datadir="$dir/data" --mysqlx=OFF
    --skip-log-bin --performance-schema=OFF --innodb-redo-log-capacity=16M)

running() { grep -qsaF -- "$dir/" "/proc/$(cat "$dir/pid" 2>/dev/null || echo none)/cmdline"; }
sql() { "$dir/env/bin/mysql" --no-defaults -S "$dir/sock" -uroot -e "$1"; }

case $cmd in
start)
    [[ -x ${server[0]} ]] || micromamba create -q -y -p "$dir/env" -c conda-forge mysql-server mysql-client >&2
    if ! running; then
        [[ -d $dir/data ]] || "${server[@]}" --initialize-insecure >"$dir/install.log" 2>&1
        setsid -f "${server[@]}" --socket="$dir/sock" --pid-file="$dir/pid" --bind-address=127.0.0.1 \
            --port="$port" --skip-name-resolve </dev/null >"$dir/log" 2>&1
        for _ in {1..300}; do sql 'SELECT 1' &>/dev/null && break; sleep 0.2; done
    fi
    sql "CREATE DATABASE IF NOT EXISTS test;
         CREATE USER IF NOT EXISTS test@'127.0.0.1' IDENTIFIED BY 'hush@Quiet7',
             test@localhost IDENTIFIED BY 'hush@Quiet7';
         GRANT ALL ON \`test%\`.* TO test@'127.0.0.1', test@localhost" || { tail "$dir/log" >&2; exit 1; }
    printf 'export MYSQL_STATE=%q MYSQL_URL=%q\n' "$dir" "mysql://test:hush%40Quiet7@127.0.0.1:$port/test"
    ;;
stop)
    if running; then
        kill "$(cat "$dir/pid")"
        for _ in {1..150}; do running || exit 0; sleep 0.2; done
        exit 1
    fi
    ;;
*) echo "unknown command: $cmd" >&2; exit 2 ;;
esac
