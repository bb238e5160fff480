# Shell functions for the scenarios' commands.

# repeat COUNT PAUSE COMMAND...: $round counts from 1. The status is that of the last round.
repeat() {
    local round status
    for round in $(seq "$1"); do
        eval "${*:3}"
        status=$?
        sleep "$2"
    done
    return $status
}

# guesses COUNT: the name of a file with that many wrong passwords.
guesses() {
    local words=(secret winter pass letmein qwerty dragon summer-time)
    for number in $(seq "$1"); do echo "${words[number % ${#words[@]}]}$number"; done > guesses.txt
    echo guesses.txt
}

# hosts COUNT: the first addresses of the servers' network, of which every other one from the tenth is up.
hosts() {
    local format=%s%d
    [[ $V6 ]] && format=%s%x
    for number in $(seq "$1"); do printf "$format\n" "$NET" "$number"; done
}

fetch() { curl --silent --show-error --insecure --globoff --max-time 20 "$@" > /dev/null; }

# An honest client of the host under attack.
bystander() { repeat 80 1.3 'fetch --interface $BYSTANDER http://$HOST/files/$round'; }

# telnet_session LINE...: types each line at the next prompt.
telnet_session() { expect /etc/lab/telnet.exp "$TARGET" "$@"; }

# paramiko_logins PORT FILE PER_CONNECTION PAUSE: tries each password in the file.
paramiko_logins() { /usr/bin/python3 /etc/lab/paramiko_logins.py "$TARGET" "$@"; }

# client NAME ARGUMENT...: one of the small clients in clients.py.
client() { /usr/bin/python3 /etc/lab/clients.py "$@"; }

# peers tcp|udp COUNT PAUSE: visits members of the swarm that the peers service runs.
peers() { /usr/bin/python3 /etc/lab/peers.py "$@"; }

# crowd COUNT COMMAND...: runs the command that many times at once, each with its own address in $address.
crowd() {
    local number address
    for number in $(seq 101 $((100 + $1))); do
        address=${BYSTANDER%5}$number
        ip address replace "$address" dev lab0 ${V6:+nodad preferred_lft 0}
        (sleep "$((RANDOM % 3)).$RANDOM"; eval "${*:2}") &
    done
    wait
}

# check NAME ARGUMENT...: one of the Monitoring Plugins, which Nagios and Icinga run.
check() { "/usr/lib/nagios/plugins/check_$1" "${@:2}"; }

# craft ARGUMENT...: mausezahn's packets, from the client's own IPv4 address to the server.
craft() { mausezahn lab0 -b "$GATEWAY_MAC" -B "$TARGET" "$@"; }

# brute PROTOCOL PORT COUNT THREADS [SCRIPT_ARGUMENTS]: guesses alice's password with nmap's script.
brute() {
    echo alice > users.txt
    nmap $V6 -n -Pn -p "$2" --script "+$1-brute" "$TARGET" \
        --script-args "userdb=users.txt,passdb=$(guesses "$3"),brute.threads=$4,brute.start=$4,unpwdb.timelimit=70s,$5"
}
