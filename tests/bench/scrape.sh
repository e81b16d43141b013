#!/bin/bash
# usage: scrape.sh RADIX
# Times sqlsm-web's largest replies on a three-level fat tree, from the request to the last byte, over
# loopback. Each is the best and the worst of 5, and the mean CPU time of the server and its workers.
radix=$1
PATIENCE=${PATIENCE:-1800}
source scripts/ibsim.sh

hosts=$((radix ** 3 / 4)) switches=$((radix ** 2 * 5 / 4))
simulator_flags=(-N $((hosts + switches + 1)) -S $((switches + 1))
    -P $((2 * hosts + (radix + 3) * switches + 1)))

start_fabric < <(fat_tree 3 "$radix")
configure host1 'scrub_rate 0' 'sweep_interval 0'
start_daemon host1
await_up host1
perfd host1 2>output
perfd host1 2>output
"$build/sqlsm-web" --db host1/state.db --anonymous --listen 127.0.0.1:0 2>web.log &
daemons[web]=$!
eventually grep -q 'listening on' web.log
url=$(sed -n 's/^listening on //p' web.log)

cpu_ticks() {
    awk '{ print $14 + $15 + $16 + $17 }' "/proc/${daemons[web]}/stat"
}

echo "$hosts hosts: $(curl -fsS --noproxy '*' "$url/metrics" | grep -vc '^#') samples"
printf '%-48s %8s %8s %8s %8s\n' '' 'best, s' 'worst, s' 'CPU, s' MB
for path in /metrics '/ufmRest/resources/ports?sys_type=Computer' \
    '/ufmRest/resources/pkeys?guids_data=true' /api/v1/pulse; do
    before=$(cpu_ticks)
    for _ in 1 2 3 4 5; do
        curl -fsS --noproxy '*' -o /dev/null -w '%{time_total} %{size_download}\n' "$url$path"
    done >timings
    sort -n timings | awk -v path="$path" -v ticks=$(($(cpu_ticks) - before)) -v hz="$(getconf CLK_TCK)" '
        NR == 1 { best = $1 }
        END { printf "%-48s %8.3f %8.3f %8.2f %8.1f\n", path, best, $1, ticks / hz / NR, $2 / 1e6 }'
done
