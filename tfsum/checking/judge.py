"""The judge, a Flan-T5 that is asked whether a source entails each sentence of its summary.

It is made of TensorFlow ops alone. In shapes, N is the summaries, and C is their sentences.
"""

import math
from typing import Any

import tensorflow as tf

from tfrecords_tools.base.piece_files import SPACE
from tfrecords_tools.features.pieces import PieceVocabulary
from tfrecords_tools.features.vocabulary import EOS_ID
from tfrecords_tools.text.matching import Matches
from tfrecords_tools.text.sentences import sentences
from tfsum.checking.passages import passages
from tfsum.layers.projection import without_adapters
from tfsum.models.decoders import decoder_of
from tfsum.models.quantizing import variables_of
from tfsum.models.transformer import Transformer
from tfsum.models.weights import named_projections

# One of the forms in which Flan was taught entailment. The first answer is the one that supports.
_QUESTION = (
    "Hypothesis: {} Does the premise entail the hypothesis? "
    "OPTIONS: - yes - it is not possible to tell - no"
)
_ANSWERS = ("yes", "it is not possible to tell", "no")
_PREMISE_PIECES, _QUESTION_PIECES = 384, 192  # These bind only for text that isn't prose.
# Flan takes on trust what it finds plausible, so each word that the source lacks halves the odds.
_NEW_WORD_COST = math.log(2)
_CLAIMS_AT_ONCE, _COMPILED_CLAIMS = 8, 64  # A large model needs about 50 MB for each.


class Judge:
    """Gives the probability that a source supports a summary, and the sentence that shows it.

    Args:
        model: A Flan-T5. It may be the writer itself, whose adapters the judge leaves out.
        min_support: A summary with less support is doubted.
    """

    def __init__(self, model: Transformer, pieces: PieceVocabulary, min_support: float) -> None:
        self.model, self._pieces, self.min_support = model, pieces, min_support
        spelled = pieces.encode(tf.constant(_ANSWERS)).ids.to_list()
        self._answers = [next(i for i in ids if pieces.tokens[i] != SPACE) for ids in spelled]

    def resources(self) -> list[Any]:
        """Returns the variables and the tokenizer that a SavedModel must track."""
        factors = (x for each in named_projections(self.model).values() for x in each.merged)
        return [*variables_of(self.model), *(x.value for x in factors), *self._pieces.resources()]

    def __call__(self, summary: tf.Tensor, source: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns the support and the evidence of cleaned summaries [N] in cleaned sources [N].

        Both are those of a summary's weakest sentence. One without a word has -1 and "". A
        sentence that is one of the source's, word for word, is supported whatever the model says.
        """
        claims, theirs = sentences(summary), sentences(source)
        premise, evidence, new_words = passages(claims, theirs)
        log_odds = self._log_odds(premise, claims.values) - _NEW_WORD_COST * new_words
        each = tf.where(premise == "", 0.0, tf.sigmoid(log_odds))
        is_copied = _as_words(claims).is_among(_as_words(theirs))
        each = tf.where(is_copied, 1.0, each)
        least = tf.math.unsorted_segment_min(each, claims.rows, claims.size)
        count = tf.size(each)
        places = tf.where(each == tf.gather(least, claims.rows), tf.range(count), count)
        weakest = tf.minimum(tf.math.unsorted_segment_min(places, claims.rows, claims.size), count)
        return (
            tf.gather(tf.concat([each, [-1.0]], axis=0), weakest),
            tf.gather(tf.concat([evidence, [""]], axis=0), weakest),
        )

    def _log_odds(self, premise: tf.Tensor, claim: tf.Tensor) -> tf.Tensor:
        """Returns the log-odds of "yes" against the other answers, for premises and claims [C]."""
        before, after = _QUESTION.split("{}")
        questions = before + tf.strings.regex_replace(claim, r" ?\.$", "") + after
        parts = [
            self._pieces.encode(text).ids[:, :most]
            for text, most in ((premise, _PREMISE_PIECES), (questions, _QUESTION_PIECES))
        ]
        asked = tf.concat([*parts, tf.fill([tf.size(claim), 1], EOS_ID)], axis=1)
        decoder = decoder_of(self.model)
        count = _COMPILED_CLAIMS if self.model.decodes_compiled else _CLAIMS_AT_ONCE

        def with_more(done: tf.Tensor) -> list[tf.Tensor]:
            ids = asked[tf.size(done) : tf.size(done) + count].to_tensor()
            with without_adapters():
                logits = decoder.first_logits(ids, tf.constant(self._answers))
            log_odds = logits[:, 0] - tf.reduce_logsumexp(logits[:, 1:], axis=1)
            return [tf.concat([done, log_odds], axis=0)]

        return tf.while_loop(
            lambda done: tf.size(done) < tf.size(claim),
            with_more,
            [tf.zeros([0])],
            shape_invariants=[tf.TensorShape([None])],
            parallel_iterations=1,
        )[0]


def _as_words(found: Matches) -> Matches:
    """Spells sentences without their case and last full stop. A question stays a question."""
    return found.lowered().rewritten([(r" ?\.$", "")])
