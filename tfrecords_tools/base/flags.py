"""The command line and flagfiles, parsed into `Settings` without importing TensorFlow."""

import argparse
import dataclasses
import difflib
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NoReturn

from tfrecords_tools.base.errors import InputError
from tfrecords_tools.base.plugins import Plugins, load_plugins
from tfrecords_tools.base.remote import URL_WITH_PLACE, folder_path, is_url
from tfrecords_tools.base.settings import Given, Settings, extended, flag_fields, kinds_of

_MAY_BE_URLS = ("data_dir", "model_dir", "export_dir", "init_from", "featurizer_from")
_MAY_BE_TABLES_AT_URLS = ("input", "output")
# Matches a flagfile's comment, or else captures text in which `#` starts none: a quotation, or a
# hashtag that is the next item of a list.
_COMMENT = re.compile(
    r"""((?<!\w)(?:".*?"|'.*?'|“.*?”|‘.*?’)(?!\w)|[,;|，、；]\s+#\w)|(?:^|\s)#.*"""
)


class Flags(Given):
    """Parses a command line and its flagfiles. A later flag overrides an earlier one.

    Args:
        argv: The arguments, without the program.
        program: The module's name, for `--help`.
        description: What the command does, for `--help`.
        classes: The settings whose fields are this command's flags.
        configs: The folder to look in for a flagfile `configs/NAME` that the working folder lacks.
        short_help: The text of `--help`. Without it, `--help` lists all flags, like `--helpfull`.
    """

    def __init__(
        self,
        argv: Sequence[str],
        program: str,
        description: str | None,
        classes: Sequence[type[Settings]],
        configs: Path | None = None,
        short_help: str | None = None,
    ) -> None:
        self._configs = configs
        if Plugins in classes:  # They may add flags, so they run before the others are read.
            load_plugins(_Lenient(argv, configs).settings(Plugins).paths)
        super().__init__(classes := extended(classes))
        self._parser = _parser(program, description, classes, short_help)
        self._take(argv, ())

    @classmethod
    def from_files(
        cls, paths: Iterable[Path], classes: Sequence[type[Settings]], configs: Path | None = None
    ) -> "Flags":
        return cls([f"--flagfile={path}" for path in paths], "tfsum", None, classes, configs)

    def _take(self, argv: Sequence[str], parents: tuple[Path, ...]) -> None:
        parsed, unknown = self._parser.parse_known_args(argv, argparse.Namespace(found=[]))
        if unknown:
            self._refuse(unknown[0].split("=")[0])
        for name, value in parsed.found:
            if name == "flagfile":
                self._take_file(value, parents)
            else:
                self.set(name, value, parents[-1] if parents else None)

    def _refuse(self, name: str) -> None:
        close = difflib.get_close_matches(name, [f"--{known}" for known in self._fields], 1)
        hint = f"did you mean {close[0]}?" if close else "--helpfull lists the flags"
        if not name.startswith("-"):
            raise InputError(f"{name} belongs to no flag. Put quotes around a glob, or a space")
        raise InputError(f"unknown flag {name}: {hint}")

    def _take_file(self, path: Path, parents: tuple[Path, ...]) -> None:
        if self._configs and not path.exists() and path.parent == Path("configs"):
            if not (self._configs / path.name).exists():
                names = ", ".join(sorted(file.name for file in self._configs.glob("*.flags")))
                raise InputError(f"no flagfile {path}; tfsum ships {names}")
            path = self._configs / path.name
        if path.resolve() in parents:
            raise InputError(f"{path} includes itself")
        for number, words in _flagfile_lines(path):
            try:
                self._take(words, (*parents, path.resolve()))
            except InputError as error:
                raise InputError(f"{path}, line {number}: {error}") from error


class _Lenient(Flags):
    """Reads only `--plugin`, from the command line and its flagfiles."""

    def __init__(self, argv: Sequence[str], configs: Path | None) -> None:
        Given.__init__(self, [Plugins])
        self._configs, self._parser = configs, _parser("", None, [Plugins], None)
        self._take([word for word in argv if word not in ("-h", "--help", "--helpfull")], ())

    def _refuse(self, name: str) -> None:
        pass


def as_arguments(values: Mapping[str, Any]) -> list[str]:
    """Returns the command-line arguments that set each flag in `values`."""
    return [f"--{name}={value}" for name, value in values.items()]


