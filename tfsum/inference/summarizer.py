"""The `Summarizer`, which batches raw texts and returns their summaries."""

import functools
import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from typing import Any, NamedTuple, Unpack

import numpy as np
import tensorflow as tf

from tfrecords_tools.base.errors import InputError
from tfrecords_tools.base.iterating import chunks, one_ahead
from tfrecords_tools.base.keywords import naming_keywords
from tfrecords_tools.corpus.parses import Parsed
from tfrecords_tools.features.featurizer import Featurizer
from tfrecords_tools.tokenizers.catalogue import make_tokenizer
from tfsum.checking.judge import Judge
from tfsum.checking.rows import as_rows
from tfsum.inference.notices import Notices, notes_of
from tfsum.inference.pipeline import Pipeline
from tfsum.inference.results import Checked, Result
from tfsum.inference.searches import DEMANDS, TEXTS
from tfsum.inference.stages import eager_if
from tfsum.layers.layout import MASKED
from tfsum.models.interface import Model
from tfsum.models.pretrained import load_pretrained
from tfsum.models.quantizing import quantize
from tfsum.settings.decoding import BATCH_SIZE, Decoding, SavedWeights
from tfsum.settings.demands import Demands
from tfsum.settings.judging import Judging
from tfsum.settings.keywords import DemandKeywords
from tfsum.settings.pretrained import ModelChoice
from tfsum.store.calibration import Calibration
from tfsum.store.checkpoints import load_model
from tfsum.store.judges import load_judge
from tfsum.store.model_dir import stored_judge
from tfsum.store.shortlist import Shortlist

# A string, a list of its lines, or a dictionary of such a `text` and its own demands.
Text = str | Sequence[str] | Mapping[str, Any]

_SORTED_BATCHES = 32  # Texts are sorted by length within this many batches.
_BATCH_WORDS = 8192  # This limit bounds the memory in use.
_USUAL_DECODER = 12 * 768  # A decoder with more layers times width gets fewer words in a batch.
# A first call with at most this many texts runs eagerly. Tracing would take several times as long.
_EAGER_TEXTS = 8


class Item(NamedTuple):
    """A text, the demands on its summaries, and any parse to use in place of the annotator's."""

    text: str
    demands: Demands
    parse: Parsed | None = None


def sorted_batches(lengths: Sequence[int], batch_size: int, at_least: int = 2) -> list[list[int]]:
    """Returns batches of indices into `lengths`, with texts of similar length together.

    Long texts make smaller batches. Given enough texts, there are `at_least` batches or more, so
    that two can run at once.
    """
    batches: list[list[int]] = []
    batch_size = min(batch_size, math.ceil(len(lengths) / at_least))
    for row in sorted(range(len(lengths)), key=lengths.__getitem__):
        if not batches or len(batches[-1]) >= min(batch_size, _BATCH_WORDS / max(lengths[row], 1)):
            batches.append([])
        batches[-1].append(row)
    return batches


def _encoded(value: Any) -> Any:
    return value.encode(errors="replace") if isinstance(value, str) else value


def _check_is_list(texts: Iterable[Text]) -> None:
    if isinstance(texts, str | bytes):
        raise TypeError("texts must be a list of strings, not one string")
    if hasattr(texts, "columns") or isinstance(texts, Mapping):
        raise InputError(
            "texts must be a list, not a table or one dictionary: pass a column, as in "
            'table["text"], or put the dictionary in a list'
        )


