"""Seeded draws."""

import math
import random
from collections.abc import Iterator


class Dice(random.Random):
    def spread(self, low: float, high: float) -> float:
        """A log-uniform draw: each order of magnitude is as likely as the next."""
        return math.exp(self.uniform(math.log(low), math.log(high)))

    def count(self, low: float, high: float) -> int:
        return round(self.spread(low, high))

    def chance(self, probability: float) -> bool:
        return self.random() < probability

    def blob(self, low: float, high: float) -> bytes:
        """Random bytes, of a log-uniform length."""
        return self.randbytes(self.count(low, high))

    def word(self, low: int = 4, high: int = 10) -> str:
        return "".join(self.choices("abcdefghijklmnopqrstuvwxyz", k=self.randint(low, high)))

    def arrivals(self, count: int, rate: float, start: float = 0.0) -> Iterator[float]:
        """Times of independent events."""
        for _ in range(count):
            start += self.expovariate(rate)
            yield start

    def paced(self, count: int, rate: float) -> Iterator[float]:
        """Times at which a program acts: like a clock or with jitter, singly or in bursts."""
        jitter = self.choice((0.01, 0.2, 1.0))
        burst = self.count(2, min(rate, 100)) if rate > 4 and self.chance(0.3) else 1
        time = 0.0
        for index in range(1, count + 1):
            yield time
            gap = burst if index % burst == 0 else 0.01
            time += gap / rate * self.uniform(1 - jitter, 1 + jitter)

    def slow_pace(self) -> tuple[int, float]:
        """A number of tries and their rate, from one in 3 s down to one in 6 minutes."""
        return self.randint(25, 60), 1 / (
            self.uniform(200, 360) if self.chance(0.25) else self.spread(3, 300)
        )

    def ticks(self, interval: float, seconds: float) -> Iterator[float]:
        """Times of a periodic job, from a random phase."""
        time = self.uniform(0, interval)
        while time < seconds:
            yield time
            time += interval * self.uniform(0.99, 1.01)
