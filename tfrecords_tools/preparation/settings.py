"""The flags that control how a corpus is prepared."""

import dataclasses
from pathlib import Path

from tfrecords_tools.base.errors import InputError
from tfrecords_tools.base.settings import Settings, setting


@dataclasses.dataclass(frozen=True, kw_only=True)
class Preparation(Settings):
    """Preparation."""

    max_source_length: int = setting(
        256,
        "Gives the model at most this many words of each source. --reading says which.",
        at_least=1,
        at_most=100_000,
    )
    reading: str = setting(
        "auto",
        "Shortens a longer source by choosing sentences from the whole of it, or by keeping its "
        "top. With auto, that is whole under --pretrained, and top for a model from scratch.",
        choices=("auto", "whole", "top"),
    )
    strip_html: bool = setting(
        True,
        "Removes the tags from each text that is HTML, and decodes references such as &amp;. Turn "
        "it off for a corpus that quotes markup, such as bug reports.",
    )
    max_target_length: int = setting(
        256,
        "Drops any pair whose target has more than this many words.",
        at_least=1,
        at_most=100_000,
    )
    word_vocab_size: int = setting(
        123_000, "Limits the word vocabulary to this many words.", at_least=16
    )
    subword_vocab_size: int = setting(
        32_768, "Limits the WordPiece vocabulary to this many subwords.", at_least=64
    )
    valid_size: int | None = setting(
        None,
        "Splits off this many training pairs for validation if no validation set is given. The "
        "default is 5% of the documents, and at most 2000.",
        at_least=1,
    )
    test_size: int = setting(
        0,
        "Splits off this many training pairs as a test set, which is also written to test.jsonl "
        "in the data_dir.",
        at_least=0,
    )
    teacher: str = setting(
        "auto",
        "Chooses the tagger that the annotator learns from. With auto, that is textblob, which "
        "needs no download; nltk downloads its data if need be; spacy also gives dependency heads "
        "and entities.",
        choices=("auto", "nltk", "textblob", "spacy"),
    )
    spacy_model: str = setting(
        "en_core_web_sm",
        "Gives the name or folder of the spaCy pipeline that --teacher=spacy loads.",
    )
    treebank: Path | None = setting(
        None,
        "Trains the annotator on the tags and dependency heads of this CoNLL-U file, instead of "
        "on the output of --teacher.",
    )
    token_features: str | None = setting(
        None,
        "Lists further word features, separated by commas: registered functions, or keys of "
        "CoNLL-U's FEATS or MISC column for the annotator to learn.",
    )
    featurizer_from: Path | None = setting(
        None,
        "Reuses the vocabularies and annotator of this model_dir or data_dir instead of learning "
        "new ones. Its documents keep their splits.",
    )
    pretrained: str | None = setting(
        None,
        "Also writes each pair as the token ids of this pretrained model, given as a Hugging Face "
        "name or a folder.",
    )
    seed: int = setting(1, "Seeds every random choice.", at_least=0, below=2**31)
    overwrite: bool = setting(
        False,
        "Replaces an existing data_dir, even one that was prepared from another corpus or with "
        "other flags.",
    )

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
