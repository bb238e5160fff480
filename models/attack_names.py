"""The class of each attack in KDD-99 and NSL-KDD, as in the KDD Cup's official totals."""

from models.classes import CLASSES, DOS, PROBE, R2L, U2R

_ATTACKS_BY_CLASS = {
    DOS: "apache2 back land mailbomb neptune pod processtable smurf teardrop udpstorm",
    PROBE: "ipsweep mscan nmap portsweep saint satan",
    U2R: "buffer_overflow httptunnel loadmodule perl ps rootkit sqlattack xterm",
    R2L: "ftp_write guess_passwd imap multihop named phf sendmail snmpgetattack snmpguess spy warezclient "
    "warezmaster worm xlock xsnoop",
}

CLASS_OF_NAME = {name: index for index, name in enumerate(CLASSES)} | {
    name: index for index, names in _ATTACKS_BY_CLASS.items() for name in names.split()
}
"""Every name that a data file may give a row: a class, or an attack."""
