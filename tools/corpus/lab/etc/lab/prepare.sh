# Accounts, keys and files of the test hosts. Runs in /run/lab, once /etc and /var are private.
hostname server
mkdir -p /etc/dropbear /run/sshd /run/vsftpd/empty root www
: > /etc/resolv.conf
sed -i "/^root:/s|:/root:|:$PWD/root:|" /etc/passwd
useradd --create-home --home-dir "$PWD/alice" --shell /bin/bash --groups sudo alice
hash=$(openssl passwd -1 "$PASSWORD")
printf '%s\n' "alice:$hash" "root:$hash" | chpasswd --encrypted
echo "alice:$hash" > htpasswd

for key in host_key key unknown_key; do ssh-keygen -q -t ed25519 -N '' -f $key; done
for key in host_ecdsa_key unknown_ecdsa_key; do ssh-keygen -q -t ecdsa -N '' -f $key; done
rm -f /etc/dropbear/*_host_key
{ ssh-keygen -lf host_key.pub; dropbearkey -t ed25519 -f /etc/dropbear/dropbear_ed25519_host_key; } |
    grep -o 'SHA256:[^ ]*' > fingerprints
install -D -m 644 key.pub alice/.ssh/authorized_keys
openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=lab.test \
    -keyout tls.key -out tls.crt

mkdir -p alice/files alice/Maildir/{new,cur,tmp}
for number in {1..80}; do printf '%*s' $((RANDOM % 9000 + 50)) '' > "alice/files/$number"; done
printf 'Subject: hello\n\nThe server said "Login incorrect".\n' > alice/Maildir/new/1
chown -R alice: alice
cp -r alice/files www/
printf '%*s' 2500 '' > www/index.html
head -c 4M /dev/urandom > www/large

# Pages for crawlers. Links beyond the 80th page are broken.
mkdir www/pages
for number in {1..80}; do
    printf '<a href="%s.html">more</a>\n' $((number + 1)) $((RANDOM % 110 + 1)) $((RANDOM % 110 + 1)) > "www/pages/$number.html"
done
