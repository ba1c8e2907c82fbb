"""How a corpus is prepared."""

import dataclasses
from pathlib import Path

from tfrecords_tools.base.errors import InputError
from tfrecords_tools.base.settings import Settings, setting


@dataclasses.dataclass(frozen=True, kw_only=True)
class Preparation(Settings):
    """Preparation."""

    max_source_length: int = setting(256, "words kept of a source", at_least=1, at_most=100_000)
    max_target_length: int = setting(
        256, "a pair whose target has more words is dropped", at_least=1, at_most=100_000
    )
    word_vocab_size: int = setting(123_000, "the most words in the word list", at_least=16)
    subword_vocab_size: int = setting(32_768, "the most WordPiece subwords", at_least=64)
    valid_size: int | None = setting(
        None,
        "pairs to split off where no validation set is given (default: 5%, at most 2000)",
        at_least=1,
    )
    test_size: int = setting(
        0, "pairs to split off as a test set, which is also written as test.jsonl", at_least=0
    )
    teacher: str = setting(
        "auto",
        "the annotator's teacher: auto is NLTK's if it can be had; spacy adds heads and entities",
        choices=("auto", "nltk", "textblob", "spacy"),
    )
    spacy_model: str = setting("en_core_web_sm", "the name or folder of spaCy's pipeline")
    treebank: Path | None = setting(None, "a CoNLL-U file that teaches tags and heads instead")
    token_features: str | None = setting(
        None, "keys of CoNLL-U's FEATS or MISC column, with commas, to learn as further features"
    )
    featurizer_from: Path | None = setting(
        None, "a model_dir or data_dir whose vocabularies and annotator to take, not learn"
    )
    pretrained: str | None = setting(
        None, "also write the ids of this T5's tokenizer: a Hugging Face name, or a folder"
    )
    seed: int = setting(1, "the seed of all that is random", at_least=0, below=2**31)
    overwrite: bool = setting(False, "replace a data_dir that was prepared differently")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.treebank and self.teacher != "auto":
            raise InputError("give --teacher or --treebank, not both")
        if self.featurizer_from and self.names_teacher:
            raise InputError(
                f"{self.featurizer_from} has the annotator: leave out --teacher and --treebank"
            )
        if self.teacher != "spacy" and self.spacy_model != Preparation.spacy_model:
            raise InputError("--spacy_model goes with --teacher=spacy")

    @property
    def names_teacher(self) -> bool:
        return bool(self.treebank) or self.teacher != "auto"
