"""Opens a model, and summarizes files and tables with it."""

import dataclasses
import functools
import itertools
import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tfrecords_tools.base.command import collector_paused
from tfrecords_tools.base.errors import InputError
from tfrecords_tools.base.files import file_digest
from tfrecords_tools.base.hub import CONFIG, GENERATION, Snapshot, anywhere
from tfrecords_tools.base.iterating import one_ahead
from tfrecords_tools.base.piece_files import TOKENIZER
from tfrecords_tools.base.plugins import Plugins, load_plugins
from tfrecords_tools.base.processor import halve_threads
from tfrecords_tools.base.settings import Given
from tfrecords_tools.corpus.treebank import Sentence, read_sentences
from tfrecords_tools.features.alignment import aligned_parses
from tfrecords_tools.tables.writing import check_spares, output_kind
from tfsum.api.checking import CHECKS, Doubts, cells_of, start_device
from tfsum.api.summary_options import Options
from tfsum.inference.notices import Notices, notes_of
from tfsum.jobs.running import run_job
from tfsum.jobs.work import QUICK_BLOCK, SLOW_BLOCK, Block, Outcome, Work, memory_for
from tfsum.models.judges import find_judge
from tfsum.settings.decoding import PHRASE_SETTINGS, Decoding
from tfsum.settings.device import Computing
from tfsum.settings.judging import Judging
from tfsum.settings.pretrained import ModelChoice, PretrainedSettings
from tfsum.settings.ray_cluster import RayCluster
from tfsum.store.identity import stored_identity, stored_weights
from tfsum.store.model_dir import Description, decoding_of, stored_judge

if TYPE_CHECKING:
    from tfsum.inference.results import Result
    from tfsum.inference.summarizer import Item, Summarizer

_CHECKED_SENTENCES = 100


CLASSES = [ModelChoice, Options, Decoding, Judging, Computing, RayCluster, Plugins]


def open_model(given: Given, decoding: Decoding) -> "Summarizer":
    """Starts TensorFlow on the given device, and loads the given model with its judge."""
    choice, judging = given.settings(ModelChoice), given.settings(Judging)
    return _opened(choice, decoding, judging, given.settings(Computing))


@collector_paused()
def _opened(
    choice: ModelChoice, decoding: Decoding, judging: Judging, device: Computing
) -> "Summarizer":
    from tfsum.inference.summarizer import Summarizer

    return Summarizer.chosen(choice, decoding, judging, start_device(device))


def summarize_file(given: Given) -> None:
    """Writes the summaries of a file of lines, or a copy of a table with the summaries added."""
    choice, options = given.settings(ModelChoice), given.settings(Options)
    decoding, judging = decoding_of(choice, given.given_of(Decoding)), given.settings(Judging)
    halve_threads()

    judge = judging.name(stored_judge(choice.model_dir).get("name"))
    judges = bool(judge) and given.given.get("checks", True)
    is_limited = decoding.max_chars or decoding.must_include or decoding.never
    is_table = output_kind(options.table, options.output) != "lines"
    # Checks report unmet limits too.
    shows = given.given.get("checks", is_table and (is_limited or options.phrase_columns or judges))
    shown = [*CHECKS][: 4 if judges and is_table else 2] if shows else []
    added = options.added_columns(decoding.n_best, shown)
    options = dataclasses.replace(options, checks=bool(shows or judges))
    cluster = given.settings(RayCluster)
    if cluster.ray_address and options.annotations:
        raise InputError("--annotations are read in order, by one process: leave out --ray_address")
    if cluster.ray_address:  # A worker has another current folder.
        if choice.model_dir:
            given.set("model_dir", choice.model_dir.resolve())
        if choice.pretrained:
            given.set("pretrained", anywhere(choice.pretrained))
        if judge and judge != stored_judge(choice.model_dir).get("name"):
            given.set("judge", anywhere(judge))
    if choice.pretrained and (own := Path(choice.pretrained).expanduser()).is_dir():
        check_spares(options.output, [own / CONFIG, own / GENERATION, own / TOKENIZER])
    work = _Summarizing(given, decoding, options, shown, len(added))
    run_job(work, options.table, options.read_columns, options.output, added, cluster)


