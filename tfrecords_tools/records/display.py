"""Decodes records into text for people to read."""

from collections.abc import Iterator

from tfrecords_tools.corpus.parses import LABEL_PREFIX, NO_LABEL, WORD_FEATURES
from tfrecords_tools.features.featurizer import PIECES, Featurizer
from tfrecords_tools.records import schema
from tfrecords_tools.records.reader import DataDir


def describe_examples(data: DataDir, split: str, count: int) -> Iterator[str]:
    """Yields the first pairs of a split, with their subwords and each source word's features."""
    featurizer = Featurizer.read(data.path)
    words, subwords = (featurizer.vocabularies[unit].tokens for unit in ("words", "subwords"))
    labels = featurizer.annotator.classes
    tags = labels.pop("tags")
    labels |= {name: (*map(str, range(x["values"])),) for name, x in featurizer.functions.items()}
    shown = {"subwords": subwords}
    if featurizer.pieces:
        shown[PIECES] = featurizer.pieces.tokens
    ids = [f"{side}_{unit}" for side in ("source", "target") for unit in shown]
    examples = data.examples(split, (*schema.TEXTS, *schema.LISTS, *ids, *labels)).take(count)
    with data.reporting_damage():
        for example in examples.as_numpy_iterator():
            lines = []
            for side in ("source", "target"):
                lines.append(f"{side}: {example[f'{side}_text'].decode()}")
                for unit, tokens in shown.items():
                    spelled = " ".join(tokens[i] for i in example[f"{side}_{unit}"])
                    lines.append(f"  {unit}: {spelled}")
            lines.append(f"  {'word':<24}{'tag':<8}{'TF bin':>7}{'IDF bin':>8}  head")
            columns = [example[name][:-1] for name in ("source_words", *WORD_FEATURES, "heads")]
            for place, (word, tag, tf_bin, idf_bin, head) in enumerate(zip(*columns, strict=True)):
                more = f"  {head} {words[columns[0][head - 1]]}" if head else ""
                for name, values in labels.items():
                    if (value := values[example[name][place] - 1]) != NO_LABEL:
                        more += f"  {name.removeprefix(LABEL_PREFIX)}={value}"
                lines.append(f"  {words[word]:<23} {tags[tag - 1]:<8}{tf_bin:>7}{idf_bin:>8}{more}")
            yield "\n".join(lines)
