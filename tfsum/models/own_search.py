"""How a pretrained model searches when it is used as it is. This module imports no TensorFlow."""

from collections.abc import Mapping
from typing import Any

from tfrecords_tools.base.errors import InputError
from tfrecords_tools.base.files import reading
from tfrecords_tools.base.hub import CONFIG, GENERATION, Snapshot
from tfsum.settings.decoding import MOST_LENGTH, Decoding
from tfsum.settings.pretrained import Prompt

_NAMES = {
    "num_beams": "beam_size",
    "no_repeat_ngram_size": "block_ngrams",
    "length_penalty": "length_penalty",
}
# The model's own least length gives way to any of these.
_CEILINGS = {"max_length", "max_chars", "budget_bytes", "budget_words"}


def own_prompt(snapshot: Snapshot) -> Prompt | None:
    """Returns the prompt that a model's `task_specific_params` give for summarization, if any."""
    with reading(snapshot.folder / CONFIG):
        task = dict(
            dict(snapshot.config.get("task_specific_params") or {}).get("summarization", {})
        )
        prompt = Prompt(*(str(task.get(side) or "").strip() for side in Prompt._fields))
    return prompt if any(prompt) else None


def own_search(name: str, prompt: Prompt | None, asked: Mapping[str, Any]) -> Decoding:
    """Returns T5's usual search, changed by the model's own and by what is `asked`."""
    if asked.get("shortlist"):
        raise InputError(
            "a shortlist is learned from a corpus: fine-tune, or leave out --shortlist"
        )
    snapshot = Snapshot.find(name)
    prompt = prompt or own_prompt(snapshot)
    translates = bool(prompt and prompt.translates)
    repeats = 0 if translates else 3
    usual = Decoding(shortlist=0, max_length=200, block_ngrams=repeats, by_sentence=translates)
    try:
        keys = _from_keys(snapshot.generation())
        if asked.keys() & _CEILINGS:
            keys.pop("min_length", None)
        own = usual.replaced({key: keys[key] for key in keys.keys() - asked.keys()})
    except (InputError, TypeError) as error:
        file = GENERATION if (snapshot.folder / GENERATION).is_file() else CONFIG
        raise InputError(f"{snapshot.folder / file} can't be used: {error}") from error
    changes = {"beam_size": max(own.beam_size, asked.get("n_best", 1))}
    if asked.get("min_length", 0) > own.max_length:
        changes["max_length"] = 0
    return own.replaced({**changes, **asked})


def _from_keys(keys: Mapping[str, Any]) -> dict[str, Any]:
    """Converts the keys of `transformers`, whose lengths count special tokens too."""
    changes = {ours: keys[theirs] for theirs, ours in _NAMES.items() if theirs in keys}
    if "length_penalty" in keys:
        changes["length_offset"] = 0
    forced = int("forced_bos_token_id" in keys)
    for name, specials in (("min", forced), ("max", forced + ("forced_eos_token_id" in keys))):
        whole = keys.get(f"{name}_length")  # It counts the decoder's first input too.
        if (new := keys.get(f"{name}_new_tokens", whole and whole - 1)) is not None:
            changes[f"{name}_length"] = min(max(new - specials, 1), MOST_LENGTH)
    return changes
