"""The flags that choose the judge, and how strict it is."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from tfrecords_tools.base.settings import Settings, setting

NO_JUDGE, USUAL_JUDGE = "none", "google/flan-t5-large"
MIN_SUPPORT = 0.9  # docs/results.md says how it was chosen.


@dataclasses.dataclass(frozen=True, kw_only=True)
class Judging(Settings):
    """The judge, which says whether a source supports its summary."""

    judge: str | None = setting(
        None,
        f"A Flan-T5 to judge with, as a Hugging Face name or a folder, or '{NO_JUDGE}'. A model "
        "keeps the judge that train was given, and uses it by default. A report takes that of its "
        f"runs. The default for check is {USUAL_JUDGE}.",
    )
    min_support: float | None = setting(
        None,
        "Gives the warning 'unsupported' to a summary whose support is below this. A model keeps "
        f"the value that train was given. The default is {MIN_SUPPORT}.",
        at_least=0,
        at_most=1,
    )

    def threshold(self, stored: Mapping[str, Any] | None = None) -> float:
        """Returns the least support that passes: the flag's, a stored judge's or the usual."""
        kept = (stored or {}).get("min_support", MIN_SUPPORT)
        return kept if self.min_support is None else self.min_support

    def name(self, default: str | None = None) -> str | None:
        """Returns the judge that the flag names, None for no judge, or `default` without it."""
        if self.judge is None:
            return default
        return self.judge if self.judge and self.judge.lower() != NO_JUDGE else None
