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

# paths COUNT: the name of a file with that many of the paths that dirb tries.
paths() { grep -E '^[a-zA-Z0-9_.-]+$' /usr/share/dirb/wordlists/common.txt | shuf -n "$1" > paths.txt; echo paths.txt; }

# names COUNT LENGTH DOMAIN: the name of a file with that many queries for random names.
names() { tr -dc a-z0-9 < /dev/urandom | fold -w "$2" | head -n "$1" | sed "s/$/.$3 A/" > names.txt; echo names.txt; }

# nth NUMBER: one of the server's addresses, counting round and round.
nth() { local live=($LIVE); echo "${live[$1 % ${#live[@]}]}"; }

# visit [SCHEME]: a browser loads a page and its parts.
visit() { fetch "${1:-http}://$HOST/"{,files/$((RANDOM % 80 + 1)),files/$((RANDOM % 80 + 1)),files/$((RANDOM % 90 + 1))}; }

# xmlrpc PASSWORD: the body of a login by XML-RPC.
xmlrpc() {
    printf '<methodCall><methodName>wp.getUsersBlogs</methodName><params>%s</params></methodCall>' \
        "$(printf '<param><value>%s</value></param>' alice "$1")"
}

# negotiate PASSWORD URL: logs in by NTLM under Negotiate, and prints the status.
negotiate() {
    echo "LAB:alice:$1" > ntlm.client
    NTLM_USER_FILE=ntlm.client curl -s -g -o /dev/null -w '%{http_code}\n' --negotiate -u : "${@:2}"
}

# display: starts an X server for the RDP programs, which only this host can reach.
display() {
    Xvfb :78 -noreset -nolock -nolisten unix -screen 0 640x480x24 &
    export DISPLAY=:78
    until [[ $(ss -Hxl src @/tmp/.X11-unix/X78) ]]; do sleep 0.2; done
}

# rdp USER PASSWORD: logs in with FreeRDP, once there is a display.
rdp() { DISPLAY=:78 xfreerdp "/v:$HOST" "/u:$1" "/p:$2" /cert:ignore /sec:nla /log-level:ERROR "${@:3}"; }

# tunnel KIND: opens the client's end of the tunnel of that service.
tunnel() { source /etc/lab/tunnel.sh "$1" client; }

# scapy PACKETS PAUSE: sends what Scapy makes of the expression, in which `ip` is a header for the server.
scapy() {
    /usr/bin/python3 -c "
from scapy.all import *
ip = IP${V6:+v6}(src='$CLIENT', dst='$TARGET')
sendp([Ether(dst='$GATEWAY_MAC', src='02:00:00:00:00:02') / packet for packet in $1], iface='lab0', inter=$2, verbose=0)"
}

# putty PASSWORD ARGUMENT...: PuTTY's command-line client.
putty() { plink -batch $(sed 's/^/-hostkey /' fingerprints) -pw "$@"; }

# disabled_account NAME: Samba says that it is disabled only to one who knows its password.
disabled_account() {
    useradd "$1"
    printf '%s\n' "$PASSWORD" "$PASSWORD" | smbpasswd -s -a "$1"
    smbpasswd -d "$1"
}

# perl_scan FIRST LAST: connects to each of those ports, in no order.
perl_scan() {
    seq "$1" "$2" | shuf | perl -MIO::Socket::IP -nle 'print if IO::Socket::IP->new(PeerHost => $ENV{TARGET}, PeerPort => $_)'
}
