"""The `Summarizer`, which batches raw texts and returns their summaries."""

import functools
import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from typing import Any, NamedTuple, Unpack

import numpy as np
import tensorflow as tf

from tfrecords_tools.base.errors import InputError
from tfrecords_tools.base.iterating import chunks, one_ahead
from tfrecords_tools.base.keywords import from_keywords, naming_keywords
from tfrecords_tools.corpus.parses import Parsed
from tfrecords_tools.features.featurizer import Featurizer
from tfrecords_tools.features.vocabulary import UNKNOWN_ID
from tfrecords_tools.text.tracing import TracedOnce
from tfrecords_tools.tokenizers.catalogue import make_tokenizer
from tfsum.checking.judge import Judge
from tfsum.checking.rows import as_rows
from tfsum.inference.batching import Batching
from tfsum.inference.notices import Notices, notes_of
from tfsum.inference.pipeline import Pipeline
from tfsum.inference.results import Checked, Result
from tfsum.inference.scoring import Scored, forced
from tfsum.inference.searches import DEMANDS
from tfsum.layers.layout import MASKED
from tfsum.models.interface import Model
from tfsum.models.loading import PLAIN, Loader
from tfsum.models.pretrained import load_pretrained
from tfsum.settings.decoding import Decoding, SavedWeights
from tfsum.settings.demands import Demands
from tfsum.settings.judging import Judging
from tfsum.settings.keywords import DecodingKeywords
from tfsum.settings.pretrained import ModelChoice
from tfsum.store.calibration import Calibration
from tfsum.store.checkpoints import load_model
from tfsum.store.judges import load_judge
from tfsum.store.model_dir import stored_judge
from tfsum.store.shortlist import Shortlist

# A string, a list of its lines, or a dictionary of such a `text` and its own demands.
Text = str | Sequence[str] | Mapping[str, Any]

_SORTED_BATCHES = 32  # Texts are sorted by length within this many batches.
_KEPT_SEARCHES = 8


class Item(NamedTuple):
    """A text, the demands on its summaries, and any parse to use in place of the annotator's."""

    text: str
    demands: Demands
    parse: Parsed | None = None


def _encoded(value: Any) -> Any:
    return value.encode(errors="replace") if isinstance(value, str) else value


def _check_is_list(texts: Iterable[Text], name: str = "texts") -> None:
    if isinstance(texts, str | bytes):
        raise TypeError(f"{name} must be a list of strings, not one string")
    if hasattr(texts, "columns") or isinstance(texts, Mapping):
        raise InputError(
            f"{name} must be a list, not a table or one dictionary: pass a column, as in "
            'table["text"], or put the dictionary in a list'
        )


