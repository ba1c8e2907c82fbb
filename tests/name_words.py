"""Counts `tfsum/checking/name_words.txt`: the dictionary's words that are usually names.

T5's tokenizer has each piece's frequency in C4, a crawl of the web (Raffel et al., 2020). Run
`python -m tests.name_words` to write the file again.
"""

import math

import sentencepiece

from tfrecords_tools.base.hub import Snapshot
from tfrecords_tools.text.lexicon import is_name, tags
from tfsum.checking.english import NAME_WORDS, ordinary_words

ODDS = 5  # How much more often such a word has a capital than not.


def name_words(folder):
    model = sentencepiece.SentencePieceProcessor(str(folder / "spiece.model"))
    scores = {model.id_to_piece(i): model.get_score(i) for i in range(len(model))}
    rarest = min(scores.values())

    def odds(word):
        return math.exp(
            scores.get(f"▁{word.capitalize()}", rarest) - scores.get(f"▁{word}", rarest)
        )

    # A short piece is mostly the beginning of other words.
    nouns = (word for word in ordinary_words() if len(word) > 3 and tags()[word][0] != "V")
    found = (word for word in nouns if is_name(word.capitalize()) and odds(word) > ODDS)
    return "".join(f"{word}\n" for word in sorted(found))


if __name__ == "__main__":
    NAME_WORDS.write_text(name_words(Snapshot.find("google-t5/t5-small").folder), encoding="utf-8")
