"""Finds a pretrained model: in a folder, or by its name on the Hugging Face hub."""

import re
from pathlib import Path
from typing import Any, NamedTuple

from tfrecords_tools.base.errors import InputError, first_line
from tfrecords_tools.base.files import file_digest, json_digest, read_object
from tfrecords_tools.base.piece_files import HUB_FILES, SENTENCEPIECE, TOKENIZER, PieceFile

CONFIG, GENERATION = "config.json", "generation_config.json"
_OLD_DEFAULTS = {"max_length": 20, "num_beams": 1, "length_penalty": 1, "no_repeat_ngram_size": 0}
_WEIGHTS = ("model.safetensors", "model-*.safetensors")
_CONVERTER = "SFconvertbot"  # The hub's own account, which converts pickles in pull requests.


class Snapshot(NamedTuple):
    """A model's files on this machine.

    Attributes:
        name: The value of `--pretrained`.
        revision: The hub's commit, or None for a folder that the user named.
        config: The content of `config.json`.
    """

    name: str
    revision: str | None
    folder: Path
    config: dict[str, Any]

    @classmethod
    def find(cls, name: str) -> "Snapshot":
        """Finds a model by folder, or on the hub by `NAME` or `NAME@REVISION`.

        From the hub, only the configuration and the tokenizer are downloaded.
        """
        folder, revision = Path(name).expanduser(), None
        if not name or not folder.is_dir():
            if folder.exists() or not re.fullmatch(r"\w[\w.-]*(/[\w.-]+)?(@.+)?", name):
                raise InputError(
                    f"--pretrained={name}: name a model's folder, or a model on the Hugging Face "
                    "hub, such as google/flan-t5-small"
                )
            asked = name.partition("@")[2] or None
            folder = _download(name, asked, [CONFIG, GENERATION, *HUB_FILES])
            revision = folder.name
        if not (folder / CONFIG).is_file():
            raise InputError(
                f"--pretrained={name} is no Hugging Face model: it has no {CONFIG}. To start from "
                "a model that tfsum trained, use --init_from, and to run one, --model_dir"
            )
        return cls(name, revision, folder, read_object(folder / CONFIG))

    def identity(self) -> str:
        """Returns the hub's commit, or else a hash of a folder's files."""
        if self.revision:
            return self.revision
        kinds = (".safetensors", ".json", ".model", ".txt")
        files = [path for path in sorted(self.folder.iterdir()) if path.suffix in kinds]
        return json_digest(*map(file_digest, files))

    def piece_file(self) -> PieceFile:
        if found := PieceFile.of_model(self.folder):
            return found
        raise InputError(
            f"--pretrained={self.name} has no {SENTENCEPIECE} or {TOKENIZER}: put the model in a "
            "folder, with the tokenizer of the model that it was trained from"
        )

    def generation(self) -> dict[str, Any]:
        """Returns the keys of `generation_config.json` that have a value.

        An older model has them in `config.json`, among defaults that nobody chose.
        """
        if (self.folder / GENERATION).is_file():
            keys = read_object(self.folder / GENERATION)
        else:
            keys = {name: x for name, x in self.config.items() if x != _OLD_DEFAULTS.get(name)}
        return {name: value for name, value in keys.items() if value is not None}

    def weight_files(self) -> list[Path]:
        """Returns the model's safetensors files, downloading them if need be."""
        if self.revision:
            _download(self.name, self.revision, list(_WEIGHTS))
        files = _weights_in(self.folder)
        if self.revision and not files and (conversion := _conversion(self.name, self.revision)):
            files = _weights_in(_download(self.name, conversion, list(_WEIGHTS)))
        if not files:
            raise InputError(
                f"--pretrained={self.name} has no {_WEIGHTS[0]}. PyTorch's .bin files are pickles, "
                "which can run code, so tfsum doesn't read them. Name a revision that has "
                "safetensors, as NAME@refs/pr/N, or write a folder with transformers' "
                "save_pretrained"
            )
        return files


def _weights_in(folder: Path) -> list[Path]:
    return sorted(path for pattern in _WEIGHTS for path in folder.glob(pattern))


def _conversion(name: str, commit: str) -> str | None:
    """Returns the commit in which the hub converted the weights of `commit` to safetensors.

    Anyone may open a pull request, so only the hub's own count.
    """
    from huggingface_hub import HfApi

    hub, repository = HfApi(), name.partition("@")[0]
    try:
        for request in hub.get_repo_discussions(repository, author=_CONVERTER):
            if request.author == _CONVERTER and request.is_pull_request:
                newest, *before = hub.list_repo_commits(repository, revision=request.git_reference)
                if before and before[0].commit_id == commit:
                    return newest.commit_id
    except Exception as error:  # The client passes on the errors of the libraries that it uses.
        raise InputError(
            f"--pretrained={name} has no {_WEIGHTS[0]}, and the search for the hub's conversion "
            f"failed ({first_line(error)}). Try again, or name its pull request, as NAME@refs/pr/N"
        ) from error
    return None


def _download(name: str, revision: str | None, patterns: list[str]) -> Path:
    """Downloads the files of a hub model that match `patterns`, and returns their folder.

    The hub's client draws the progress bar, and falls back on its cache when it is offline.
    """
    from huggingface_hub import snapshot_download, utils

    class Bar(utils.tqdm):
        """Stays hidden unless the download takes a while, as it doesn't from the cache."""

        def __init__(self, *args: Any, **kwargs: Any) -> None:
            super().__init__(*args, **kwargs | {"delay": 2, "leave": False})

    try:
        repository = name.partition("@")[0]
        return Path(
            snapshot_download(
                repository, revision=revision, allow_patterns=patterns, tqdm_class=Bar
            )
        )
    except Exception as error:  # The client passes on the errors of the libraries that it uses.
        raise InputError(f"--pretrained={name} {_explained(error)}") from error


def _explained(error: Exception) -> str:
    """Says why a download failed and what to do, as the rest of a sentence about the model."""
    from huggingface_hub import errors

    is_uncached = isinstance(error, errors.LocalEntryNotFoundError)
    cause = (error.__cause__ or error) if is_uncached else error
    answer = getattr(cause, "response", None)
    status = 0 if answer is None else answer.status_code
    if isinstance(cause, errors.GatedRepoError):
        return (
            "is a gated model. Accept its terms on its page of the Hugging Face hub, and set "
            "HF_TOKEN to a token of that account"
        )
    if status in (400, 401, 404) or isinstance(cause, errors.HFValidationError):
        return (
            "is no folder, and the Hugging Face hub gives no model of that name and revision. "
            "Check the spelling, as in google/flan-t5-small, and set HF_TOKEN for a private model"
        )
    if status == 429:
        why = "the Hugging Face hub has had too many requests (429). Wait, set HF_TOKEN"
    elif status >= 500:
        why = f"the Hugging Face hub is out of service ({status}). Try again later"
    elif status >= 400:
        why = f"the Hugging Face hub refuses access ({status}). Check HF_TOKEN and any proxy"
    elif is_uncached:
        why = f"the Hugging Face hub can't be reached ({first_line(cause)}). Check the network"
    else:
        why = f"its download broke off ({first_line(cause)}). Try again"
    return (
        f"is not in this machine's cache, and {why}, or download the model elsewhere and name its "
        "folder"
    )


def anywhere(name: str) -> str:
    """Returns a name for the same model that holds in a process with another current folder."""
    folder = Path(name).expanduser()
    return str(folder.resolve()) if folder.is_dir() else name
