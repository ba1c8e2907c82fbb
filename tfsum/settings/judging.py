"""The flag that chooses the judge."""

import dataclasses

from tfrecords_tools.base.settings import Settings, setting

NO_JUDGE, USUAL_JUDGE = "none", "google/flan-t5-large"


@dataclasses.dataclass(frozen=True, kw_only=True)
class Judging(Settings):
    """The judge, which says whether a source supports its summary."""

    judge: str | None = setting(
        None,
        f"A Flan-T5 to judge with, as a Hugging Face name or a folder, or '{NO_JUDGE}'. A model "
        "keeps the judge that train was given, and uses it by default. A report takes that of its "
        f"runs. The default for check is {USUAL_JUDGE}.",
    )

    def name(self, default: str | None = None) -> str | None:
        """Returns the judge that the flag names, None for no judge, or `default` without it."""
        if self.judge is None:
            return default
        return self.judge if self.judge and self.judge.lower() != NO_JUDGE else None
