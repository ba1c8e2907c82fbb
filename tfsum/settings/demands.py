"""The search settings that may differ from text to text."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from tfrecords_tools.base.errors import InputError
from tfsum.settings.decoding import PHRASE_SETTINGS, Decoding


class Demands(NamedTuple):
    """What an editor asks of one text's summaries.

    The fields mean the same as in `Decoding`, and one that is 0 or empty asks nothing. Inside a
    TensorFlow graph, each field is a tensor with one value for each text.
    """

    max_chars: Any
    must_include: Any
    never: Any
    faithful: Any
    diversity: Any

    @classmethod
    def of(cls, decoding: Decoding) -> "Demands":
        numbers = bool(decoding.faithful), float(decoding.diversity)
        return cls(int(decoding.max_chars), decoding.must_include, decoding.never, *numbers)

    def replaced(self, changes: Mapping[str, Any]) -> "Demands":
        """Returns a copy with the changes, which are validated as flags are. None keeps a value."""
        for name in changes.keys() - self._fields:
            raise InputError(f"{name} can't be asked here, only {', '.join(self._fields)}")
        given = {name: value for name, value in changes.items() if value is not None}
        return self.of(Decoding().replaced({**self._asdict(), **given})) if given else self

    def for_text(self, changes: Mapping[str, Any]) -> "Demands":
        """Returns a copy with one text's own demands, whose phrases add to the existing ones."""
        if not changes:
            return self
        own = self._replace(**dict.fromkeys(PHRASE_SETTINGS, "")).replaced(changes)
        lists = {name: (getattr(self, name), getattr(own, name)) for name in PHRASE_SETTINGS}
        return own._replace(**{name: ", ".join(filter(None, x)) for name, x in lists.items()})
