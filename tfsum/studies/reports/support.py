"""The share of each system's summaries that one judge finds supported."""

from collections.abc import Sequence
from pathlib import Path

from tfsum.checking.judge import Judge
from tfsum.checking.verdicts import Inspector, supported_share
from tfsum.settings.held_out import HeldOut
from tfsum.settings.judging import Judging
from tfsum.store.judges import load_judge
from tfsum.store.model_dir import stored_judge
from tfsum.studies.reports.scores import summaries
from tfsum.studies.reports.systems import System

_JUDGED_TEXTS = 500  # A large judge takes ten core-minutes for these.


class Support:
    """Judges all runs with the judge that the flag names, or else with the first that they hold.

    Attributes:
        name: That judge's name, or None if there is none.
    """

    def __init__(self, judging: Judging, runs: Sequence[Path]) -> None:
        holders = {stored_judge(run).get("name"): run for run in reversed(runs)}
        stored = (stored_judge(run).get("name") for run in runs)
        self.name = judging.name(next(filter(None, stored), None))
        if self.name:
            holder = holders.get(self.name)
            threshold = judging.threshold(stored_judge(holder))
            self._judge = Judge(*load_judge(self.name, holder), threshold)

    def percentages(self, systems: Sequence[System], test_set: HeldOut) -> dict[str, float | None]:
        """Returns each system's by its label. It is None if the judge can't read the language."""
        if not self.name or test_set.scoring.protocol == "bleu":
            return {}
        sources = [row[0] for row in test_set.rows[:_JUDGED_TEXTS]]
        pairs = {
            system.label: [
                pair
                for run in system.runs
                for pair in zip(summaries(run, test_set), sources, strict=False)
            ]
            for system in systems
        }
        distinct = list(dict.fromkeys(pair for each in pairs.values() for pair in each))
        found = dict(zip(distinct, Inspector(self._judge)(distinct), strict=True))
        shares = {label: supported_share([found[x] for x in each]) for label, each in pairs.items()}
        return {label: share and 100 * share for label, share in shares.items()}

    @property
    def note(self) -> str:
        return (
            f"Supported is the percentage that {self.name} doesn't doubt, of up to {_JUDGED_TEXTS} "
            "texts."
        )
