"""Listens to the passes, and shows a report for each derivative once they are done."""

from collections import defaultdict
from collections.abc import Collection, Hashable
from dataclasses import replace

from enzympy.driver.output import write_output
from enzympy.explain import terminal
from enzympy.explain.activity import ActivityReader
from enzympy.explain.model import Remark, Report
from enzympy.explain.page import page
from enzympy.explain.places import Places
from enzympy.explain.tape import TapeReader
from enzympy.options import Options
from enzympy.passes.activity import Activities
from enzympy.passes.preparation.program import Program
from enzympy.passes.request import Mode
from enzympy.passes.reverse.overwrites import Overwrites
from enzympy.passes.reverse.taping import Taping

_MODES = {Mode.FORWARD: "Forward", Mode.REVERSE: "Reverse", Mode.SPLIT: "Split reverse"}
_TERMINAL = ""


class Explainer:
    def __init__(self) -> None:
        self._reports: dict[str, dict[Hashable, Report]] = defaultdict(dict)
        """By the file that they go to. A derivative that is made again replaces its report."""
        self._awaiting_tape: dict[Program, tuple[Places, Report]] = {}

    def attach(self, options: Options) -> Options:
        outputs = [_TERMINAL] * options.explain + [options.explain_html] * bool(options.explain_html)
        collections = [self._reports[output] for output in outputs]

        def on_activities(activities: Activities) -> None:
            options.on_activities(activities)
            if (current := activities.program.registrations.options).explain or current.explain_html:
                report = self._start(activities)
                for collection in collections:
                    collection[activities.request, next(iter(report.lines), None)] = report

        return replace(options, on_activities=on_activities, on_tape=self._on_tape)

    def _start(self, activities: Activities) -> Report:
        request, places = activities.request, Places(activities.program)
        width = f", in {request.width} directions" * (request.width > 1)
        report = Report(f"{_MODES[request.mode]} derivative of {places.name(request.function)}{width}")
        ActivityReader(activities, places, report).read()
        if request.mode is Mode.FORWARD:
            report.tape += [] if request.variant else [Remark("forward mode needs none")]
        else:
            self._awaiting_tape[activities.program] = places, report
        return report

    def _on_tape(self, tapings: Collection[Taping], overwrites: Overwrites) -> None:
        if started := self._awaiting_tape.pop(overwrites.program, None):
            TapeReader(tapings, overwrites, *started).read()

    def publish(self) -> None:
        for output, reports in self._reports.items():
            if output != _TERMINAL:
                write_output(output, page(list(reports.values())).encode(errors="replace"))
            for report in reports.values() if output == _TERMINAL else ():
                terminal.show(report)
