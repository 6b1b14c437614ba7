"""`Collector`: the ads that condor_status shows."""

from collections.abc import Sequence

from roost.client.api.session import Session
from roost.condor.bindings.ads import ClassAd, from_row, quote
from roost.condor.bindings.enums import AdType, DaemonType
from roost.condor.bindings.exceptions import translated
from roost.condor.bindings.schedd import Constraint, condition
from roost.condor.pool_names import check_pool_name
from roost.condor.query.daemons import daemon_ads
from roost.condor.query.sources import Asked, AtHand, Source

_KINDS = {
    AdType.Slot: "slots",
    AdType.Startd: "slots",
    AdType.Schedd: "schedd",
    AdType.Master: "master",
    AdType.Submitter: "submitters",
    AdType.Collector: "collector",
    AdType.Negotiator: "negotiator",
}


class Collector:
    def __init__(self, pool: str | None = None) -> None:
        self._session = Session()
        self._pool = pool

    def query(
        self, ad_type: AdType = AdType.Any, constraint: Constraint = None, projection: Sequence[str] | None = None
    ) -> list[ClassAd]:
        test, ads = condition(constraint), []
        with translated(), self._session.connection() as connection:
            if self._pool:
                check_pool_name(connection, self._pool)
            for kind in dict.fromkeys(_KINDS.values()) if ad_type == AdType.Any else [_KINDS[ad_type]]:
                if kind == "slots":
                    source: Source = Asked(connection, "slots", constraint=test)
                else:
                    source = AtHand(daemon_ads(connection, kind)).where(test)
                ads += [from_row(row) for row in source.ads(list(projection or ()) or None)]
        return ads

    def locate(self, daemon_type: DaemonType, name: str | None = None) -> ClassAd | None:
        named = name and f"Name == {quote(name)} || Machine == {quote(name)}"
        return next(iter(self.query(AdType[daemon_type.name], named)), None)

    def locateAll(self, daemon_type: DaemonType) -> list[ClassAd]:
        return self.query(AdType[daemon_type.name])
