"""Types and attributes that xDSL lacks or misreads, and attributes as plain Python values."""

import re
from typing import Any, cast

from xdsl.dialect_interfaces.op_asm import OpAsmDialectInterface
from xdsl.dialects import builtin
from xdsl.ir import Attribute, Data, TypeAttribute
from xdsl.ir.affine import AffineBinaryOpExpr, AffineBinaryOpKind, AffineExpr, AffineMap, AffineSet
from xdsl.irdl import irdl_attr_definition
from xdsl.parser import AffineParser, AttrParser, Parser
from xdsl.printer import Printer
from xdsl.utils.mlir_lexer import MLIRToken, MLIRTokenKind

from enzympy.diagnostics import EnzympyError
from enzympy.ir import types
from enzympy.ir.types import PTR, VOID, Type

FLOATS = {"bf16": types.BFLOAT, "f16": types.HALF, "f32": types.FLOAT, "f64": types.DOUBLE}

RESOURCES = builtin.Builtin.get_interface(OpAsmDialectInterface) or OpAsmDialectInterface()
"""The data of `dense_resource` attributes, which stands at the end of a file."""

_BLOB = re.compile(r'<"0x(\w*)">')
_SPLAT = re.compile(r'<\s*[^\s\[">]')
_OPERATORS = {kind.get_token(): kind for kind in AffineBinaryOpKind}


@irdl_attr_definition
class LLVMType(Data[Type], TypeAttribute):
    """A type of the `llvm` dialect, as the type of our IR that it stands for."""

    name = "llvm.type"

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> Type:
        parser.raise_error("unknown type")

    def print_parameter(self, printer: Printer) -> None:
        printer.print_string(f"<{self.data}>")


@irdl_attr_definition
class LLVMFunctionType(Data[tuple[builtin.FunctionType, bool]], TypeAttribute):
    """A signature, and whether it is variadic."""

    name = "llvm.func"

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> tuple[builtin.FunctionType, bool]:
        assert isinstance(parser, AttributeParser)
        with parser.in_angle_brackets():
            result = parser.llvm_member()
            listed = parser.parse_comma_separated_list(
                parser.Delimiter.PAREN, lambda: None if parser.accept("...") else parser.llvm_member()
            )
        outputs = [] if result == LLVMType(VOID) else [result]
        inputs = [each for each in listed if each is not None]
        return builtin.FunctionType.from_lists(inputs, outputs), len(inputs) < len(listed)

    def print_parameter(self, printer: Printer) -> None:
        printer.print_string(f"<{self.data[0]}>")


@irdl_attr_definition
class Splat(Data[tuple[Any, Any]]):
    """A dense attribute whose elements are all the same: one of them, and the type."""

    name = "builtin.splat"

    @property
    def type(self) -> Any:
        return self.data[1]

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> tuple[Any, Any]:
        parser.raise_error("unknown attribute")

    def print_parameter(self, printer: Printer) -> None:
        printer.print_string(f"<{self.data[0]}>")


class Affine(AffineParser):
    """xDSL simplifies as it reads, and so rejects a product or a quotient with a symbol."""

    def _create_binop_expr(self, lhs: AffineExpr, rhs: AffineExpr, binop: MLIRToken) -> AffineExpr:
        if binop.text == "-":
            return AffineBinaryOpExpr(AffineBinaryOpKind.Add, lhs, -rhs)
        return AffineBinaryOpExpr(_OPERATORS[binop.text], lhs, rhs)


