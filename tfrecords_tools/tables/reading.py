"""The flags that say how users' files are to be read."""

import dataclasses

from tfrecords_tools.base.errors import InputError
from tfrecords_tools.base.settings import Settings, setting
from tfrecords_tools.tables.lines import check_encoding

SEPARATORS = {"comma": ",", "tab": "\t", "semicolon": ";", "pipe": "|"}


@dataclasses.dataclass(frozen=True, kw_only=True)
class Reading(Settings):
    """How files are read."""

    encoding: str = setting("utf-8", "Reads the input files in this text encoding.")
    separator: str | None = setting(
        None, f"Sets a CSV's column separator where it is ambiguous: {', '.join(SEPARATORS)}."
    )
    sheet: str | None = setting(
        None,
        "Selects a workbook's sheet by name or number. The default is the sheet that has the "
        "requested columns.",
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        check_encoding(self.encoding)
        found = self.separator_character
        if found is not None and (len(found) != 1 or found in '"\r\n '):
            raise InputError(
                f"--separator={self.separator}: give one of {', '.join(SEPARATORS)}, or a "
                "character other than a quote or a space"
            )

    @property
    def separator_character(self) -> str | None:
        names = {**SEPARATORS, "\\t": "\t"}
        return self.separator and names.get(self.separator.lower(), self.separator)