def _flagfile_lines(path: Path) -> Iterator[tuple[int, list[str]]]:
    """Yields each line's number and arguments: `--name`, `--name=value` or `--name value`."""
    try:
        lines = path.read_text(encoding="utf-8-sig").split("\n")
    except UnicodeError as error:
        raise InputError(f"{path} is not UTF-8: {error}") from error
    for number, line in enumerate(lines, 1):
        line = _COMMENT.sub(r"\1", line).strip()
        if line:
            name, *value = re.split(r"\s*=\s*|\s+", line, maxsplit=1)
            unquoted = [re.sub(r"""^(["'])(.*)\1$""", r"\2", text) for text in value]
            yield number, ["=".join([name, *unquoted])]


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(message)


class _Record(argparse.Action):
    """Records the flags in order, so that a flagfile takes effect at its place among them."""

    def __call__(self, parser: Any, namespace: Any, values: Any, option: Any = None) -> None:
        namespace.found.append((self.dest, self.const if values == [] else values))


class _Help(argparse.Action):
    """Prints its `const`, or the list of all flags if it has none, and exits."""

    def __call__(self, parser: Any, namespace: Any, values: Any, option: Any = None) -> None:
        print(self.const or parser.format_help(), end="")
        parser.exit()


def boolean(text: str) -> bool:
    if text.lower() not in ("true", "false", "1", "0"):
        raise ValueError(text)
    return text.lower() in ("true", "1")


def path(text: str) -> Path:
    if is_url(text):
        raise argparse.ArgumentTypeError(f"{text} is a URL: name a local file or folder")
    return folder(text)


def stored_folder(text: str) -> Path:
    if text.startswith("s3://"):
        raise argparse.ArgumentTypeError(f"{text}: TensorFlow can't open S3, so use a local copy")
    return folder(text)


def folder(text: str) -> Path:
    if not text:
        raise ValueError(text)
    if is_url(text) and not URL_WITH_PLACE.match(text):
        raise argparse.ArgumentTypeError(
            f"{text}: a URL must be s3://BUCKET/... or gs://BUCKET/..."
        )
    return folder_path(text)


def output(text: str) -> Path:
    """Keeps a last slash, which names a folder and which a `Path` would forget, as `/*`."""
    return folder(text) / "*" if text.endswith("/") else folder(text)


def converter(name: str, kind: type) -> Callable[[str], Any]:
    """Returns the function that reads the value of the setting `name` from text."""
    if kind is Path:
        if name in _MAY_BE_URLS:
            return stored_folder
        if name == "output":
            return output
        return folder if name in _MAY_BE_TABLES_AT_URLS else path
    return boolean if kind is bool else kind


def help_text(field: dataclasses.Field[Any]) -> str:
    """Returns a flag's description, followed by its default."""
    text = str(field.metadata["description"])
    if field.default is dataclasses.MISSING:
        return f"{text} Required."
    if field.default is True:
        return f"{text} --no{field.name} turns it off."
    if field.default is None or field.default is False or field.default == "":
        return text
    return f"{text} Default: {field.default}."


def _parser(
    program: str, description: str | None, classes: Sequence[type[Settings]], short_help: str | None
) -> _Parser:
    usage = f"python -m {program} [flags]"
    parser = _Parser(usage=usage, description=description, allow_abbrev=False, add_help=False)
    parser.register("action", None, _Record)
    parser.add_argument("-h", "--help", action=_Help, nargs=0, const=short_help, help="Shows help.")
    parser.add_argument("--helpfull", action=_Help, nargs=0, help="Lists every flag, in groups.")
    parser.add_argument(
        "--flagfile",
        type=path,
        metavar="PATH",
        help="Reads flags from this file, one a line. It may be repeated, and later flags win.",
    )
    added = set()
    for cls in classes:
        group = parser.add_argument_group((cls.__doc__ or "").split("\n")[0].rstrip("."))
        kinds = kinds_of(cls)
        for field in flag_fields(cls):
            if field.name in added:  # Two classes may share a flag.
                continue
            added.add(field.name)
            kind, text = kinds[field.name], help_text(field)
            options: dict[str, Any] = {
                "type": converter(field.name, kind),
                "metavar": "|".join(field.metadata.get("choices", [kind.__name__.upper()])),
            }
            if kind is bool:
                options.update(nargs="?", const=True)
                group.add_argument(
                    f"--no{field.name}",
                    dest=field.name,
                    nargs=0,
                    const=False,
                    help=argparse.SUPPRESS,
                )
            group.add_argument(f"--{field.name}", help=text.replace("%", "%%"), **options)
    return parser
