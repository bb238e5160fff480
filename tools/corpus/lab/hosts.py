"""Builds the two test hosts. Runs inside new namespaces, which it may change freely."""

import os
import shutil
import subprocess
import time
from pathlib import Path

from tools.corpus.lab.scenarios import Scenario

WORK = Path("/run/lab")
CLIENT_LINK, _SERVER_LINK, SERVER_MAC = "lab0", "lab1", "02:00:00:00:00:01"
ON_SERVER = ("ip", "netns", "exec", "server")

_GATEWAY, TARGET = 1, 10
_LIVE_HOSTS = range(TARGET, TARGET + 60, 2)
_START_SECONDS = 60
_SSHD = "/usr/sbin/sshd -D -f /etc/lab/sshd.conf"

# Name: command, and the port that shows it is ready.
SERVICES = {
    "openssh": (_SSHD, 22),
    "openssh-interactive": (
        f"{_SSHD} -p 2200 -o KbdInteractiveAuthentication=yes -o Banner=/etc/issue.net",
        2200,
    ),
    "dropbear": ("dropbear -F -R -p 2222", 2222),
    "ftp": ("vsftpd /etc/lab/vsftpd.conf", 21),
    "ftp-patient": ("vsftpd /etc/lab/vsftpd.conf -omax_login_fails=500 -odelay_failed_login=0", 21),
    "telnet": ("socat TCP6-LISTEN:23,fork,reuseaddr EXEC:/usr/sbin/telnetd,nofork", 23),
    "telnet-busybox": ("busybox telnetd -F -l /bin/login", 23),
    "mail-cleartext": ("dovecot -F -c /etc/lab/dovecot-cleartext.conf", 143),
    "mail": ("dovecot -F -c /etc/lab/dovecot.conf", 993),
    "web": ("nginx -c /etc/lab/nginx.conf", 80),
    "dns": ("dnsmasq -k -C /dev/null -R --address=/lab.test/198.19.0.1 --address=/#/", 53),
    "iperf": ("iperf3 -s -B $TARGET", 5201),
    "iperf-tunnel": ("iperf3 -s -B 198.19.255.1", 5201),
    "redis": ("redis-server --requirepass $PASSWORD --protected-mode no", 6379),
    "ldap": ("source /etc/lab/serve.sh ldap", 389),
    "smb": ("source /etc/lab/serve.sh smb", 445),
    "postgresql": ("source /etc/lab/serve.sh postgresql", 5432),
    "vnc": ("source /etc/lab/serve.sh vnc", 5900),
    "web-high-ports": ("source /etc/lab/serve.sh web-high-ports", 8443),
    "blog": ("/usr/bin/python3 /etc/lab/blog.py", 8001),
    "negotiate": ("source /etc/lab/serve.sh negotiate", 5985),
    "dns-large": ("source /etc/lab/serve.sh dns-large", 53),
    "snmp": ("source /etc/lab/serve.sh snmp", 161),
    "sip": ("source /etc/lab/serve.sh sip 5060", 5060),
    "sip-forbidding": ("source /etc/lab/serve.sh sip 5080 -A FORBID", 5080),
    "kerberos": ("source /etc/lab/serve.sh kerberos", 88),
    "rdp": ("source /etc/lab/serve.sh rdp", 3389),
    "pgbouncer": ("source /etc/lab/serve.sh pgbouncer 6432 md5", 6432),
    "pgbouncer-scram": ("source /etc/lab/serve.sh pgbouncer 5432 scram-sha-256", 5432),
    "memcached": ("memcached -u alice -t 1 -l $TARGET -U 11211", 11211),
    "syslog": ("socat -u UDP6-RECV:514 /dev/null", 514),
    "openvpn": ("source /etc/lab/tunnel.sh openvpn server", None),
    "wireguard": ("source /etc/lab/tunnel.sh wireguard server", None),
    "vxlan": ("source /etc/lab/tunnel.sh vxlan server", None),
    "ip-in-ip": ("source /etc/lab/tunnel.sh ip-in-ip server", None),
    "peers": ("/usr/bin/python3 /etc/lab/peers.py serve", 6881),
    "firewall": ("nft -f /etc/lab/firewall.nft", None),
}


