# tunnel.sh KIND server|client: one end of a tunnel. Inside it, the server is 198.19.255.1.
if [[ $2 == server ]]; then
    here=$TARGET there=$CLIENT inner=198.19.255.1 peer=client
else
    here=$CLIENT there=$TARGET inner=198.19.255.2 peer=server
fi
link=tunnel-$2
raise() {
    until ip link set "$link" up 2> /dev/null; do sleep 0.2; done
    ip address add $inner/30 dev "$link"
}
case $1 in
openvpn)
    options=(--dev "$link" --dev-type tun --secret tunnel.key --cipher AES-256-CBC --ping 5 --local "$here" --verb 0)
    [[ $2 == server ]] && openvpn --genkey secret tunnel.key
    openvpn "${options[@]}" --remote "$there" --proto "udp${V6:+6}" --daemon --cd "$PWD"
    raise
    ;;
wireguard)
    [[ $2 == server ]] && for end in server client; do (umask 077; wg genkey > $end.key); done
    wireguard-go "$link" > /dev/null
    wg set "$link" listen-port 51820 private-key "$2.key" peer "$(wg pubkey < $peer.key)" \
        allowed-ips 198.19.255.0/30 endpoint "${V6:+[}$there${V6:+]}:51820"
    raise
    ;;
vxlan)
    ip link add "$link" type vxlan id 42 local "$here" remote "$there" dstport 4789
    raise
    ;;
ip-in-ip)
    socat "TUN,tun-name=$link,iff-no-pi" "IP4-DATAGRAM:$there:4,bind=$here" &
    raise
    ip link set "$link" mtu 1480
    ;;
esac
