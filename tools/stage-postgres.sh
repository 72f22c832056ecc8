#!/bin/bash
# Makes a private PostgreSQL installation to install the extension into, and points LINK at it.
# Usage: stage-postgres.sh PG_CONFIG LINK
#
# PostgreSQL finds its libraries and extensions relative to its programs, so those are copied and
# the rest is linked.  The copy is outside the checkout, which the server's account may not be able
# to read.  Its programs are in LINK/pgbin.
set -euo pipefail
umask 022

pg_config=$1
link=$2
bindir=$("$pg_config" --bindir)
programs=(postgres initdb pg_ctl pg_config psql pg_dump pg_dumpall pg_restore
	pg_basebackup pg_controldata pg_resetwal vacuumdb pg_upgrade)

if [ -L "$link" ] && [ -O "$link/." ]; then
	stage=$(readlink "$link")
	if cmp -s "$bindir/postgres" "$stage/pgbin/postgres" && [ -x "$stage/pgbin/${programs[-1]}" ]; then
		exit 0
	fi
	rm -rf "$stage"
fi

stage=$(mktemp -d "${TMPDIR:-/tmp}/sqlcapture-stage.XXXXXX")
chmod 755 "$stage"
mkdir -p "$stage$bindir" "$(dirname "$link")"

for folder in "$("$pg_config" --pkglibdir)" "$("$pg_config" --sharedir)"; do
	mkdir -p "$stage$folder"
	cp -Rsn "$folder/." "$stage$folder"
done
# A system-wide sqlcapture must be neither tested nor overwritten.
find "$stage" -mindepth 1 -type l -name 'sqlcapture*' -delete

for program in "${programs[@]}"; do
	cp "$bindir/$program" "$stage$bindir"
done
ln -s "$stage$bindir" "$stage/pgbin"
ln -sfn "$stage" "$link"
