#!/bin/sh
# The command of the servers' image. It pauses, or does what PostgreSQL's own image would.
set -eu
[ -n "${PGDATA:-}" ] || exec sleep infinity
if [ ! -s "$PGDATA/PG_VERSION" ]; then
  echo "$POSTGRES_PASSWORD" | initdb --encoding=UTF8 --username=postgres --pwfile=/dev/stdin --no-sync
  echo "host all all all scram-sha-256" >>"$PGDATA/pg_hba.conf"
  pg_ctl start --options="-h ''"
  for script in /docker-entrypoint-initdb.d/*.sql; do psql -v ON_ERROR_STOP=1 --file="$script"; done
  pg_ctl stop
fi
exec postgres -h '*'
