# serve.sh SERVICE: the servers that need preparing first.
source /etc/lab/functions.sh
case $1 in
ldap)
    mkdir directory
    printf '%s\n' 'include /etc/ldap/schema/core.schema' 'moduleload back_mdb' 'database mdb' \
        'directory directory' 'suffix dc=lab' 'rootdn cn=alice,dc=lab' "rootpw $PASSWORD" > slapd.conf
    exec slapd -d 0 -f slapd.conf
    ;;
smb)
    printf '%s\n' '[global]' 'server min protocol = NT1' '[files]' "path = $PWD/www" > /etc/samba/smb.conf
    printf '%s\n' "$PASSWORD" "$PASSWORD" | smbpasswd -s -a alice
    disabled_account retired
    exec smbd --foreground
    ;;
postgresql)
    programs=$(echo /usr/lib/postgresql/*/bin)
    install -d -o alice database
    echo "$PASSWORD" > database.password
    runuser -u alice -- "$programs/initdb" --no-sync --auth scram-sha-256 --pwfile database.password database
    echo 'host all all all scram-sha-256' >> database/pg_hba.conf
    exec runuser -u alice -- "$programs/postgres" -D database -h '*' -k ''
    ;;
vnc)
    tigervncpasswd -f <<< "$PASSWORD" > vnc.password
    exec Xtigervnc :77 -nolock -nolisten unix -rfbport 5900 -rfbauth vnc.password -SecurityTypes VncAuth \
        -UseBlacklist=0
    ;;
web-high-ports)
    sed 's/:80 /:8088 /; s/:443 \(.*\);/:8443 \1 http2;/; s/nginx.pid/high.pid/' /etc/lab/nginx.conf > high.conf
    exec nginx -c "$PWD/high.conf"
    ;;
negotiate)
    echo "LAB:alice:$PASSWORD" > ntlm.users
    NTLM_USER_FILE=$PWD/ntlm.users exec apache2 -f /etc/lab/negotiate.conf -D FOREGROUND
    ;;
dns-large)
    text=$(printf 'x%.0s' {1..240})
    records=(--txt-record=medium.lab.test,{1..4}$text --txt-record=large.lab.test,{1..14}$text)
    exec dnsmasq -k -C /dev/null -R --edns-packet-max=4096 "${records[@]}"
    ;;
snmp)
    printf '%s\n' "rocommunity $PASSWORD" "rocommunity6 $PASSWORD" "agentaddress udp${V6:+6}:161" > snmpd.conf
    exec snmpd -f -C -c snmpd.conf -I -smux
    ;;
sip)
    exec kamailio -DD -E -n 1 -N 1 -f /etc/lab/kamailio.cfg -Y "$PWD/sip$2" -l "udp:$HOST:$2" -l "tcp:$HOST:$2" "${@:3}"
    ;;
kerberos)
    printf '%s\n' '[libdefaults]' 'default_realm = LAB.TEST' 'dns_lookup_kdc = false' \
        '[realms]' 'LAB.TEST = {' "kdc = $HOST" '}' > /etc/krb5.conf
    sed '1a udp_preference_limit = 1' /etc/krb5.conf > krb5-tcp.conf
    : > /etc/krb5kdc/kdc.conf
    kdb5_util create -s -P "$PASSWORD"
    for name in alice user{1..30} host/files; do echo "addprinc +requires_preauth -pw $PASSWORD $name"; done |
        kadmin.local > /dev/null
    exec krb5kdc -n
    ;;
rdp)
    display
    winpr-hash -u alice -p "$PASSWORD" -f sam > rdp.sam
    exec freerdp-shadow-cli /sec:nla /sam-file:rdp.sam +auth
    ;;
pgbouncer)
    echo "\"alice\" \"$PASSWORD\"" > pool.users
    printf '%s\n' '[databases]' '* = host=127.0.0.1' '[pgbouncer]' 'listen_addr = *' "listen_port = $2" \
        "auth_type = $3" 'auth_file = pool.users' 'admin_users = alice' 'unix_socket_dir =' > "pool$2.ini"
    exec pgbouncer -q -u alice "pool$2.ini"
    ;;
esac
