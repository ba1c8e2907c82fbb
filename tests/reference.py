"""Reads the public surface from the code. `make reference` writes it to docs/reference.md."""

import contextlib
import importlib
import inspect
import re
from pathlib import Path
from unittest import mock

import tfsum
from tfrecords_tools.base.flags import Flags, help_text
from tfrecords_tools.base.settings import flag_fields
from tfsum import api, layers
from tfsum.inference.summarizer import Summarizer

PAGE = Path(__file__).parent.parent / "docs/reference.md"
COMMANDS = [
    *(f"tfsum.{name}" for name in ("train", "summarize", "check", "evaluate", "export")),
    *(f"tfsum.{name}" for name in ("serve", "convert", "study", "report", "attention")),
    "tfsum.benchmark",
    *(f"tfrecords_tools.{name}" for name in ("prepare", "show", "demo")),
]
INTRODUCTION = """\
# Reference

`make reference` writes this page from the code.

A flag is given as `--name=value` or `--name value`, on the command line or in a
[flagfile](training.md#flagfiles), and a later one wins. `--noNAME` turns a switch off.
"""


def command_flags(command):
    """Returns the command's description, and the settings classes whose fields are its flags."""
    with (
        mock.patch.object(Flags, "__init__", side_effect=SystemExit) as made,
        contextlib.suppress(SystemExit),
    ):
        importlib.import_module(command).main([])
    return made.call_args.args[2:4]


def python_names():
    """Returns every public function, class and method by its name."""
    found = {"tfsum.load": tfsum.load, "tfsum.InputError": tfsum.InputError}
    for name in ("summarize", "n_best", "checked", "score", "tokenize"):
        found[f"tfsum.load(...).{name}"] = getattr(Summarizer, name)
    for name in ("register_model", "register_feature"):
        found[f"tfsum.{name}"] = getattr(tfsum, name)
    for name in ("embed_source", "encode", "output_states"):
        found[f"tfsum.models.Transformer.{name}"] = getattr(tfsum.models.Transformer, name)
    for module in (api, layers):
        for name in module.__all__:
            found[f"{module.__name__}.{name}"] = value = getattr(module, name)
            for method in ("call", "adapt"):
                if method in vars(value):
                    found[f"{module.__name__}.{name}.{method}"] = vars(value)[method]
    return found


def parameters(value):
    """Returns a function's or a constructor's parameters, without their types."""
    each = [] if value is tfsum.InputError else inspect.signature(value).parameters.values()
    return inspect.Signature([p.replace(annotation=p.empty) for p in each if p.name != "self"])


def surface():
    """Returns each command's flags, and each Python name's parameters."""
    found = {name: list(parameters(value).parameters) for name, value in python_names().items()}
    for command in COMMANDS:
        fields = (field for cls in command_flags(command)[1] for field in flag_fields(cls))
        found[f"python -m {command}"] = sorted({field.name for field in fields})
    return found


def _flags_table(cls):
    rows = ["| Flag | Meaning |", "|---|---|"]
    for field in flag_fields(cls):
        text = help_text(field).replace("|", r"\|").replace("<", "&lt;").replace("*", r"\*")
        text = re.sub(r"--\w+", r"`\g<0>`", text)
        if choices := field.metadata.get("choices"):
            text += f" One of: {', '.join(choices)}."
        rows.append(f"| `--{field.name}` | {text} |")
    return "\n".join(rows)


def _command_sections():
    shown = {}
    for command in COMMANDS:
        description, classes = command_flags(command)
        yield f"## {command}\n\n{description}"
        earlier = [f"{_title(cls)} ({shown[cls]})" for cls in classes if cls in shown]
        if earlier:
            yield "It also takes these groups of flags:\n\n" + "\n".join(f"- {e}" for e in earlier)
        for cls in (cls for cls in classes if cls not in shown):
            shown[cls] = f"[{command}](#{command.replace('.', '')})"
            yield f"**{_title(cls)}**\n\n{_flags_table(cls)}"


def _title(cls):
    return cls.__doc__.split("\n")[0].rstrip(".")


def _python_sections():
    for name, value in python_names().items():
        text = inspect.getdoc(value)
        text = re.sub(r"(?m)^ {8}", "  ", re.sub(r"(?m)^ {4}([*\w]+): ", r"- `\1`: ", text))
        text = re.sub(r"(?m)^(Args|Attributes|Raises|Example):$", r"\1:\n", text)
        signature = "" if value is tfsum.InputError else parameters(value)
        yield f"### {name}\n\n`{name.split('.')[-1]}{signature}`\n\n{text.replace('>>> ', '')}"


def page():
    parts = [INTRODUCTION.strip(), *_command_sections(), "## Python", *_python_sections()]
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