class LabError(Exception):
    """A recording could not be made."""


def run(command: str) -> str:
    result = subprocess.run(["bash", "-ec", command], capture_output=True, text=True)
    if result.returncode:
        raise LabError(f"{command}: {result.stderr.strip()}")
    return result.stdout


def require_isolation(prefix: str = "") -> None:
    """Refuse a network namespace with a way out. `prefix` is the command that enters it."""
    if any(run(f"{prefix} ip {family} route show table all default") for family in ("-4", "-6")):
        raise LabError("refusing to run in a network namespace that has a default route")


def make_private_files() -> None:
    """Put the accounts, keys and settings on overlays that vanish with the mount namespace."""
    run(f"mount -t tmpfs -o mode=755 lab /run; mount -t tmpfs lab /dev/shm; mkdir {WORK}")
    for folder in ("etc", "var"):
        upper, scratch = WORK / f".{folder}", WORK / f".{folder}-scratch"
        run(f"mkdir {upper} {scratch}")
        run(f"mount -t overlay lab -o lowerdir=/{folder},upperdir={upper},workdir={scratch} /{folder}")
    shutil.copytree(Path(__file__).with_name("etc"), "/etc", dirs_exist_ok=True)
    os.chdir(WORK)
    os.environ["HOME"] = str(WORK)
    run("source /etc/lab/prepare.sh")


def connect_hosts(scenario: Scenario) -> dict[str, str]:
    """Join this namespace to a new one for the servers. Returns the variables that commands use."""
    clients, servers = scenario.client_network, scenario.server_network
    gateway, target, bystander = clients[_GATEWAY], servers[TARGET], scenario.bystander
    at_once = "nodad" if scenario.ipv6 else ""
    on_link = f"/{clients.prefixlen} {at_once}"
    server_addresses = [f"{gateway}{on_link}", *(f"{servers[host]} {at_once}" for host in _LIVE_HOSTS)]
    added = "\n".join(f"address add {address} dev {_SERVER_LINK}" for address in server_addresses)
    run(f"""
        ip netns add server
        ip link add {CLIENT_LINK} type veth peer name {_SERVER_LINK} address {SERVER_MAC} netns server
        for link in lo {CLIENT_LINK}; do ip link set $link up; done
        for link in lo {_SERVER_LINK}; do ip -n server link set $link up; done
        ip -n server -batch - <<< '{added}'
        ip address add {scenario.client}{on_link} dev {CLIENT_LINK}
        ip address add {bystander}{on_link} dev {CLIENT_LINK} {"preferred_lft 0" if scenario.ipv6 else ""}
        ip neighbour add {gateway} lladdr {SERVER_MAC} dev {CLIENT_LINK}
        ip route add {servers} via {gateway} src {scenario.client}
    """)
    require_isolation(" ".join(ON_SERVER))
    return {
        "TARGET": str(target),
        "HOST": f"[{target}]" if scenario.ipv6 else str(target),
        "NET": str(servers[0]) if scenario.ipv6 else str(servers[0]).removesuffix("0"),
        "LIVE": " ".join(str(servers[host]) for host in _LIVE_HOSTS),
        "V6": "-6" if scenario.ipv6 else "",
        "CLIENT": scenario.client,
        "BYSTANDER": bystander,
        "GATEWAY_MAC": SERVER_MAC,
    }


def start_services(names: tuple[str, ...]) -> None:
    """They end with the process namespace."""
    for name in names:
        command, port = SERVICES[name]
        service = subprocess.Popen([*ON_SERVER, "bash", "-c", command])
        deadline = time.monotonic() + _START_SECONDS
        while not (run(f"ss -N server -Hltun sport = {port}") if port else service.wait() == 0):
            if service.poll() or time.monotonic() > deadline:
                raise LabError(f"the {name} service did not start")
            time.sleep(0.2)
