#!/usr/bin/env bash
# Runs a command beside a throwaway PostgreSQL server on loopback, if one is installed.
set -euo pipefail
bin=$(ls -d /usr/lib/postgresql/*/bin 2>/dev/null | sort -V | tail -1) || true
[ -z "${TIMBREL_TEST_POSTGRES:-}" ] && [ -x "$bin/initdb" ] || exec "$@"

data=$(mktemp -d)
as_owner=()
if [ "$(id -u)" = 0 ]; then # PostgreSQL refuses to run as root
    chown postgres "$data"
    as_owner=(runuser -u postgres --)
fi
server() { (cd "$data" && "${as_owner[@]}" "$bin/$1" -D "$data/db" "${@:2}" >/dev/null); }
trap 'server pg_ctl -m immediate stop || true; rm -rf "$data"' EXIT
port=$(python3 -c 'import socket; s = socket.socket(); s.bind(("127.0.0.1", 0)); print(s.getsockname()[1])')
server initdb -U timbrel -A trust -E UTF8 --no-locale --no-sync
server pg_ctl -l "$data/log" -o "-h 127.0.0.1 -p $port -k $data" -w start
TIMBREL_TEST_POSTGRES="postgresql://timbrel@127.0.0.1:$port/postgres" "$@"
