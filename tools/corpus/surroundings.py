"""The ordinary traffic around an attack."""

from tools.corpus.attacks.attack import Act
from tools.corpus.traffic import everyday
from tools.corpus.traffic.scene import Scene
from tools.corpus.traffic.tcp import Connection


def add_bystanders(scene: Scene, act: Act, busy: bool) -> None:
    """Clients of the victim just before and during the attack. If `busy`, they have other work too."""
    dice, attack, start, end = scene.dice, act.attack, act.start, act.end
    before, after = start - dice.spread(3, 60), end + dice.spread(1, 10)
    clients = [scene.anywhere() for _ in range(dice.count(2, 15))]
    if attack.victim:
        trouble = dice.choice((0, 0.1, 0.3)) if act.kind == "dos" else 0
        for _ in range(dice.count(15, 50) if act.kind == "dos" else dice.count(2, 15)):
            during = dice.chance(0.6)
            time = dice.uniform(start, end) if during else dice.uniform(before, after)
            client, port = dice.choice(clients), dice.choice((attack.service, attack.service, 80, 443, 53))
            if dice.chance(0.08):
                everyday.ping_a_few_times(scene, client, attack.victim, time)
            else:
                everyday.visit(scene, client, attack.victim, port, time, trouble * during)
    if busy:
        everyday.office(scene, clients, before, after, dice.count(3, 20))
    if attack.attacker and dice.chance(0.25):
        everyday.office(scene, [attack.attacker], before, after, dice.count(3, 30))


def add_unlucky_clients(scene: Scene, act: Act) -> None:
    """Honest clients that fail during the attack: one mistypes a password, and some get no answer."""
    dice, attack = scene.dice, act.attack
    if not attack.victim:
        return
    if attack.honest_login:
        for number in range(dice.count(2, 8)):
            mistypes = number == 0 or dice.chance(0.1)
            attack.honest_login(scene.anywhere(), attack.victim, dice.uniform(act.start, act.end), mistypes)
    for _ in range(dice.count(1, 8) if act.kind == "dos" else dice.randint(0, 1)):
        time, port = dice.uniform(act.start, act.end), attack.port or attack.service
        Connection(scene, scene.anywhere(), attack.victim, port, time).knock(dice.randint(1, 5))


def add_history(scene: Scene, act: Act) -> None:
    """Up to hours of work before the attack, so that its start is not the capture's."""
    dice, attack = scene.dice, act.attack
    before = act.start - dice.spread(60, 20_000)
    clients = [scene.local() for _ in range(dice.count(1, 8))]
    insiders = [host for host in (attack.attacker, attack.victim) if host and dice.chance(0.4)]
    everyday.office(scene, clients + insiders * 3, before, act.end, dice.count(15, 100))
    if attack.victim:
        for _ in range(dice.count(3, 30)):
            time = dice.uniform(before, act.end)
            everyday.visit(scene, dice.choice(clients), attack.victim, attack.service, time)
