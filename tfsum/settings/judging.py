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
        "keeps the judge that train was given, and uses it by default. The default for check is "
        f"{USUAL_JUDGE}.",
    )

    @property
    def name(self) -> str | None:
        """The judge that the flag names, or None if it is left out or turns judging off."""
        return self.judge if self.judge and self.judge.lower() != NO_JUDGE else None
