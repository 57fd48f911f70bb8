# The start and stop of mariadb.sh and mysql.sh, which source this last.
# They set $name, $port, $server and $client, and define `install_server` and `initialise`.

sql() { "$client" --no-defaults -S "$dir/sock" -uroot -e "$1"; }

case $cmd in
start)
    install_server >&2
    if ! running "$dir"; then
        [[ -d $dir/data ]] || initialise >"$dir/install.log" 2>&1
        setsid -f "${server[@]}" --socket="$dir/sock" --pid-file="$dir/pid" --bind-address=127.0.0.1 \
            --port="$port" --skip-name-resolve </dev/null >"$dir/log" 2>&1
        retry sql 'SELECT 1' || { tail "$dir/log" >&2; exit 1; }
    fi
    sql "CREATE DATABASE IF NOT EXISTS test;
         CREATE USER IF NOT EXISTS test@'127.0.0.1' IDENTIFIED BY 'hush@Quiet7',
             test@localhost IDENTIFIED BY 'hush@Quiet7';
         GRANT ALL ON \`test%\`.* TO test@'127.0.0.1', test@localhost"
    printf "export ${name}_STATE=%q ${name}_URL=%q\n" "$dir" "mysql://test:hush%40Quiet7@127.0.0.1:$port/test"
    ;;
stop)
    if running "$dir"; then
        kill "$(cat "$dir/pid")"
        retry ended "$dir"
    fi
    ;;
*) echo "unknown command: $cmd" >&2; exit 2 ;;
esac