class Summarizer:
    """A model with its tokenizer. `tfsum.load` makes one."""

    def __init__(
        self,
        model: Model,
        featurizer: Featurizer,
        shortlist: Shortlist | None,
        decoding: Decoding,
        calibration: Calibration | None = None,
        judge: Judge | None = None,
    ) -> None:
        self.model = model
        self.featurizer = featurizer
        self.shortlist = shortlist
        self.decoding = decoding
        self.tokenizer = make_tokenizer(featurizer, model.unit, model.features, model.copies)
        self.pipeline = Pipeline(model, self.tokenizer, shortlist, decoding, calibration, 1, judge)
        self._is_new = True
        self._source_ids = tf.function(
            lambda text: self.tokenizer.sources(text).rows["source"],
            input_signature=[TEXTS],
            autograph=False,
        )

    @classmethod
    def load(cls, saved: SavedWeights, decoding: Decoding, judging: Judging) -> "Summarizer":
        model, folder = load_model(saved)[1], saved.model_dir
        featurizer, shortlist = Featurizer.read(folder), Shortlist.read(folder)
        kept, judge = stored_judge(folder), None
        if name := judging.name(kept.get("name")):
            judge = Judge(*load_judge(name, folder, (model, featurizer)), judging.threshold(kept))
        return cls(model, featurizer, shortlist, decoding, Calibration.read(folder), judge)

    @classmethod
    def chosen(cls, choice: ModelChoice, decoding: Decoding, judging: Judging) -> "Summarizer":
        """Loads the chosen model: a model_dir, or a pretrained model without fine-tuning."""
        if not choice.pretrained:
            return cls.load(choice.saved(), decoding, judging)
        model, featurizer = load_pretrained(choice.pretrained, choice.wording)
        judge = None
        if name := judging.name():
            judge = Judge(*load_judge(name, writer=(model, featurizer)), judging.threshold())
        return cls(model, featurizer, None, decoding, None, judge)

    def quantize(self) -> None:
        """Turns the model and its judge to int8. Call it before the first text is summarized."""
        for model in [self.model, *([self.pipeline.judge.model] if self.pipeline.judge else [])]:
            quantize(model)

    def summarize(
        self,
        texts: Iterable[Text],
        *,
        batch_size: int = BATCH_SIZE,
        raw_output: bool = False,
        **demands: Unpack[DemandKeywords],
    ) -> list[str]:
        """Returns one summary for each text, in order. A blank text has an empty summary.

        Args:
            texts: Raw texts. Each is a string, or a list of its sentences or turns. One with
                demands of its own is a dictionary, such as `{"text": "...", "never": "Leeds"}`.
            batch_size: The most texts in a batch. On a CPU, only the speed changes.
            raw_output: Whether to spell the summaries as the training corpus does.
            **demands: `max_chars`, `must_include`, `never`, `faithful` or `diversity` for this
                call, in place of the model's own.
        """
        ranked = self.n_best(texts, batch_size=batch_size, raw_output=raw_output, **demands)
        return [summary for (summary, _), *_ in ranked]

    def n_best(
        self,
        texts: Iterable[Text],
        *,
        batch_size: int = BATCH_SIZE,
        raw_output: bool = False,
        **demands: Unpack[DemandKeywords],
    ) -> list[list[tuple[str, float]]]:
        """Returns up to `n_best` pairs of a summary and its score for each text, best first.

        The arguments are the same as for `summarize`.
        """
        with naming_keywords(demands.values()):
            results = list(self.results(self.items(texts, demands), batch_size))
        notices = Notices("text", first=0)
        for result in results:
            notices.count(notes_of(result, self.featurizer.limit))
        notices.report()
        return [[each[:2] for each in result.checked(raw_output)] for result in results]

    def checked(
        self,
        texts: Iterable[Text],
        *,
        batch_size: int = BATCH_SIZE,
        raw_output: bool = False,
        **demands: Unpack[DemandKeywords],
    ) -> list[list[Checked]]:
        """Returns up to `n_best` summaries of each text, with the results of their checks.

        Each has `summary`, `score`, `confidence`, `warnings`, and a judge's `support` and
        `evidence`. The best summary comes first. The arguments are those of `summarize`.
        """
        with naming_keywords(demands.values()):
            results = list(self.results(self.items(texts, demands), batch_size, checks=True))
        return [result.checked(raw_output) for result in results]

    def items(
        self, texts: Iterable[Text], demands: Mapping[str, Any] | None = None
    ) -> Iterator[Item]:
        """Yields each text with its demands: the model's, then `demands`, then the text's own."""
        _check_is_list(texts)
        common = Demands.of(self.decoding).replaced(demands or {})
        for number, text in enumerate(texts):
            if isinstance(text, str):
                yield Item(text, common)
                continue
            own = dict(text) if isinstance(text, Mapping) else {"text": text}
            body = own.pop("text", None)
            lines: Any = body if isinstance(body, list | tuple | np.ndarray) else [body]
            if not all(isinstance(line, str) for line in lines):
                raise InputError(
                    f'text {number} must be a string, a list of them or a dictionary with a "text"'
                )
            yield Item("\n".join(lines), common.for_text(own))

    def results(
        self, items: Iterable[Item], batch_size: int, checks: bool = False
    ) -> Iterator[Result]:
        """Yields each item's result in order, keeping a bounded number of texts in memory."""
        if batch_size < 1:
            raise InputError(f"batch_size must be at least 1, not {batch_size}")
        count = _SORTED_BATCHES * batch_size
        for window in chunks(items, count, lambda item: len(item.text)):
            (results,) = self.in_blocks([(window, self._is_new)], batch_size, checks)
            self._is_new &= not any(item.text.strip() for item in window)
            yield from results

    def in_blocks(
        self, blocks: Iterable[tuple[Sequence[Item], bool]], batch_size: int, checks: bool
    ) -> Iterator[list[Result]]:
        """Yields the results of each block of items, which comes with whether it is the first.

        A block's batches depend on it alone. Two batches run at once, since one step's ops are too
        small to use two cores, and the next block begins as soon as a thread is free.
        """
        pool = ThreadPoolExecutor(2)
        try:
            started = (self._started(pool, *block, batch_size, checks) for block in blocks)
            for finished in one_ahead(started):
                yield finished()
        finally:
            pool.shutdown(cancel_futures=True)

    def _started(
        self, pool: Executor, items: Sequence[Item], is_first: bool, batch_size: int, checks: bool
    ) -> Callable[[], list[Result]]:
        """Starts the batches of a block, and returns a function that waits for its results."""
        filled = [item for item in items if item.text.strip()]
        eagerly = is_first and 0 < len(filled) <= _EAGER_TEXTS
        lengths = [self._rough_words(item.text) for item in filled]
        parts = sorted_batches(lengths, batch_size, at_least=1 if eagerly else 2)
        summarize = functools.partial(self._batch, checks=checks, eagerly=eagerly)
        done = pool.map(summarize, [[filled[row] for row in rows] for rows in parts])

        def finished() -> list[Result]:
            results = dict(zip(itertools.chain(*parts), itertools.chain(*done), strict=True))
            found = (results[row] for row in range(len(filled)))
            return [next(found) if item.text.strip() else self._blank() for item in items]

        return finished

    def _blank(self) -> Result:
        """Returns the result that the pipeline would give for a blank text, without running it."""
        count = self.decoding.n_best
        scores = [0.0] + [MASKED] * (count - 1)
        return Result([""] * count, [""] * count, scores, [0.0] * count, [False] * count, False)

    def _rough_words(self, text: str) -> int:
        """Estimates the words that the model reads, weighted by the memory that each one takes.

        It counts bytes, as some scripts have no spaces.
        """
        words = min(len(_encoded(text)) // 6, self.featurizer.max_source_length)
        size = self.model.settings.decoder_layers * self.model.settings.hidden_size
        return words * max(size, _USUAL_DECODER) // _USUAL_DECODER

    def _batch(self, items: Sequence[Item], checks: bool, eagerly: bool) -> list[Result]:
        texts, asked, parses = zip(*items, strict=True)
        text = tf.constant(list(map(_encoded, texts)))
        given = None if parses[0] is None else self.featurizer.given_annotations(text, parses)
        columns = zip(zip(*asked, strict=True), DEMANDS, strict=True)
        each = (tf.constant([*map(_encoded, values)], spec.dtype) for values, spec in columns)
        demands = Demands(*each) if any(map(any, asked)) else None
        with eager_if(eagerly):
            output = self.pipeline(text, demands, given=given, checks=checks)
        return [Result(**row) for row in as_rows(output)]

    def tokenize(self, texts: Iterable[str]) -> list[list[str]]:
        """Returns each text as the tokens that the model reads, in any wording and with no EOS."""
        prefix, suffix = self.model.wording_ids
        rows = ((*prefix, *ids[:-1], *suffix) for ids in self.source_ids(texts).to_list())
        return [[self.tokenizer.tokens[i] for i in ids] for ids in rows]

    def source_ids(self, texts: Iterable[str]) -> tf.RaggedTensor:
        _check_is_list(texts)
        return self._source_ids(list(map(_encoded, texts)))
