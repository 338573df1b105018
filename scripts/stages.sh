# shellcheck shell=bash
# Shared by .ci/run and check-all. Each stage prints its own count, and `sum_up` adds them.

logs=$(mktemp -d)
trap 'jobs -p | xargs -r kill 2>/dev/null; rm -rf "$logs"' EXIT
passed=0 failed=0 skipped=0

# stage NAME COMMAND...: a command that prints no count is one test.
stage() {
	local name=$1 log=$logs/$1.log began=$SECONDS status optional count=(1 0 0)
	shift

	echo "== $name"
	"$@" 2>&1 </dev/null | tee "$log" | cut -c1-2000 | sed -E 's/^[0-9]+ passed, [0-9]+ failed.*/  (&)/'
	status=${PIPESTATUS[0]}
	if [[ $(grep -E '^[0-9]+ passed, [0-9]+ failed' "$log" | tail -n 1) =~ ^([0-9]+)\ passed,\ ([0-9]+)\ failed(,\ ([0-9]+))? ]]; then
		count=("${BASH_REMATCH[1]}" "${BASH_REMATCH[2]}" "${BASH_REMATCH[4]:-0}")
	elif [ "$status" != 0 ]; then
		count[0]=0
	fi
	[ "$status" = 0 ] || [ "${count[1]}" != 0 ] || count[1]=1
	# Only Perfetto and the public captures may be absent, and no guest test needs them.
	optional=$(awk -F'[][]' '/^SKIPPED.*PERFETTO_DIST/ { n += $2 } END { print n + 0 }' "$log")
	if [[ $name = guests* ]] || [ -d ../shared/captures ]; then
		count=("${count[0]}" $((count[1] + count[2] - optional)) "$optional")
	fi
	passed=$((passed + count[0])) failed=$((failed + count[1])) skipped=$((skipped + count[2]))
	echo "== $name: ${count[1]} failed, in $((SECONDS - began)) s; $SECONDS s so far"
}

# begin NAME COMMAND...: runs it in the background; `stage NAME finish NAME` collects it.
begin() {
	local name=$1
	shift

	{
		"$@"
		echo $? >"$logs/$name.status"
	} >"$logs/$name.out" 2>&1 </dev/null &
}

finish() {
	until [ -s "$logs/$1.status" ]; do sleep 1; done
	cat "$logs/$1.out"
	return "$(cat "$logs/$1.status")"
}

sum_up() {
	echo "$passed passed, $failed failed$([ $skipped = 0 ] || echo ", $skipped skipped")"
	[ $failed = 0 ]
}
