"""Times a training step of UMST against the plain model's. Run nothing else meanwhile."""

import dataclasses
import json
from collections.abc import Sequence

from tfrecords_tools.base import command
from tfrecords_tools.base.flags import Flags
from tfrecords_tools.base.settings import Settings, setting
from tfrecords_tools.preparation.settings import Preparation
from tfsum.benchmarks.timing import hardware
from tfsum.settings.configs import CONFIGS
from tfsum.settings.decoding import Decoding
from tfsum.settings.model import ModelSettings
from tfsum.settings.training import Training


@dataclasses.dataclass(frozen=True, kw_only=True)
class _Options(Settings):
    """The benchmark; the other flags are train's, so that its flagfiles serve."""

    suite: str = setting("umst", "what to measure", choices=("umst",))
    rounds: int = setting(7, "timed turns of each side, after a warm-up", at_least=1)
    json: bool = setting(False, "print one JSON object")


def main(argv: Sequence[str]) -> None:
    classes = [_Options, ModelSettings, Training, Decoding, Preparation]
    flags = Flags(argv, "tfsum.benchmark", __doc__, classes, CONFIGS)
    options, model = flags.settings(_Options), flags.settings(ModelSettings)
    training = flags.settings(Training)
    vocab_size = flags.settings(Preparation).subword_vocab_size

    from tfsum.benchmarks.multiscale import time_steps
    from tfsum.training.devices import choose_strategy

    strategy = choose_strategy(training.device)
    timings = time_steps(model, training, strategy, vocab_size, options.rounds)
    named = {f"umst_vs_plain_{length}": sides for length, sides in timings.items()}
    ratios = {name: sides["umst"].median / sides["plain"].median for name, sides in named.items()}
    if options.json:
        seconds = {n: {side: t._asdict() for side, t in s.items()} for n, s in named.items()}
        print(json.dumps({"ratios": ratios, "seconds": seconds, "hardware": hardware()}))
        return
    for name, sides in named.items():
        each = (
            f"{s} {t.median:.3f} s ({t.fastest:.3f} to {t.slowest:.3f})" for s, t in sides.items()
        )
        print(f"{name}: {ratios[name]:.2f}   {', '.join(each)}")
    print(hardware())


if __name__ == "__main__":
    command.run(main)
