"""Trains a Keras model of one's own, built from the three main layers of `tfsum.layers`.

Each toy text has two verbs, and nouns that depend on one or the other. A word's target id is
decided by its tag and by its verb, so the model needs both the feature and the dependency tree.
The script prints the accuracy on new texts and saves the predicting model as FOLDER/model.keras.

    python examples/own_model.py FOLDER
"""

import sys
from pathlib import Path

import keras
import numpy as np

from tfsum.layers import FeatureEmbedding, LvtOutput, MultiscaleEncoder

VERBS, NOUNS, TAGS = 40, 20, 50
VOCAB_SIZE = 1 + VERBS * TAGS  # Each pair of a verb and a tag has a target id, and 0 is padding.
MAX_LENGTH, HIDDEN_SIZE, BATCH_SIZE, EPOCHS = 8, 64, 32, 2


def make_texts(count, rng):
    """Returns the inputs `[ids, tags, word_ids, heads]` and the targets, all padded with 0."""
    ids, tags, word_ids, heads, targets = np.zeros((5, count, MAX_LENGTH), "int32")
    for row in range(count):
        length = rng.integers(4, MAX_LENGTH + 1)
        roots = rng.choice(length, 2, replace=False)
        verb_at = rng.choice(roots, length)  # This is the position of each word's verb.
        verb_at[roots] = roots
        ids[row, :length] = rng.integers(1, NOUNS + 1, length) + VERBS
        ids[row, roots] = rng.choice(VERBS, 2, replace=False) + 1
        tags[row, :length] = rng.integers(1, TAGS + 1, length)
        word_ids[row, :length] = np.arange(1, length + 1)  # Each word is a single subword here.
        heads[row, :length] = verb_at + 1  # Heads are counted from 1, and a root has 0.
        heads[row, roots] = 0
        targets[row, :length] = (ids[row, verb_at] - 1) * TAGS + tags[row, :length]
    return [ids, tags, word_ids, heads], targets


folder = Path(sys.argv[1])
folder.mkdir(parents=True, exist_ok=True)
keras.utils.set_random_seed(0)
rng = np.random.default_rng(0)
train_inputs, train_targets = make_texts(10_000, rng)
test_inputs, test_targets = make_texts(500, rng)

names = ["ids", "tags", "word_ids", "heads", "targets"]
ids, tags, word_ids, heads, targets = (keras.Input((None,), dtype="int32", name=n) for n in names)
words = keras.layers.Embedding(1 + VERBS + NOUNS, HIDDEN_SIZE, mask_zero=True)(ids)
states = FeatureEmbedding(HIDDEN_SIZE, [TAGS])(words, [tags])
encoder = MultiscaleEncoder(HIDDEN_SIZE, num_heads=2, filter_size=64, num_layers=1)
states = encoder(states, word_ids, heads)
output = LvtOutput(VOCAB_SIZE, HIDDEN_SIZE, lvt_size=300)
output.adapt(train_targets, batch_size=BATCH_SIZE)

# The two models share their layers. The trainer takes the targets and computes its own loss.
trainer = keras.Model([ids, tags, word_ids, heads, targets], output(states, targets))
predictor = keras.Model([ids, tags, word_ids, heads], output(states))
steps = EPOCHS * len(train_targets) // BATCH_SIZE
trainer.compile(keras.optimizers.Adam(keras.optimizers.schedules.CosineDecay(0.01, steps)))
trainer.fit([*train_inputs, train_targets], batch_size=BATCH_SIZE, epochs=EPOCHS, verbose=2)

predicted = predictor.predict(test_inputs, verbose=0).argmax(axis=-1)
accuracy = (predicted == test_targets)[test_targets != 0].mean()
print(f"Accuracy on new texts: {accuracy:.2f}")
predictor.save(folder / "model.keras")
