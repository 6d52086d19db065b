"""Parses functions as LLVM prints them. LLVM has verified the text, so errors are not looked for."""

import re
from collections.abc import Callable, Mapping
from functools import cache
from typing import TypeVar

from enzympy.diagnostics import EnzympyError, Frame
from enzympy.ir import types
from enzympy.ir.constants import compound, integer_of, literal
from enzympy.ir.types import Type, VectorType
from enzympy.ir.values import Block, Compound, Expression, Function, Instruction, Parameter, Symbol, Value

T = TypeVar("T")

NAME = r'(?:"[^"]*"|[-\w$.]+)'
_PARENTHESES = r"\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\)"
_TYPE_WORDS = r"i\d+|ptr|void|half|bfloat|float|double|x86_\w+(?<!cc)|fp128|ppc_fp128|metadata|token|label"
_VALUE_WORDS = (
    "true|false|null|undef|poison|zeroinitializer|none|splat|asm|getelementptr|bitcast|inttoptr|ptrtoint"
    "|ptrtoaddr|addrspacecast|trunc|add|sub|xor|blockaddress|dso_local_equivalent|no_cfi|ptrauth"
)
# Keywords and attributes, up to the next type or value.
_WORDS = re.compile(
    rf'(?: *(?:(?:align|cc) \d+|"[^"]*"(?:="[^"]*")?'
    rf'|(?!(?:{_TYPE_WORDS}|{_VALUE_WORDS})\b|c")[a-z]\w*(?:{_PARENTHESES})?))*'
)
_SIMPLE_TYPE = re.compile(rf" *(ptr addrspace\(\d+\)|%{NAME}|\w+)")
_SEQUENCE_START = re.compile(r" *([<\[])(vscale x )?(\d+) x")
_NAMED_VALUE = re.compile(rf" *([%@])({NAME})")
_LITERAL = re.compile(
    rf' *(asm [a-z ]*"[^"]*", "[^"]*"|[c!]"[^"]*"|(?:dso_local_equivalent|no_cfi) @{NAME}'
    rf"|(?:blockaddress|ptrauth |!\w+){_PARENTHESES}|!\{{[^}}]*\}}|!?[-+\w.]+)"
)
_INSTRUCTION_START = re.compile(rf" *(?:%({NAME}) = )?(?:(?:tail|musttail|notail) )?(\w+)")
_ATTACHMENTS = re.compile(r",? !([\w.]+) (!\d+)")
_TRAILING_ATTACHMENTS = re.compile(r"(?:,? ![\w.]+ !\d+)+$")
_CONTINUATION = re.compile(r"\n(?:    +(?![ #])|  (?=\]))")
_LABEL = re.compile(rf"({NAME}):")

BINARY = frozenset(
    {"add", "sub", "mul", "udiv", "sdiv", "urem", "srem", "shl", "lshr", "ashr", "and", "or", "xor"}
    | {"fadd", "fsub", "fmul", "fdiv", "frem"}
)
CASTS = frozenset(
    {"trunc", "zext", "sext", "fptrunc", "fpext", "fptoui", "fptosi", "uitofp", "sitofp"}
    | {"ptrtoint", "ptrtoaddr", "inttoptr", "bitcast", "addrspacecast"}
)
_FLOATS = {type_.text: type_ for type_ in types.FLOATS}
symbol = cache(Symbol)


