"""Times tfsum against the code that it replaces, on the CPU. Run nothing else meanwhile."""

import json
import os
from collections.abc import Sequence

from tfrecords_tools.base import command
from tfrecords_tools.base.flags import Flags
from tfsum.benchmarks.suites import Benchmark, comparisons
from tfsum.benchmarks.timing import hardware


def main(argv: Sequence[str]) -> None:
    options = Flags(argv, "tfsum.benchmark", __doc__, [Benchmark]).settings(Benchmark)
    os.environ["CUDA_VISIBLE_DEVICES"] = ""
    ratios, details = {}, {}
    for name, comparison in comparisons(options):
        ratios[name], details[name] = comparison.ratio, comparison.details()
        if not options.json:
            print(comparison.described(name), flush=True)
    report = {"ratios": ratios, "details": details, "hardware": hardware()}
    print(json.dumps(report) if options.json else hardware())


if __name__ == "__main__":
    command.run(main)
