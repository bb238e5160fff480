"""What decides verdicts and alerts: everything that a reload may change."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from agent.alerting.networks import PRIVATE_NETWORKS
from agent.alerting.suppression import Suppressions
from agent.cli.setting_values import Network, Suppression
from agent.cli.settings import Settings
from agent.labels import Labels, read_labels
from agent.notifications.receivers import Receiver, open_receivers
from models.assets import NO_ASSETS, Asset, Assets
from models.costs import CostMatrix, read_costs
from models.errors import CostError
from models.model import Model
from models.model_file import load_model
from models.prefixes import Prefixes


@dataclass(frozen=True)
class Policy:
    model: Model
    costs: CostMatrix
    labels: Labels | None = None
    home_networks: tuple[Network, ...] = ()
    suppress: tuple[Suppression, ...] = ()
    max_alerts_per_minute: int = Settings.max_alerts_per_minute
    assets: Assets = NO_ASSETS
    notify: tuple[Receiver, ...] = ()

    @cached_property
    def suppressions(self) -> Suppressions:
        return Suppressions(self.suppress)

    @cached_property
    def home(self) -> Prefixes:
        """Where insiders are. Unless the operator says, at the private addresses."""
        return Prefixes(self.home_networks or PRIVATE_NETWORKS)


def load_policy(settings: Settings) -> Policy:
    """Read and check the files that the settings name."""
    model = load_model(settings.model)
    costs = model.costs_in_force(read_costs(settings.costs) if settings.costs else None)
    return Policy(
        model,
        costs,
        _load_labels(settings),
        settings.home_networks,
        settings.suppress,
        settings.max_alerts_per_minute,
        load_assets(settings, model),
        notify=open_receivers(settings.notify),
    )


def load_assets(settings: Settings, model: Model) -> Assets:
    """Each cost matrix is read once, however many assets share it."""
    matrices: dict[Path, CostMatrix] = {}
    for name, _, path in settings.assets:
        try:
            matrices[path] = matrices.get(path) or model.costs_in_force(read_costs(path))
        except CostError as error:
            raise CostError(f"asset {name!r}: {error}") from None
    return Assets(Asset(name, networks, matrices[path]) for name, networks, path in settings.assets)


def _load_labels(settings: Settings) -> Labels | None:
    path = settings.labels
    # A service may start before the first feedback has been written.
    if path is None or (settings.is_service and not (path.exists() and path.stat().st_size)):
        return None
    return read_labels(path)