class AttributeParser(Parser):
    class _TensorLiteralElement(AttrParser._TensorLiteralElement):
        def to_type(self, parser: AttrParser, type: Any) -> Any:
            """A hexadecimal number gives the bits of a float."""
            is_complex = isinstance(type, builtin.ComplexType)
            real = type.element_type if is_complex else type
            if is_complex != isinstance(self.value, tuple):
                parser.raise_error(f"expected a number of type {type}", self.span)
            if str(real) not in FLOATS or "0x" not in self.span.text:
                return super().to_type(parser, type)  # type: ignore[no-untyped-call,unused-ignore]
            parts = [
                real.unpack(int(text, 16).to_bytes(real.compile_time_size, "little"), 1)[0]
                for text in self.span.text.strip("()").split(",")
            ]
            return tuple(parts) if is_complex else parts[0]

    @property
    def upcoming(self) -> str:
        return self._current_token.text

    def accept(self, text: str) -> bool:
        return self.parse_optional_characters(text) is not None

    def skip_parentheses(self) -> None:
        self.parse_characters("(")
        depth = 1
        while depth and self._current_token.kind is not MLIRTokenKind.EOF:
            depth += {"(": 1, ")": -1}.get(self._consume_token().text, 0)

    def angled_text(self) -> str:
        if self.upcoming != "<":
            self.raise_error("expected '<'")
        return self._parse_dialect_symbol_body()

    def parse_dense_int_or_fp_elements_attr(self, type: Any) -> Any:
        """xDSL would spell out each element of a splat, and does not know that MLIR packs bits."""
        if blob := _BLOB.match(self.lexer.input.content, start := self.pos):
            self._resume_from(blob.end())
            whole: Any = type or self._parse_attribute_type()
            if str(whole).endswith("xi1>") and len(blob[1]) == 2 * -(-whole.element_count() // 8):
                packed = bytes.fromhex(blob[1])
                bits = [packed[n // 8] >> n % 8 & 1 for n in range(whole.element_count())]
                return builtin.DenseIntOrFPElementsAttr.from_list(whole, bits)
            self._resume_from(start)
        if not _SPLAT.match(self.lexer.input.content, start):
            return super().parse_dense_int_or_fp_elements_attr(type)
        with self.in_angle_brackets():
            literal = self._parse_tensor_literal_element()
        if type is None:
            self.parse_characters(":")
            type = self._parse_dense_literal_type()
        element = type.element_type
        rounded = element.unpack(element.pack([literal.to_type(self, element)]), 1)[0]
        return Splat((rounded, type))

    def resource(self, type_: builtin.ShapedType) -> builtin.DenseResourceAttr:
        """The rest of a `dense_resource<name>` whose type is known."""
        with self.in_angle_brackets():
            return builtin.DenseResourceAttr.from_params(
                self._parse_dialect_resource_handle("builtin", RESOURCES), type_
            )

    def parse_optional_location(self) -> builtin.LocationAttr | None:
        """Errors point into this file, so locations are skipped. Their aliases may be defined later."""
        if not self.accept("loc"):
            return None
        self.skip_parentheses()
        return builtin.UnknownLoc()

    def parse_optional_attribute(self) -> Attribute | None:
        if not self.accept("#complex.number"):
            return super().parse_optional_attribute()
        with self.in_angle_brackets():
            self.parse_characters(":")
            real = self.parse_type()
            parts = self.parse_comma_separated_list(self.Delimiter.NONE, self.parse_number)
        self._parse_attribute_type()
        if not isinstance(real, builtin.AnyFloat):
            self.raise_error("expected a complex number of floats")
        return builtin.ArrayAttr(builtin.FloatAttr(float(part), real) for part in parts)

    def parse_affine_map(self) -> AffineMap:
        return Affine(self._parser_state).parse_affine_map()

    def parse_affine_set(self) -> AffineSet:
        return Affine(self._parser_state).parse_affine_set()

    def parse_optional_type(self) -> TypeAttribute | None:
        if self.upcoming.startswith("!llvm."):
            return self._llvm_type(self.upcoming.removeprefix("!llvm."))
        return super().parse_optional_type()

    def llvm_member(self) -> TypeAttribute:
        """Inside a type of the `llvm` dialect, others need no prefix."""
        is_bare = self.upcoming in ("ptr", "void", "array", "struct", "func")
        return self._llvm_type(self.upcoming) if is_bare else self.parse_type()

    def _llvm_type(self, name: str) -> TypeAttribute:
        if name not in ("ptr", "void", "array", "struct", "func"):
            self.raise_error(f"the type `{self.upcoming}` is not supported")
        start = self._consume_token().span
        if name == "func":
            return LLVMFunctionType(LLVMFunctionType.parse_parameter(self))
        if name in ("ptr", "void"):
            if self.upcoming == "<" and self.angled_text().strip().isdigit():
                self.raise_error("pointers into other address spaces are not supported", start)
            return LLVMType(PTR if name == "ptr" else VOID)
        with self.in_angle_brackets():
            if name == "array":
                count = self.parse_shape_dimension(allow_dynamic=False)
                self.parse_shape_delimiter()
                return LLVMType(types.array(count, self._field()))
            if self.parse_optional_str_literal() is not None:
                self.parse_characters(",")
            packed = self.accept("packed")
            fields = self.parse_comma_separated_list(self.Delimiter.PAREN, self._field)
            return LLVMType(types.struct(*fields, packed=packed))

    def _field(self) -> Type:
        start, member = self.pos, self.llvm_member()
        if isinstance(member, LLVMType):
            return member.data
        if isinstance(member, builtin.IntegerType):
            return types.integer(member.bitwidth)
        return FLOATS.get(str(member)) or self.raise_error(f"the type `{member}` is not supported", start)


def plain(attribute: Attribute) -> Any:
    """A number, text, list, dictionary or affine map. Other attributes stay as they are."""
    match attribute:
        case builtin.IntegerAttr() | builtin.FloatAttr():
            return attribute.value.data
        case builtin.StringAttr() | builtin.BytesAttr() | builtin.AffineMapAttr() | builtin.AffineSetAttr():
            return attribute.data
        case builtin.SymbolRefAttr():
            return [attribute.root_reference, *attribute.nested_references][-1].data
        case builtin.ArrayAttr():
            return [plain(each) for each in attribute]
        case builtin.DenseArrayBase():
            return list(attribute.get_values())
        case builtin.DictionaryAttr():
            return {name: plain(each) for name, each in attribute.data.items()}
        case builtin.UnitAttr():
            return True
        case builtin.UnregisteredAttr():
            return attribute.value.data.strip()
    return attribute


def elements(attribute: object) -> list[Any]:
    """The numbers of a dense attribute or a list, row by row. A complex number is a pair."""
    if isinstance(attribute, Splat):
        return [attribute.data[0]] * int(attribute.type.element_count())
    if isinstance(attribute, builtin.DenseResourceAttr):
        if not (blob := RESOURCES.lookup(attribute.resource_handle.data)):
            raise EnzympyError("the file lacks the data of this resource", hint="print it without eliding")
        data = bytes.fromhex(blob.removeprefix("0x"))[4:]  # It starts with its alignment.
        attribute = builtin.DenseIntOrFPElementsAttr(cast(Any, attribute.type), builtin.BytesAttr(data))
    if isinstance(attribute, builtin.DenseIntOrFPElementsAttr):
        return list(attribute.get_values())
    if not isinstance(attribute, list):
        raise EnzympyError("expected a dense attribute")
    return attribute
