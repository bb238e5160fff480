"""Accounts and files that mean the same in every protocol."""

ADMINISTRATORS = ("root", "toor", "admin", "administrator", "adm")
GUESTS = ("guest", "anonymous", "ftp", "visitor")

PASSWORD_HASH_FILES = ("etc/shadow", "etc/gshadow", "etc/master.passwd")
ACCESS_FILES = (
    *PASSWORD_HASH_FILES,
    *("etc/passwd", "etc/group", "sudoers", ".rhosts", "hosts.equiv", "hosts.allow", "hosts.deny"),
    *("authorized_keys", ".ssh/id_", ".htpasswd", ".htaccess", ".netrc"),
)
