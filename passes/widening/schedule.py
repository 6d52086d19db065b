"""Orders the steps of a flattened loop so that each can run for all lanes before the next.

Steps that feed each other from one iteration to the next form a cycle, which runs lane after lane:

    s = a * s + x[i] ;  e += log(s)      =>      <x> ;  s0 ... s7, one by one ;  <e> += <log s>
"""

from collections import defaultdict
from collections.abc import Hashable, Iterator
from itertools import combinations
from typing import NamedTuple

from enzympy.analysis.addresses import linear_form
from enzympy.analysis.cfg import Cfg, Loop
from enzympy.analysis.flow import Flow
from enzympy.analysis.induction import induction_of
from enzympy.ir.types import DOUBLE, FLOAT
from enzympy.ir.values import Instruction, Value
from enzympy.passes.levers.unobserved import separable_sum
from enzympy.passes.preparation.program import Program
from enzympy.passes.preparation.simplify import accessed, address_of
from enzympy.passes.widening.dependences import Dependences, Order
from enzympy.passes.widening.flatten import Flattened, Nest, Step
from enzympy.passes.widening.survey import Survey


class Cycle(NamedTuple):
    steps: list[Instruction]


class Bundle(NamedTuple):
    """Loads, or stores, of floats that lie side by side, from the lowest address up."""

    accesses: list[Instruction]
    is_dense: bool
    """Whether those of the next lane follow at once."""


Task = Step | Cycle | Bundle


