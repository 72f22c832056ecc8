#!/bin/bash
# Runs one fuzz target in its folder, and ends with a line of runs and coverage.
# Usage: run-fuzzer.sh FOLDER SECONDS
set -euo pipefail

folder=$1
seconds=$2
name=$(basename "$folder")
cd "$folder"
mkdir -p corpus

echo "fuzz $name: running for $seconds s; the log is $folder/log"
status=0
UBSAN_OPTIONS=print_stacktrace=1 ./fuzzer -max_total_time="$seconds" -timeout=20 \
	-malloc_limit_mb=1024 -print_final_stats=1 corpus seeds >log 2>&1 || status=$?

last() {
	sed -nE "s/$1/\1/p" log | tail -1
}

outcome="no findings"
if [ $status != 0 ]; then
	grep -vE '^#[0-9]+|^stat::' log | tail -80 | cut -c1-200
	outcome="FAILED; to repeat: cd $folder && ./fuzzer $(last '.*Test unit written to (.*)')"
fi
echo "fuzz $name: $(last '^stat::number_of_executed_units: *([0-9]+)') runs," \
	"$(last '^#.* cov: ([0-9]+) .*') of $(last '.*\(([0-9]+) inline 8-bit counters.*') edges, $outcome"
exit $status
