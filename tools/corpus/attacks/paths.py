"""Guessing the paths of a web server."""

import heapq
from functools import partial

from tools.corpus.attacks.attack import Attack, Variant, pick_attacker, pick_victim
from tools.corpus.traffic import web
from tools.corpus.traffic.scene import Scene
from tools.corpus.traffic.tcp import Connection

_ENDINGS = ("", "/", ".php", ".bak", ".zip", ".txt", "/.env", "/config.json")


def guess_paths(keep_alive: bool, scene: Scene) -> Attack:
    dice, attacker, victim = scene.dice, pick_attacker(scene), pick_victim(scene)
    port, rate = dice.choice((80, 80, 80, 8080, 8000, dice.randrange(1024, 10000))), dice.spread(3, 500)
    count = min(dice.count(150, 3000 if keep_alive else 800), int(rate * 300))
    per_connection = dice.choice((100, 100, 1000, count, dice.count(5, 100))) if keep_alive else 1
    agent, endings = dice.choice(web.AGENTS), dice.sample(_ENDINGS, dice.randint(1, 4))
    statuses = ("404 Not Found", "403 Forbidden", "200 OK", "301 Moved Permanently")
    weights = (
        *dice.choice(((100, 2), (100, 2), (100, 25), (5, 100))),
        dice.spread(0.2, 8),
        dice.spread(0.2, 5),
    )
    page_bytes, method = dice.count(20, 1200), dice.choice((b"GET", b"GET", b"GET", b"HEAD"))
    workers = [(0.0, number) for number in range(dice.count(1, 40))]
    connections: dict[int, tuple[Connection, int]] = {}
    for time in dice.paced(count, rate):
        free_at, worker = workers[0]
        if worker not in connections:
            connections[worker] = Connection(scene, attacker, victim, port, max(time, free_at)).open(), 0
        connection, used = connections.pop(worker)
        request = web.request(dice, f"/{dice.word(2, 12)}{dice.choice(endings)}", agent=agent)
        response = web.response(dice.choices(statuses, weights)[0], page_bytes)
        connection.wait(max(time - connection.time, 0)).ask(request.replace(b"GET", method, 1))
        connection.answer(response[:-page_bytes] if method == b"HEAD" else response, 0.0005)
        if used + 1 < per_connection:
            connections[worker] = connection, used + 1
        else:
            connection.close(by_server=keep_alive)
        heapq.heapreplace(workers, (connection.time, worker))
    for connection, _ in connections.values():
        connection.close()
    words = f"{count} paths at {count / max(workers)[0]:.3g}/s, {per_connection} a connection"
    return Attack(attacker, victim, f"{words}, {len(workers)} at once", port)


VARIANTS: dict[str, Variant] = {
    "probe-paths": partial(guess_paths, False),
    "probe-paths-keep-alive": partial(guess_paths, True),
}
