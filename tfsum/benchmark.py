"""Times tfsum against the code that it replaces. Run nothing else meanwhile."""

import json
from collections.abc import Sequence

from tfrecords_tools.base import command
from tfrecords_tools.base.flags import Flags
from tfsum.benchmarks.suites import Benchmark, comparisons
from tfsum.benchmarks.timing import hardware


def main(argv: Sequence[str]) -> None:
    options = Flags(argv, "tfsum.benchmark", __doc__, [Benchmark]).settings(Benchmark)
    ratios, details = {}, {}
    for name, comparison in comparisons(options):
        ratios[name], details[name] = comparison.ratio, comparison.details()
        if not options.json:
            print(comparison.described(name), flush=True)
    machine = hardware(options.device)
    report = {"ratios": ratios, "details": details, "hardware": machine}
    print(json.dumps(report) if options.json else machine)


if __name__ == "__main__":
    command.run(main)
