"""Raw text in, summaries out."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import tensorflow as tf

from tfrecords_tools.annotation.annotator import Annotations
from tfrecords_tools.base.errors import InputError
from tfrecords_tools.corpus.parses import Parsed
from tfrecords_tools.features.featurizer import ANNOTATIONS_SPEC, Featurizer, uses_annotator
from tfrecords_tools.features.joining import as_corpus, as_written, without_placeholders
from tfrecords_tools.features.splitting import Words
from tfrecords_tools.features.vocabulary import PAD_ID, UNKNOWN_ID
from tfsum.decoding.search import search
from tfsum.models.transformer import Batch, Transformer
from tfsum.settings.decoding import Decoding, SavedWeights
from tfsum.store.checkpoints import load_model

_SORTED_BATCHES = 32  # Texts are sorted by length within this many batches.


class Result(NamedTuple):
    summary: str
    raw: str
    score: float
    cut: bool


class Summarizer:
    """A model with its featurizer. `tfsum.load` makes one."""

    def __init__(self, model: Transformer, featurizer: Featurizer, decoding: Decoding) -> None:
        self.model = model
        self.featurizer = featurizer
        self.decoding = decoding
        self.uses_annotator = uses_annotator(model.features)
        text = tf.TensorSpec([None], tf.string)
        self._run, self._run_annotated = (
            tf.function(self.graph, input_signature=[text, *given], autograph=False)
            for given in ([], [ANNOTATIONS_SPEC])
        )

    @classmethod
    def load(cls, saved: SavedWeights, decoding: Decoding) -> "Summarizer":
        return cls(load_model(saved)[1], Featurizer.read(saved.model_dir), decoding)

    def summarize(
        self, texts: Iterable[str], *, batch_size: int = 32, raw_output: bool = False
    ) -> list[str]:
        """Returns one summary for each text, in order. A blank text has an empty summary.

        Args:
            texts: Raw text. Each is cut at the corpus's `max_source_length`.
            batch_size: How many to decode at once. It changes the speed alone.
            raw_output: Spell the summaries as the training corpus does.
        """
        if isinstance(texts, str | bytes):
            raise TypeError("texts must be a list of strings, not one string")
        if batch_size < 1:
            raise InputError(f"batch_size must be at least 1, not {batch_size}")
        return [r.raw if raw_output else r.summary for r in self.results(texts, batch_size)]

    def results(
        self, texts: Iterable[str], batch_size: int, parses: Iterable[Parsed] | None = None
    ) -> Iterator[Result]:
        """Streams the results in order, holding a bounded number of texts.

        `parses` has one for each text, in place of the annotator's.
        """
        items = zip(texts, *([] if parses is None else [parses]), strict=True)
        while window := list(itertools.islice(items, _SORTED_BATCHES * batch_size)):
            order = sorted(range(len(window)), key=lambda index: len(window[index][0]))
            results: dict[int, Result] = {}
            for start in range(0, len(order), batch_size):
                rows = order[start : start + batch_size]
                batch = zip(*(window[row] for row in rows), strict=True)
                results.update(zip(rows, self._batch(*batch), strict=True))
            yield from (results[row] for row in range(len(window)))

    def _batch(self, texts: Sequence[str], parses: Sequence[Parsed] = ()) -> Iterator[Result]:
        encoded = [text.encode(errors="replace") for text in texts]
        if parses:
            given = self.featurizer.given_annotations(encoded, parses)
            output = self._run_annotated(encoded, given)
        else:
            output = self._run(encoded)
        columns = (output[name].numpy().tolist() for name in Result._fields)
        for summary, raw, score, cut in zip(*columns, strict=True):
            yield Result(summary.decode(), raw.decode(), score, cut)

    def inputs(self, text: tf.Tensor, given: Annotations | None = None) -> tuple[Words, Batch]:
        """Maps strings [B] to their words and the model's batch."""
        model, featurizer = self.model, self.featurizer
        source = featurizer.split_source(text)
        rows = featurizer.features(source.words, model.features, given)
        rows["source"] = featurizer.ids(source.words, model.unit)
        return source, {name: values.to_tensor() for name, values in rows.items()}

    def graph(self, text: tf.Tensor, given: Annotations | None = None) -> dict[str, tf.Tensor]:
        """Maps strings [B] to the fields of `Result`, each [B], in TensorFlow ops alone."""
        model, featurizer = self.model, self.featurizer
        vocabulary, conventions = featurizer.vocabularies[model.unit], featurizer.conventions
        # Some ops refuse an empty batch, so that one is given a blank text.
        size = tf.size(text)
        text = tf.pad(text, [[0, tf.maximum(1 - size, 0)]], constant_values="")
        source, batch = self.inputs(text, given)

        ids = tf.range(model.vocab_size)
        is_blank = source.words.row_lengths() == 0
        banned = tf.zeros_like(is_blank)[:, None] | (ids == PAD_ID) | (ids == UNKNOWN_ID)
        if conventions.digits != "kept":
            banned |= vocabulary.unfounded_numbers(source.words, batch["source"])
        found = search(model, batch, self.decoding, banned)

        words = without_placeholders(vocabulary.decode(tf.where(is_blank[:, None], 0, found.ids)))
        output = {
            "summary": as_written(featurizer.restorer(words, source), conventions),
            "raw": as_corpus(words, conventions),
            "score": tf.where(is_blank, 0.0, found.score),
            "cut": source.cut,
        }
        return {name: values[:size] for name, values in output.items()}
