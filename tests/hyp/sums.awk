# The peer of the benchmark: the sums of a snapshot, without its windows and quantiles.
/^CPU:/ { split($1, word, ":"); cpu = sprintf("[%03d]", word[2]); lost += $3; state[cpu] = ""; next }
{
	cpu = $1; now = $2 + 0; length_s = now - since[cpu]; since[cpu] = now; was = state[cpu]
	events[cpu]++
	if ($3 == "hyp_enter") {
		if (was == "in") unpaired++
		else if (was != "") away[cpu, was] += length_s
		if (was == "reason=eret_guest") { exits[$5]++; guest[$5] += length_s }
		state[cpu] = "in"; why[cpu] = $4
	} else {
		if (was == "in") {
			stays[cpu]++; hyp[cpu] += length_s; by_count[why[cpu]]++; by_time[why[cpu]] += length_s
			if (length_s > longest[cpu]) longest[cpu] = length_s
		} else unpaired++
		state[cpu] = $4
	}
}
END {
	for (cpu in stays) { all += stays[cpu]; time += hyp[cpu] }
	printf "%d %d %.6f\n", all, unpaired, time
}