class Schedule:
    def __init__(self, program: Program, survey: Survey, cfg: Cfg, loop: Loop, count: int) -> None:
        self.survey, self.loop, self.count = survey, loop, count
        # An update of a shadow may be held back for one more round (`stencils`).
        self.dependences = Dependences(survey, cfg, loop, 2 * count)
        orders = {pair: self.dependences.order(*pair) for pair in combinations(self.dependences.streams, 2)}
        self._orders = {pair: order for pair, order in orders.items() if order}
        self.disturbed = {access for pair in self._orders for access in pair}
        """The accesses that may meet another, one of the two being a store."""
        self._flatten(program, cfg)
        self.steps: dict[Value, int] = {}
        """The induction variables."""
        self.sums: set[Value] = set()
        """The phis that each lane may keep a part of."""
        for phi in self.flat.nest.phis:
            original = self.flat.originals[phi]
            if (induction := induction_of(original, loop)) and not induction.terms:
                self.steps[phi] = induction.constant
            elif self._is_loose_sum(original):
                self.sums.add(phi)
        self.partial_sums = _with_users([phi for phi in self.flat.nest.phis if phi in self.sums])

    def _flatten(self, program: Program, cfg: Cfg) -> None:
        divergent: set[Loop] = set()
        while True:
            self.flat = flat = Flattened(program.module, cfg, self.loop, divergent)
            varying = [*flat.nest.phis, *(c for c, each in flat.originals.items() if each in self.disturbed)]
            varying += (each for each in flat.originals if each.opcode == "store")
            self.varying = _with_users(varying)
            """The values that may differ between the lanes."""
            found = {nest.loop for nest in flat.nest.nests() if nest.again in self.varying}
            if found <= divergent:
                return
            divergent |= found
            flat.discard()

    def _is_loose_sum(self, phi: Instruction) -> bool:
        chain = separable_sum(phi, self.loop) if phi.type in (FLOAT, DOUBLE) else []
        additions = (each for each in chain if each.opcode not in ("phi", "select"))
        is_allowed = all({"fast", "reassoc"} & set(each.flags.split()) for each in additions)
        return bool(chain) and (is_allowed or not self.survey.is_exact(phi))

    def tasks(self) -> list[Task] | None:
        """None if an inner loop is part of a cycle."""
        nest = self.flat.nest
        steps: list[Step] = [*nest.phis, *nest.steps]
        edges = list(self._edges(steps))
        cyclic = {step for group in _components(steps, edges) if len(group) > 1 for step in group}
        bundles = self._bundles([step for step in steps if step not in cyclic])
        edges += [(a, b) for a, bundle in bundles.items() for b in bundle.accesses if a is not b]
        tasks: list[Task] = []
        for group in _components(steps, edges):
            first, instructions = group[0], [step for step in group if isinstance(step, Instruction)]
            if first in bundles and len(bundles[first].accesses) == len(group):
                tasks.append(bundles[first])
            elif len(group) == 1 and (first, first) not in edges:
                tasks.append(first)
            elif len(instructions) == len(group):
                tasks.append(Cycle(instructions))
            else:
                return None
        return tasks

    def inner_tasks(self, nest: Nest) -> list[Task]:
        """Nothing is stored there, so a bundle can take the place of its first load."""
        bundles, seen, tasks = self._bundles(nest.steps), set[Step](), list[Task]()
        for step in (step for step in nest.steps if step not in seen):
            tasks.append(bundles.get(step, step))
            seen.update(bundles[step].accesses if step in bundles else ())
        return tasks

    def _edges(self, steps: list[Step]) -> Iterator[tuple[Step, Step]]:
        flat = self.flat
        owners: dict[Value, Step] = {
            each: step
            for step in steps
            for each in (step.instructions() if isinstance(step, Nest) else [step])
        }
        for each, step in owners.items():
            assert isinstance(each, Instruction)
            inputs = [] if each in self.steps or each in self.sums else each.operands
            for source in (owners[value] for value in inputs if value in owners):
                if source is not step or step is each:
                    yield source, step
        for step in steps:
            inputs = [flat.guards[step]] if step in flat.guards else []
            for nest in (step, *step.nests()) if isinstance(step, Nest) else ():
                inputs += [nest.again, *(flat.guards[each] for each in nest.steps)]
            yield from ((owners[v], step) for v in inputs if v in owners and owners[v] is not step)
        accesses = {original: owners[copy] for copy, original in flat.originals.items()}
        for (first, second), order in self._orders.items():
            if Order.FORWARD in order:
                yield accesses[first], accesses[second]
            if Order.BACKWARD in order:
                yield accesses[second], accesses[first]

    def _bundles(self, steps: list[Step]) -> dict[Step, Bundle]:
        flat, survey = self.flat, self.survey
        groups: dict[Hashable, dict[int, Instruction]] = defaultdict(dict)
        for access in (step for step in steps if isinstance(step, Instruction) and step in self.varying):
            if access.opcode in ("load", "store") and (type_ := accessed(access).type) in (FLOAT, DOUBLE):
                original, form = flat.originals[access], linear_form(address_of(access))
                offset = form.pop(None, 0)
                kind = access.opcode, type_, flat.guards[access], survey.is_active(original)
                if survey.moves_plain_floats(original):
                    groups[frozenset(form.items()), kind].setdefault(offset, access)
        found = (bundle for group in groups.values() for bundle in self._cut(group))
        return {access: bundle for bundle in found for access in bundle.accesses}

    def _cut(self, group: dict[int, Instruction]) -> Iterator[Bundle]:
        some = next(iter(group.values()))
        size, is_masked = accessed(some).type.size, self.flat.guards[some] in self.varying
        period, rest = divmod(self._stride(address_of(some)), size)
        dense = [period] if 0 < period <= 16 and not rest and not is_masked else []
        apart = [] if some.opcode == "store" else [4, 2]
        for length in (*dense, *apart):
            for start in sorted(group):
                offsets = range(start, start + length * size, size)
                if all(offset in group for offset in offsets):
                    yield Bundle([group.pop(offset) for offset in offsets], length in dense)

    def _stride(self, address: Value) -> int:
        """The bytes from one lane to the next, or 0 if that is no constant."""
        moving = {atom: scale for atom, scale in linear_form(address).items() if atom in self.varying}
        stride = 0
        for atom, scale in moving.items():
            if not isinstance(atom, Instruction) or atom not in self.steps:
                return 0
            following = atom.operands[1]
            if atom.type.size < 8 and not (isinstance(following, Instruction) and "nsw" in following.flags):
                return 0
            stride += scale * self.steps[atom]
        return stride


def _with_users(steps: list[Instruction]) -> set[Value]:
    found = set[Value](steps)
    for step in steps:
        steps += (fresh := [user for user in step.users if user not in found])
        found.update(fresh)
    return found


def _components(steps: list[Step], edges: list[tuple[Step, Step]]) -> list[list[Step]]:
    """The steps that lead to each other. What a step needs comes before it, and else the order is kept."""
    ancestors, groups = Flow(), defaultdict[int, list[Step]](list)
    for number, step in enumerate(steps):
        ancestors.add(step, 1 << number)
    for source, target in edges:
        ancestors.connect(source, target)
    for step in steps:
        groups[ancestors[step]].append(step)
    return [groups[mask] for mask in sorted(groups)]
