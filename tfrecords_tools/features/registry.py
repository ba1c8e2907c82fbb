"""The word features that users have written as functions. This module imports no TensorFlow."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

from tfrecords_tools.base.errors import InputError
from tfrecords_tools.corpus.parses import LABEL_PREFIX, label_names

Function = TypeVar("Function", bound=Callable[[Any], Any])


class Registered(NamedTuple):
    """A feature's function, and how many values it has."""

    function: Callable[[Any], Any]
    values: int


FEATURES: dict[str, Registered] = {}  # By their names in a record.


def register_feature(name: str, *, values: int = 2) -> Callable[[Function], Function]:
    """Marks a function as a word feature, which `--token_features=NAME` gives to a model.

    The function gets each text's words as they are written, a `tf.RaggedTensor` of strings
    `[texts, (words)]`. It returns a boolean or an integer for each word, in TensorFlow ops alone.

    Args:
        name: The feature's name.
        values: The number of values, which run from 0.

    Example:
        >>> @tfsum.register_feature("capital")
        ... def capital(words):
        ...     return tf.strings.regex_full_match(words, "[A-Z].*")
    """
    if not isinstance(name, str) or len(label_names(name)) != 1 or values < 2:
        raise InputError('register a feature with a name and 2 values or more: ("shape", values=3)')

    def register(function: Function) -> Function:
        FEATURES[label_names(name)[0]] = Registered(function, values)
        return function

    return register


def registered(label: str) -> Registered:
    if label not in FEATURES:
        raise InputError(
            f"the word feature {label.removeprefix(LABEL_PREFIX)} is a function of your own: give "
            "--plugin with its file, or import that in Python"
        )
    return FEATURES[label]