class _Summarizing(Work):
    """Summarizes rows of a text and its phrases, and gives each `width` cells."""

    doing = "summarizing"

    def __init__(
        self, given: Given, decoding: Decoding, options: Options, checks: Sequence[str], width: int
    ) -> None:
        self._choice, self._judging = given.settings(ModelChoice), given.settings(Judging)
        self._computing, self._decoding = given.settings(Computing), decoding
        self._options, self._width, self._plugins = options, width, given.settings(Plugins).paths
        self._names = ["summary", *["score"] * (decoding.n_best > 1), *checks]
        folder = self._choice.model_dir
        self._judge = self._judging.name(stored_judge(folder).get("name"))
        is_small = folder and not isinstance(Description.read(folder).model, PretrainedSettings)
        self.block_rows = QUICK_BLOCK if is_small and not self._judge else SLOW_BLOCK
        self.takes_gpu = self._computing.may_use_gpu
        self.reads_a_pipe = bool(options.annotations and not options.annotations.is_file())

    @functools.cached_property
    def _summarizer(self) -> "Summarizer":
        load_plugins(self._plugins)  # A worker of Ray's has read no flags.
        return _opened(self._choice, self._decoding, self._judging, self._computing)

    def identity(self) -> dict[str, Any]:
        choice, options, judge = self._choice, self._options, self._judge
        if judge and judge != stored_judge(choice.model_dir).get("name"):
            judge = find_judge(judge).identity()
        if choice.model_dir:
            model = stored_identity(choice.model_dir)
        else:
            model = Snapshot.find(str(choice.pretrained)).identity()
        flags = {name: getattr(choice, name) for name in ("checkpoint", "prefix", "suffix")}
        flags |= {f"{name}_column": options.phrase_columns.get(name) for name in PHRASE_SETTINGS}
        flags |= {"raw_output": options.raw_output, "quantization": self._computing.quantization}
        flags["min_support"] = self._judging.threshold(stored_judge(choice.model_dir))
        return {
            "the model": model,
            "the judge": judge,
            **{f"the plugin {path.name}": file_digest(path) for path in self._plugins},
            "the file of annotations": options.annotations and file_digest(options.annotations),
            **{f"--{name}": value for name, value in (vars(self._decoding) | flags).items()},
            "what is checked": self._names,
        }

    def memory(self) -> int:
        folder = self._choice.model_dir
        names = {self._choice.pretrained, self._judge} - {stored_judge(folder).get("name")}
        files = [path for name in names if name for path in Snapshot.find(name).weight_files()]
        return memory_for([*files, *(stored_weights(folder) if folder else ())])

    def in_blocks(self, blocks: Iterable[Block]) -> Iterator[list[Outcome]]:
        options, read = self._options, 0
        parses = self._parses(options.table.texts(options.read_columns))

        def items(block: Block) -> list["Item"]:
            nonlocal read
            own = itertools.islice(parses, block.start - read, None)  # It skips the finished rows'.
            read = block.start + len(block.rows)
            return list(self._items(block.rows, own))

        found = self._summarizer.in_blocks(map(items, blocks), options.batch_size, options.checks)
        return (list(map(self._outcome, results)) for results in found)

    def streamed(self, rows: Iterable[Sequence[str]]) -> Iterator[Outcome]:
        options, summarizer = self._options, self._summarizer
        rows, ahead = itertools.tee(rows) if options.annotations else (rows, ())
        items = self._items(rows, self._parses(ahead))
        if not options.input and sys.stdin.isatty():  # Each line is answered as it is typed.
            results = (x for item in items for x in summarizer.results([item], 1, options.checks))
            return map(self._outcome, results)
        return map(self._outcome, summarizer.results(items, options.batch_size, options.checks))

    def _items(self, rows: Iterable[Sequence[str]], parses: Iterator[Any]) -> Iterator["Item"]:
        names = ["text", *self._options.phrase_columns]
        items = self._summarizer.items(dict(zip(names, row, strict=True)) for row in rows)
        return (item._replace(parse=next(parses)) for item in items)

    def _parses(self, rows: Iterable[Sequence[str]]) -> Iterator[Any]:
        """Yields the parse of each row, or None without `--annotations`."""
        options, summarizer = self._options, self._summarizer
        if not options.annotations:
            return itertools.repeat(None)
        sentences = _checked_annotations(summarizer, options.annotations, options.encoding)
        texts = (row[0] for row in rows)
        name, needs_heads = options.input or "standard input", summarizer.model.settings.needs_heads
        parses = aligned_parses(texts, str(name), sentences, options.annotations, needs_heads)
        return one_ahead(parses)  # That finds any sentences that are left after the last text.

    def _outcome(self, result: "Result") -> Outcome:
        ranked = result.checked(self._options.raw_output)
        cells = [cell for found in ranked for cell in cells_of(found, self._names)]
        notes = [*ranked[0].warnings, *notes_of(result, self._summarizer.featurizer.limit)]
        return Outcome([*cells, *[None] * self._width][: self._width], notes)

    def reported(self, outcomes: Iterable[Outcome]) -> Iterator[Outcome]:
        unit = "line" if self._options.has_lines else "row"
        doubts, notices = Doubts(), Notices(unit, first=1)
        for outcome in outcomes:
            doubts.count(outcome.notes)
            notices.count(outcome.notes)
            yield outcome
        if self._options.checks and self._judge:
            doubts.report(unit)
        notices.report()


def _checked_annotations(summarizer: "Summarizer", path: Path, encoding: str) -> Iterator[Sentence]:
    model, classes = summarizer.model, summarizer.featurizer.annotator.classes
    known = classes.pop("tags")
    if not summarizer.tokenizer.uses_annotator:
        raise InputError(f"--annotations: this {model.settings.model} uses no tags or heads")
    sentences = read_sentences(path, encoding, [name for name in classes if name in model.features])
    sample = list(itertools.islice(sentences, _CHECKED_SENTENCES))
    tags = [tag for sentence in sample for tag in sentence.parsed.tags]
    unknown = [tag for tag in tags if tag not in known]
    if "tags" in model.features and 2 * len(unknown) > len(tags):
        raise InputError(
            f"{path}: most of its tags, such as {unknown[0]}, are not among this model's, which "
            f"are {' '.join(known[:-1])}"
        )
    return itertools.chain(sample, sentences)
