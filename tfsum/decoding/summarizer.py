"""Raw text in, summaries out."""

import functools
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import tensorflow as tf

from tfrecords_tools.annotation.annotator import Annotations
from tfrecords_tools.base.errors import InputError
from tfrecords_tools.corpus.parses import Parsed
from tfrecords_tools.features.featurizer import ANNOTATIONS_SPEC, Featurizer
from tfrecords_tools.tokenizing.catalogue import make_tokenizer
from tfsum.checking.facts import FactChecker, listed
from tfsum.checking.familiarity import LEAST_WORDS, is_unfamiliar
from tfsum.decoding.budget import within_budget
from tfsum.decoding.search import Limits, mean_probability, search
from tfsum.layers.layout import MASKED
from tfsum.models.interface import Model
from tfsum.settings.decoding import BATCH_SIZE, Decoding, SavedWeights
from tfsum.settings.pretrained import ModelChoice
from tfsum.store.calibration import Calibration
from tfsum.store.checkpoints import load_model
from tfsum.store.hugging_face import load_pretrained
from tfsum.store.shortlist import Shortlist

CHECKED_OUTPUTS = ("summaries", "probabilities", "cut")  # What `checks` takes from `graph`.

_SORTED_BATCHES = 32  # Texts are sorted by length within this many batches.
_BATCH_WORDS, _WINDOW_CHARACTERS = 8192, 2**25  # These bound the memory.


class Checked(NamedTuple):
    """A summary with its checks.

    Attributes:
        confidence: From 0 to 1, or None if the model was never fitted to validation data.
        warnings: Each is a kind, with any words that it concerns, as in `number: 318`.
    """

    summary: str
    score: float
    confidence: float | None
    warnings: list[str]


class Result(NamedTuple):
    """A text's n-best summaries, for readers and as the corpus spells, with what is known of them.

    Attributes:
        probabilities: The geometric mean of the probabilities of each one's tokens.
        warnings: Each one's warnings as one text. Like `confidence`, they come only with checks.
    """

    summaries: list[str]
    raw: list[str]
    scores: list[float]
    probabilities: list[float]
    cut: bool
    warnings: list[str] | None = None
    confidence: list[float] | None = None

    def checked(self, raw_output: bool) -> list[Checked]:
        """The best, and whichever others the search found."""
        return [
            Checked(
                summary,
                score,
                self.confidence[rank] if self.confidence else None,
                list(filter(None, self.warnings[rank].split("; "))) if self.warnings else [],
            )
            for rank, (summary, score) in enumerate(
                zip(self.raw if raw_output else self.summaries, self.scores, strict=True)
            )
            if not rank or score > MASKED
        ]


