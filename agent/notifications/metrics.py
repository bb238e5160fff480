"""What became of the messages."""

from collections.abc import Iterator
from dataclasses import dataclass

from prometheus_client.core import Metric
from prometheus_client.registry import Collector

from agent.metrics import counter, gauge
from agent.notifications.dispatcher import RESULTS, Dispatcher


@dataclass(eq=False)
class NotificationCollector(Collector):
    dispatcher: Dispatcher

    def collect(self) -> Iterator[Metric]:
        counts = self.dispatcher.counts
        results = {result: counts[result] for result in RESULTS}
        yield counter("notifications", "Messages, once for each receiver.", results, "result")
        yield counter("notification_retries", "Failed attempts that were repeated.", counts["retried"])
        yield gauge("notifications_waiting", "Messages that are not yet sent.", self.dispatcher.waiting)
