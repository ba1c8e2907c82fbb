"""The interface to a family of pretrained models. This module imports no TensorFlow."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any, ClassVar

from tfrecords_tools.base.hub import Snapshot
from tfsum.models.tensors import Tensors, Twin
from tfsum.settings.pretrained import PretrainedSettings, Prompt


class Family(ABC):
    """How to recognize a pretrained architecture, build it, and name its weights.

    Attributes:
        title: The family's members and an example, for messages.
        model_types: The values of `model_type` that its `config.json` may have.
        settings_class: What a model_dir records for it. Its `model` names the family.
        prompts: The ways to tell it its task, of which `train` keeps the best. A model that is
            used as it is takes the first.
        source_words: How many words such a model is given: about as many as it was pretrained on.
    """

    title: ClassVar[str]
    model_types: ClassVar[tuple[str, ...]]
    settings_class: ClassVar[type[PretrainedSettings]]
    prompts: ClassVar[tuple[Prompt, ...]]
    source_words: ClassVar[int]

    def may_judge(self, config: dict[str, Any]) -> bool:
        """Returns whether a `config.json` may be that of a member that can serve as the judge."""
        return False

    @abstractmethod
    def read_config(self, snapshot: Snapshot) -> dict[str, Any]:
        """Fetches a model's weights, and returns the fields of its settings that it fixes."""

    @abstractmethod
    def config_files(self, settings: Any, tokens: tuple[str, ...]) -> dict[str, dict[str, Any]]:
        """Returns the JSON files, by name, from which `transformers` builds such a model."""

    @abstractmethod
    def model_class(self) -> Any:
        """Imports and returns the family's subclass of `Transformer`."""

    @abstractmethod
    def twins(self, model: Any, tensors: Tensors | None = None) -> Iterator[Twin]:
        """Pairs each weight with a tensor: one of `tensors` to read, or else one to write."""