def sorted_batches(lengths: Sequence[int], batch_size: int) -> list[list[int]]:
    """Groups the numbers of texts by their lengths. Long texts make smaller batches."""
    batches: list[list[int]] = []
    batch_size = min(batch_size, (len(lengths) + 1) // 2)  # So that two can run at once.
    for row in sorted(range(len(lengths)), key=lengths.__getitem__):
        if not batches or len(batches[-1]) >= min(batch_size, _BATCH_WORDS / max(lengths[row], 1)):
            batches.append([])
        batches[-1].append(row)
    return batches


def two_at_once(decode: Callable[[Any], Any], batches: Sequence[Any]) -> list[Any]:
    """A step's ops are too small to share between cores, so two batches run at once."""
    pool = ThreadPoolExecutor(2)
    try:
        return list(pool.map(decode, batches))
    finally:
        pool.shutdown(cancel_futures=True)


def _window(items: Iterator[tuple[Any, ...]], count: int) -> list[tuple[Any, ...]]:
    """The next items, each led by its text. Very long texts make it fewer."""
    window, size = [], 0
    for item in itertools.islice(items, count):
        window.append(item)
        size += len(item[0])
        if size > _WINDOW_CHARACTERS:
            break
    return window


def _check_is_list(texts: Iterable[str]) -> None:
    if isinstance(texts, str | bytes):
        raise TypeError("texts must be a list of strings, not one string")


class Summarizer:
    """A model with its tokenizer. `tfsum.load` makes one."""

    def __init__(
        self,
        model: Model,
        featurizer: Featurizer,
        shortlist: Shortlist | None,
        decoding: Decoding,
        calibration: Calibration | None = None,
    ) -> None:
        self.model = model
        self.featurizer = featurizer
        self.shortlist = shortlist
        self.decoding = decoding
        self.calibration = calibration
        self.tokenizer = make_tokenizer(featurizer, model.unit, model.features, model.copies)
        text = tf.TensorSpec([None], tf.string)
        self._run, self._run_annotated = (
            tf.function(self.graph, input_signature=[text, *given], autograph=False)
            for given in ([], [ANNOTATIONS_SPEC])
        )
        each = [tf.TensorSpec([None, None], kind) for kind in (tf.string, tf.float32)]
        each.append(tf.TensorSpec([None], tf.bool))
        self._check = tf.function(self.checks, input_signature=[text, *each], autograph=False)
        self._source_ids = tf.function(
            lambda text: self.tokenizer.sources(text).rows["source"],
            input_signature=[text],
            autograph=False,
        )

    @functools.cached_property
    def checker(self) -> FactChecker:
        """It is made on first use, since its lexicon takes a while to load."""
        with tf.init_scope():
            return FactChecker(self.featurizer.conventions.lowercase)

    @classmethod
    def load(cls, saved: SavedWeights, decoding: Decoding) -> "Summarizer":
        model, folder = load_model(saved)[1], saved.model_dir
        featurizer, shortlist = Featurizer.read(folder), Shortlist.read(folder)
        return cls(model, featurizer, shortlist, decoding, Calibration.read(folder))

    @classmethod
    def chosen(cls, choice: ModelChoice, decoding: Decoding) -> "Summarizer":
        """Opens a model_dir, or a pretrained model as it is."""
        if choice.pretrained:
            return cls(*load_pretrained(choice.pretrained, choice.prefix), None, decoding)
        return cls.load(choice.saved(), decoding)

    def summarize(
        self, texts: Iterable[str], *, batch_size: int = BATCH_SIZE, raw_output: bool = False
    ) -> list[str]:
        """Returns one summary for each text, in order. A blank text has an empty summary.

        Args:
            texts: Raw text. Each is cut at the corpus's `max_source_length`.
            batch_size: The most in a batch. It changes the speed alone.
            raw_output: Spell the summaries as the training corpus does.
        """
        ranked = self.n_best(texts, batch_size=batch_size, raw_output=raw_output)
        return [summary for (summary, _), *_ in ranked]

    def n_best(
        self, texts: Iterable[str], *, batch_size: int = BATCH_SIZE, raw_output: bool = False
    ) -> list[list[tuple[str, float]]]:
        """As `summarize`, but up to `n_best` summaries of each text with scores, best first."""
        results = self._all_results(texts, batch_size, checks=False)
        return [[each[:2] for each in result.checked(raw_output)] for result in results]

    def checked(
        self, texts: Iterable[str], *, batch_size: int = BATCH_SIZE, raw_output: bool = False
    ) -> list[list[Checked]]:
        """As `n_best`, but each summary also has its `confidence` and `warnings`."""
        results = self._all_results(texts, batch_size, checks=True)
        return [result.checked(raw_output) for result in results]

    def _all_results(self, texts: Iterable[str], batch_size: int, checks: bool) -> Iterator[Result]:
        _check_is_list(texts)
        if batch_size < 1:
            raise InputError(f"batch_size must be at least 1, not {batch_size}")
        return self.results(texts, batch_size, checks=checks)

    def results(
        self,
        texts: Iterable[str],
        batch_size: int,
        parses: Iterable[Parsed] | None = None,
        checks: bool = False,
    ) -> Iterator[Result]:
        """Streams the results in order, holding a bounded number of texts.

        `parses` has one for each text, in place of the annotator's.
        """
        items = zip(texts, *([] if parses is None else [parses]), strict=True)
        while window := _window(items, _SORTED_BATCHES * batch_size):
            filled = [item for item in window if item[0].strip()]
            parts = sorted_batches([self._rough_words(text) for text, *_ in filled], batch_size)
            batches = [[filled[row] for row in rows] for rows in parts]
            done = two_at_once(functools.partial(self._batch, checks=checks), batches)
            results = dict(zip(itertools.chain(*parts), itertools.chain(*done), strict=True))
            found = (results[row] for row in range(len(filled)))
            yield from (next(found) if text.strip() else self._blank() for text, *_ in window)

    def _blank(self) -> Result:
        """What `graph` gives for a blank text, at no cost."""
        count = self.decoding.n_best
        scores = [0.0] + [MASKED] * (count - 1)
        return Result([""] * count, [""] * count, scores, [0.0] * count, cut=False)

    def _rough_words(self, text: str) -> int:
        """By bytes, since some scripts have no spaces."""
        return min(len(text.encode(errors="replace")) // 6, self.featurizer.max_source_length)

    def _batch(self, items: Sequence[tuple[Any, ...]], checks: bool) -> list[Result]:
        """Each item is a text, with its parse or alone."""
        texts, *parses = zip(*items, strict=True)
        encoded = [text.encode(errors="replace") for text in texts]
        if parses:
            given = self.featurizer.given_annotations(encoded, *parses)
            output = self._run_annotated(encoded, given)
        else:
            output = self._run(encoded)
        if checks:
            output.update(self._check(encoded, *(output[name] for name in CHECKED_OUTPUTS)))
        columns = {name: values.numpy().tolist() for name, values in output.items()}
        for name in columns.keys() & {"summaries", "raw", "warnings"}:
            columns[name] = [list(map(bytes.decode, row)) for row in columns[name]]
        return [Result(**{n: rows[i] for n, rows in columns.items()}) for i in range(len(items))]

    def tokenize(self, texts: Iterable[str]) -> list[list[str]]:
        """Returns each text as the tokens that the model reads, with any prefix and no EOS."""
        rows = ((*self.model.prefix, *ids[:-1]) for ids in self.source_ids(texts).to_list())
        return [[self.tokenizer.tokens[i] for i in ids] for ids in rows]

    def source_ids(self, texts: Iterable[str]) -> tf.RaggedTensor:
        _check_is_list(texts)
        return self._source_ids([text.encode(errors="replace") for text in texts])

    def graph(
        self, text: tf.Tensor, given: Annotations | None = None, limits: Limits | None = None
    ) -> dict[str, tf.Tensor]:
        """Maps strings [B] to `Result` without checks, [B, n] or [B], in TensorFlow ops alone."""
        # Some ops refuse an empty batch, so that one is given a blank text.
        size, decoding = tf.size(text), self.decoding
        text = tf.pad(text, [[0, tf.maximum(1 - size, 0)]], constant_values="")
        read = self.tokenizer.sources(text, given)
        batch = read.batch()
        found = search(self.model, batch, decoding, read.banned, self.shortlist, read.sizes, limits)
        is_blank, count = read.words.words.row_lengths() == 0, decoding.n_best
        ids = tf.where(is_blank[:, None, None], 0, found.ids)
        ids = tf.reshape(ids, [tf.size(found.score), -1])
        summaries, raw = (
            tf.reshape(within_budget(spelled, decoding), [-1, count])
            for spelled in read.texts(ids, tf.repeat(tf.range(tf.size(text)), count))
        )
        output = {
            "summaries": summaries,
            "raw": raw,
            "scores": tf.where(is_blank[:, None], [0.0] + [MASKED] * (count - 1), found.score),
            "probabilities": tf.where(is_blank[:, None], 0.0, mean_probability(found, decoding)),
            "cut": read.words.cut,
        }
        return {name: values[:size] for name, values in output.items()}

    def checks(
        self, text: tf.Tensor, summaries: tf.Tensor, probabilities: tf.Tensor, cut: tf.Tensor
    ) -> dict[str, tf.Tensor]:
        """Maps sources [B] and what `graph` gave for them to `warnings` and any `confidence`."""
        # Some ops refuse an empty batch, so that one is given a blank text.
        size, count = tf.size(text), self.decoding.n_best
        blank = tf.maximum(1 - size, 0)
        text = tf.pad(text, [[0, blank]], constant_values="")
        flat = tf.pad(tf.reshape(summaries, [-1]), [[0, blank * count]], constant_values="")
        words = self.featurizer.split_source(text).words
        least = max(LEAST_WORDS, self.calibration.least_words if self.calibration else 0)
        flags = {
            "cut": tf.pad(cut, [[0, blank]]),
            "unfamiliar": is_unfamiliar(words, self.featurizer, least),
        }
        warnings = listed(
            self.checker(flat, tf.repeat(text, count)),
            {kind: tf.repeat(flag, count) & (flat != "") for kind, flag in flags.items()},
        )
        output = {"warnings": tf.reshape(warnings, [-1, count])[:size]}
        if self.calibration:
            confidence = self.calibration.confidence(probabilities)
            output["confidence"] = tf.where(summaries == "", 0.0, confidence)
        return output
