# Completes sqlsm's programs. The flags and reports come from the programs themselves.

_sqlsm_offer() {
    mapfile -t COMPREPLY < <(compgen -W "$1" -- "$2")
}

_sqlsm_flags() {
    "$@" --help 2>/dev/null | grep -o -- '--[A-Za-z][A-Za-z0-9_-]*' | sort -u
}

_sqlsmd() {
    case $3 in
    -R | --routing_engine) _sqlsm_offer 'auto ftree nue updn minhop file' "$2" ;;
    -Z | --part_enforce) _sqlsm_offer 'both in out off' "$2" ;;
    *) [[ $2 != -* ]] || _sqlsm_offer "$(_sqlsm_flags "$1")" "$2" ;;
    esac
}

_smq() {
    local reports word report=()

    case $3 in --db | --reports | --partitions | --at | --since | --from | --to | --limit) return ;; esac
    reports=$("$1" --csv --no-header reports 2>/dev/null | cut -d, -f1)
    for word in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
        ! grep -qxF -- "$word" <<<"$reports" || report=("$word")
    done
    if [[ $2 == -* ]]; then
        _sqlsm_offer "$(_sqlsm_flags "$1") ${report[*]:+$(_sqlsm_flags "$1" "${report[@]}")}" "$2"
    elif ((${#report[@]} == 0)); then
        _sqlsm_offer "$reports" "$2"
    fi
}

_smctl() {
    local i words=() help
    help=$("$1" --help 2>/dev/null)

    case $3 in --db | -m | --message | --pkey | --sl | --mtu | --rate) return ;; esac
    for ((i = 1; i < COMP_CWORD; i++)); do
        case ${COMP_WORDS[i]} in
        --db | -m | --message | --pkey | --sl | --mtu | --rate) [[ ${COMP_WORDS[++i]} != = ]] || ((i++)) ;;
        -*) ;;
        *) words+=("${COMP_WORDS[i]}") ;;
        esac
    done
    case $2:${words[*]} in
    -*) _sqlsm_offer "$(_sqlsm_flags "$1")" "$2" ;;
    *:) _sqlsm_offer "$(sed -n '/^Commands:/,/^$/s/^  \([a-z]*\).*/\1/p' <<<"$help" | uniq)" "$2" ;;
    *:partition) _sqlsm_offer 'add remove' "$2" ;;
    *:reload | *:apply) _sqlsm_offer "$(sed -n 's/^A KIND is one of://p' <<<"$help")" "$2" ;;
    esac
}

complete -o default -F _smctl smctl
complete -o default -F _sqlsmd sqlsmd sqlsm-perfd sqlsm-web
complete -o default -F _smq smq
