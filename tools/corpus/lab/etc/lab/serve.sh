# serve.sh SERVICE: the servers that need preparing first.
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
esac