class Summarizer:
    """A model with its tokenizer. `tfsum.load` makes one.

    Attributes:
        search_with: It returns the search's settings, given those of one call.
    """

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
        self._batching = Batching(model, featurizer.max_source_length)
        self._calibration = calibration
        self.search_with: Callable[[Mapping[str, Any]], Decoding] = decoding.replaced
        self._variant = functools.lru_cache(_KEPT_SEARCHES)(self._with_search)
        self._forced = TracedOnce(functools.partial(forced, model, self.tokenizer))
        self._source_ids = TracedOnce(lambda text: self.tokenizer.sources(text).rows["source"])

    @classmethod
    def load(
        cls, saved: SavedWeights, decoding: Decoding, judging: Judging, load: Loader = PLAIN
    ) -> "Summarizer":
        model, folder = load_model(saved, load)[1], saved.model_dir
        featurizer, shortlist = Featurizer.read(folder), Shortlist.read(folder)
        kept, judge = stored_judge(folder), None
        if name := judging.name(kept.get("name")):
            found = load_judge(name, folder, (model, featurizer), load)
            judge = Judge(*found, judging.threshold(kept))
        return cls(model, featurizer, shortlist, decoding, Calibration.read(folder), judge)

    @classmethod
    def chosen(
        cls, choice: ModelChoice, decoding: Decoding, judging: Judging, load: Loader = PLAIN
    ) -> "Summarizer":
        """Loads the chosen model: a model_dir, or a pretrained model without fine-tuning."""
        if not choice.pretrained:
            return cls.load(choice.saved(), decoding, judging, load)
        model, featurizer = load_pretrained(choice.pretrained, choice.prompt, load)
        judge = None
        if name := judging.name():
            judge = Judge(*load_judge(name, None, (model, featurizer), load), judging.threshold())
        return cls(model, featurizer, None, decoding, None, judge)

    def summarize(
        self,
        texts: Iterable[Text],
        *,
        batch_size: int | None = None,
        raw_output: bool = False,
        **search: Unpack[DecodingKeywords],
    ) -> list[str]:
        """Returns one summary for each text, in order. A blank text has an empty summary.

        Args:
            texts: Raw texts. Each is a string, or a list of its sentences or turns. One with
                its own constraints is a dictionary, such as `{"text": "...", "never": "Leeds"}`.
            batch_size: The most texts in a batch. On a CPU, only the speed changes.
            raw_output: Whether to spell the summaries as the training corpus does.
            **search: Search settings such as `beam_size`, `n_best` or `max_chars` for this call,
                in place of the model's own.
        """
        ranked = self.n_best(texts, batch_size=batch_size, raw_output=raw_output, **search)
        return [summary for (summary, _), *_ in ranked]

    def n_best(
        self,
        texts: Iterable[Text],
        *,
        batch_size: int | None = None,
        raw_output: bool = False,
        **search: Unpack[DecodingKeywords],
    ) -> list[list[tuple[str, float]]]:
        """Returns up to `n_best` pairs of a summary and its score for each text, best first.

        The arguments are the same as for `summarize`.
        """
        results = self._asked(texts, search, batch_size, checks=False)
        notices = Notices("text", first=0)
        for result in results:
            notices.count(notes_of(result, self.featurizer.limit))
        notices.report()
        return [[each[:2] for each in result.checked(raw_output)] for result in results]

    def checked(
        self,
        texts: Iterable[Text],
        *,
        batch_size: int | None = None,
        raw_output: bool = False,
        **search: Unpack[DecodingKeywords],
    ) -> list[list[Checked]]:
        """Returns up to `n_best` summaries of each text, with the results of their checks.

        Each has `summary`, `score`, `confidence`, `warnings`, and a judge's `support` and
        `evidence`. The best summary comes first. The arguments are those of `summarize`.
        """
        results = self._asked(texts, search, batch_size, checks=True)
        return [result.checked(raw_output) for result in results]

    def _asked(
        self, texts: Iterable[Text], search: Mapping[str, Any], batch_size: int | None, checks: bool
    ) -> list[Result]:
        """Demands are inputs of the graph. Other settings need one of their own, which is kept."""
        demands = {name: x for name, x in search.items() if name in Demands._fields}
        with naming_keywords(search.values()):
            others = {name: search[name] for name in sorted(search.keys() - demands)}
            changes = from_keywords(others, [Decoding]).given
            searching = self._variant(tuple(changes.items())) if changes else self
            return list(searching.results(searching.items(texts, demands), batch_size, checks))

    def _with_search(self, changes: tuple[tuple[str, Any], ...]) -> "Summarizer":
        parts = self.model, self.featurizer, self.shortlist, self.search_with(dict(changes))
        return Summarizer(*parts, self._calibration, self.pipeline.judge)

    def score(
        self,
        texts: Iterable[Text],
        summaries: Iterable[str],
        *,
        tokens: bool = False,
        batch_size: int | None = None,
    ) -> list[Any]:
        """Returns the natural log-probability of each summary, given its text.

        It includes the summary's end, and none of the search's penalties.

        Args:
            texts: Raw texts, as for `summarize`.
            summaries: One summary for each text.
            tokens: Whether each result is a pair of that `log_probability` and the `tokens`, each
                with its own. A word that the vocabulary lacks is shown as `<unk>`.
            batch_size: The most texts in a batch.
        """
        _check_is_list(summaries, "summaries")
        sources, summaries = [item.text for item in self.items(texts)], list(summaries)
        if len(sources) != len(summaries) or not all(isinstance(x, str) for x in summaries):
            raise InputError(f"summaries must be {len(sources):,} strings, one for each text")
        names, found = self.tokenizer.tokens, {}
        for rows in self._batching.rows(sources, batch_size):
            pair = (tf.constant([_encoded(side[i]) for i in rows]) for side in (sources, summaries))
            for row, ids, values in zip(rows, *self._forced(*pair), strict=True):
                each = zip(np.trim_zeros(ids.numpy()), values.numpy().tolist(), strict=False)
                own = [(names[i if i < len(names) else UNKNOWN_ID], value) for i, value in each]
                found[row] = Scored(sum(value for _, value in own), own)
        return [found[row] if tokens else found[row].log_probability for row in sorted(found)]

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
        self, items: Iterable[Item], batch_size: int | None, checks: bool = False
    ) -> Iterator[Result]:
        """Yields each item's result in order, keeping a bounded number of texts in memory."""
        count = _SORTED_BATCHES * self._batching.size(batch_size)
        for window in chunks(items, count, lambda item: len(item.text)):
            (results,) = self.in_blocks([window], batch_size, checks)
            yield from results

    def in_blocks(
        self, blocks: Iterable[Sequence[Item]], batch_size: int | None, checks: bool
    ) -> Iterator[list[Result]]:
        """Yields the results of each block of items.

        A block's batches depend on it alone. Two batches run at once, since one step's ops are too
        small to use two cores, and the next block begins as soon as a thread is free.
        """
        pool = ThreadPoolExecutor(2)
        try:
            started = (self._started(pool, block, batch_size, checks) for block in blocks)
            for finished in one_ahead(started):
                yield finished()
        finally:
            pool.shutdown(cancel_futures=True)

    def _started(
        self, pool: Executor, items: Sequence[Item], batch_size: int | None, checks: bool
    ) -> Callable[[], list[Result]]:
        """Starts the batches of a block, and returns a function that waits for its results."""
        filled = [item for item in items if item.text.strip()]
        parts = self._batching.rows([item.text for item in filled], batch_size)
        run = functools.partial(self._batch, checks=checks)

        def summarized(rows: list[int]) -> list[Result]:
            return self._batching.fitted(run, [filled[row] for row in rows], filled[rows[-1]].text)

        done = pool.map(summarized, parts)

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

    def _batch(self, items: Sequence[Item], checks: bool) -> list[Result]:
        texts, asked, parses = zip(*items, strict=True)
        text = tf.constant(list(map(_encoded, texts)))
        given = None if parses[0] is None else self.featurizer.given_annotations(text, parses)
        columns = zip(zip(*asked, strict=True), DEMANDS, strict=True)
        each = (tf.constant([*map(_encoded, values)], spec.dtype) for values, spec in columns)
        demands = Demands(*each) if any(map(any, asked)) else None
        output = self.pipeline(text, demands, given=given, checks=checks)
        return [Result(**row) for row in as_rows(output)]

    def tokenize(self, texts: Iterable[str]) -> list[list[str]]:
        """Returns each text as the tokens that the model reads, in any prompt and with no EOS."""
        prefix, suffix = self.model.prompt_ids
        rows = ((*prefix, *ids[:-1], *suffix) for ids in self.source_ids(texts).to_list())
        return [[self.tokenizer.tokens[i] for i in ids] for ids in rows]

    def source_ids(self, texts: Iterable[str]) -> tf.RaggedTensor:
        _check_is_list(texts)
        return self._source_ids(tf.constant([*map(_encoded, texts)], tf.string))
