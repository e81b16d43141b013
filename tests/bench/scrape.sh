#!/bin/bash
# usage: scrape.sh RADIX
# Times sqlsm-web's largest replies on a three-level fat tree, from the request to the last byte, over
# loopback. Each is the best and the worst of 5.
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

echo "$hosts hosts: $(curl -fsS --noproxy '*' "$url/metrics" | grep -vc '^#') samples"
printf '%-48s %8s %8s %8s\n' '' 'best, s' 'worst, s' MB
for path in /metrics '/ufmRest/resources/ports?sys_type=Computer' \
    '/ufmRest/resources/pkeys?guids_data=true' /api/v1/pulse; do
    for _ in 1 2 3 4 5; do
        curl -fsS --noproxy '*' -o /dev/null -w '%{time_total} %{size_download}\n' "$url$path"
    done | sort -n | awk -v path="$path" '
        NR == 1 { best = $1 } END { printf "%-48s %8.3f %8.3f %8.1f\n", path, best, $1, $2 / 1e6 }'
done