class Parser:
    """A cursor in one line of text. `structs` holds the module's named types, as text."""

    def __init__(self, structs: Mapping[str, str], text: str = "") -> None:
        self.structs = structs
        self.text, self.at = text, 0
        self.types: dict[str, Type] = {}
        self.function = Function("", types.VOID, [])
        self.locals: dict[str, Value] = {}
        self.labels: dict[str, Block] = {}

    def match(self, pattern: re.Pattern[str]) -> re.Match[str]:
        found = pattern.match(self.text, self.at)
        if not found:
            raise self.unsupported(f"cannot read `{self.text.strip()[:100]}`")
        self.at = found.end()
        return found

    def unsupported(self, reason: str) -> EnzympyError:
        hint = "move this code into a function of its own, and mark that function inactive"
        return EnzympyError(reason, hint=hint, frames=[Frame(self.function.name)])

    def accept(self, token: str) -> bool:
        start = self.at + self.text.startswith(" ", self.at)
        found = self.text.startswith(token, start)
        if found:
            self.at = start + len(token)
        return found

    def words(self) -> str:
        return self.match(_WORDS)[0].strip()

    def listed(self, item: Callable[[], T], closer: str) -> list[T]:
        items = []
        while not self.accept(closer):
            items.append(item())
            self.accept(",")
        return items

    def type(self) -> Type:
        if sequence := _SEQUENCE_START.match(self.text, self.at):
            if sequence[2]:
                raise self.unsupported("scalable vectors are not supported; compile with -fno-vectorize")
            self.at = sequence.end()
            element = self.type()
            self.at += 1
            return (types.vector if sequence[1] == "<" else types.array)(int(sequence[3]), element)
        if self.accept("{"):
            return types.struct(*self.listed(self.type, "}"))
        if self.accept("<{"):
            return types.struct(*self.listed(self.type, "}>"), packed=True)
        word = self.match(_SIMPLE_TYPE)[1]
        if word not in self.types:
            self.types[word] = self._simple_type(word)
        return self.types[word]

    def _simple_type(self, word: str) -> Type:
        if word.startswith("%") and self.structs[word] != "opaque":
            inner = Parser(self.structs, self.structs[word])
            inner.types = self.types
            body = inner.type()
            assert isinstance(body, types.StructType)
            return types.struct(*body.fields, packed=body.text.startswith("<"), name=word)
        if word.startswith("ptr"):
            return types.pointer(word)
        if word[0] == "i" and word[1:].isdigit():
            return types.integer(int(word[1:]))
        return _FLOATS.get(word) or types.opaque(word)

    def operand(self) -> Value:
        return self.value(self.type())

    def value(self, type_: Type) -> Value:
        if named := _NAMED_VALUE.match(self.text, self.at):
            self.at = named.end()
            name = named[2].strip('"')
            if named[1] == "@":
                return symbol(name, type_)
            if name not in self.locals:
                self.locals[name] = Value(type_, name)  # Stands in until its definition is read.
            return self.locals[name]
        start = self.at
        for opener, closer in (("<{", "}>"), ("{", "}"), ("[", "]"), ("<", ">")):
            if self.accept(opener):
                elements = self.listed(self.operand, closer)
                return Compound(type_, self.text[start : self.at].strip(), elements)
        word = self.match(_LITERAL)[1]
        if word == "splat":
            assert isinstance(type_, VectorType)
            self.accept("(")
            return compound(type_, self.listed(self.operand, ")") * type_.count)
        if word == "getelementptr" or word in CASTS or word in BINARY:
            flags = re.sub(r"inrange\(.*", "", self.words())
            self.accept("(")
            instruction = Instruction(word, type_, flags=flags.strip())
            if word in BINARY:
                instruction.set_operands(self.listed(self.operand, ")"))
            else:
                self._operands(instruction)
                self.accept(")")
            return Expression(self.text[start : self.at].strip(), instruction)
        return literal(type_, word)

    def label(self) -> Block:
        self.accept("label")
        return self._block(self.match(_NAMED_VALUE)[2])

    def _block(self, label: str) -> Block:
        name = label.strip('"')
        if name not in self.labels:
            self.labels[name] = Block(self.function, name)
        return self.labels[name]

    def _start_line(self, line: str) -> dict[str, str]:
        """Point at a new line, and take its metadata attachments off."""
        trailing = _TRAILING_ATTACHMENTS.search(line) if " !" in line else None
        self.text, self.at = line[: trailing.start()] if trailing else line, 0
        return dict(_ATTACHMENTS.findall(trailing[0])) if trailing else {}

    def header(self, line: str) -> Function:
        """A function without its body."""
        metadata = self._start_line(line.removesuffix(" {"))
        self.at = self.text.index(" ")
        while attachment := _ATTACHMENTS.match(self.text, self.at):
            metadata[attachment[1]], self.at = attachment[2], attachment.end()
        prefix, result = self.words(), self.type()
        self.function = function = Function(self.match(_NAMED_VALUE)[2].strip('"'), result, [], prefix)
        self.locals, self.labels = {}, {}
        self.accept("(")
        self.listed(self._parameter, ")")
        function.suffix, function.metadata = self.text[self.at :].strip(), metadata
        return function

    def _parameter(self) -> None:
        if self.accept("..."):
            self.function.variadic = True
            return
        parameter = Parameter(self.type(), "", self.words())
        if named := _NAMED_VALUE.match(self.text, self.at):
            self.at, parameter.name = named.end(), named[2].strip('"')
            self.locals[parameter.name] = parameter
        self.function.parameters.append(parameter)

    def definition(self, text: str) -> Function:
        first, *lines = _CONTINUATION.sub(" ", text).split("\n")
        function = self.header(first)
        if lines and lines[0].startswith(" "):
            function.blocks.append(self._block(str(sum(p.name.isdigit() for p in function.parameters))))
        for line in lines:
            if line.startswith("    #"):
                function.blocks[-1].insert(Instruction("#record", suffix=line.strip()))
            elif line.startswith(" "):
                function.blocks[-1].insert(self._instruction(line))
            elif label := _LABEL.match(line):
                function.blocks.append(self._block(label[1]))
        return function

    def _instruction(self, line: str) -> Instruction:
        metadata = self._start_line(line)
        name, opcode = self.match(_INSTRUCTION_START).groups()
        instruction = Instruction(opcode)
        if opcode == "atomicrmw":
            instruction.flags = self.match(re.compile(r" ((?:volatile )?\w+)"))[1]
        elif opcode == "fcmp":
            instruction.flags = f"{self.words()} {self.match(re.compile('(?: (?:true|false))?'))[0]}".strip()
        elif opcode != "fence":
            instruction.flags = self.words()
        self._operands(instruction)
        instruction.suffix += self.text[self.at :]
        instruction.metadata = metadata
        if name:
            instruction.name = name.strip('"')
            if placeholder := self.locals.get(instruction.name):
                placeholder.replace_with(instruction)
            self.locals[instruction.name] = instruction
        return instruction

    def _more_operands(self) -> list[Value]:
        operands = []
        while not self.text.startswith((", align", ", addrspace"), self.at) and self.accept(","):
            operands.append(self.operand())
        return operands

    def _operands(self, into: Instruction) -> None:
        """Read what follows the opcode and flags, and work out the type of the result."""
        opcode = into.opcode
        operands: list[Value] = []
        if opcode in BINARY or opcode in ("icmp", "fcmp"):
            left = self.operand()
            self.accept(",")
            operands = [left, self.value(left.type)]
            into.type = left.type if opcode in BINARY else left.type.like(types.I1)
        elif opcode in CASTS:
            operands = [self.operand()]
            self.accept("to")
            into.type = self.type()
        elif opcode == "load":
            into.type, operands = self.type(), self._more_operands()
        elif opcode == "alloca":
            into.type, into.element, operands = types.PTR, self.type(), self._more_operands()
        elif opcode == "getelementptr":
            into.element, operands = self.type(), self._more_operands()
            shape = next((o.type for o in operands if isinstance(o.type, VectorType)), types.PTR)
            into.type = shape.like(operands[0].type.scalar)
        elif opcode in ("call", "invoke"):
            operands = self._call(into)
        elif opcode == "phi":
            into.type = self.type()
            while self.accept("["):
                operands.append(self.value(into.type))
                self.accept(",")
                into.blocks.append(self.label())
                self.accept("]")
                self.accept(",")
        elif opcode in ("br", "switch", "indirectbr"):
            while self.at < len(self.text):
                if self.text.startswith(("label", " label"), self.at):
                    into.blocks.append(self.label())
                else:
                    operands.append(self.operand())
                self.match(re.compile(r",?(?: ?\[)?(?: *\])?"))
        elif opcode in ("extractvalue", "insertvalue"):
            operands = [self.operand()]
            if opcode == "insertvalue" and self.accept(","):
                operands.append(self.operand())
            into.indices, self.at = tuple(map(int, self.text[self.at + 1 :].split(","))), len(self.text)
            whole = operands[0].type
            into.type = whole if opcode == "insertvalue" else whole.at(into.indices)[1]
        elif opcode == "landingpad":
            into.type = self.type()
        elif opcode in _RESULT_TYPES:
            if opcode != "ret" or not self.accept("void"):
                operands = [self.operand(), *self._more_operands()]
            into.type = _RESULT_TYPES[opcode]([operand.type for operand in operands])
        elif opcode not in ("unreachable", "fence"):
            raise self.unsupported(f"the `{opcode}` instruction is not supported")
        into.set_operands(operands)

    def _call(self, call: Instruction) -> list[Value]:
        call.type = self.type()
        if self.text.startswith(" (", self.at):
            call.signature = self.match(re.compile(f" ({_PARENTHESES})"))[1]
        callee, attributes = self.value(types.PTR), []

        def argument() -> Value:
            type_ = self.type()
            attributes.append("" if type_ is types.METADATA else self.words())
            return self.value(type_)

        self.accept("(")
        arguments = self.listed(argument, ")")
        call.attributes = attributes
        if call.opcode == "invoke":
            targets = self.text.rindex(" to label ")
            call.suffix, self.at = self.text[self.at : targets], targets + len(" to")
            call.blocks.append(self.label())
            self.accept("unwind")
            call.blocks.append(self.label())
        return [*arguments, callee]


_RESULT_TYPES: dict[str, Callable[[list[Type]], Type]] = {
    **dict.fromkeys(("store", "ret", "resume"), lambda _: types.VOID),
    **dict.fromkeys(("fneg", "freeze", "insertelement"), lambda operands: operands[0]),
    **dict.fromkeys(("select", "atomicrmw"), lambda operands: operands[1]),
    "extractelement": lambda operands: operands[0].scalar,
    "shufflevector": lambda operands: operands[2].like(operands[0].scalar),
    "cmpxchg": lambda operands: types.struct(operands[1], types.I1),
}


def offset_terms(gep: Instruction) -> tuple[int, list[tuple[Value, int]]]:
    """What a getelementptr adds to its base, in bytes: a constant, and (index, scale) terms."""
    constant, terms = 0, []
    outer: Type = types.array(0, gep.element)
    for index in gep.operands[1:]:
        known = integer_of(index)
        offset, outer = outer.member(1 if known is None else known)
        if known is None:
            terms.append((index, offset))
        else:
            constant += offset
    return constant, terms
