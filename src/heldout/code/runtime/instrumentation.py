"""Instruments the calls, operators, lookups and stores of a syntax tree.

`f(a)` becomes `hook.prepare_call(f, a)()`. The body of each loop, function and comprehension is
compiled twice, original and instrumented, behind a switch, so hot code costs one test per pass.
"""

import ast
import operator
import warnings
from collections.abc import Callable, Sequence
from types import CodeType
from typing import Any, Protocol

from heldout.code.catalogue.operations import MODELLING_NAMES
from heldout.code.graph.inventory import list_model_calls
from heldout.code.graph.sites import Site
from heldout.code.runtime.ast_helpers import (
    JIT_COMPILERS,
    DeclarationHoister,
    Node,
    is_chained_inplace_call,
    is_jit_call,
    locate_at,
    replace_fields,
)
from heldout.code.runtime.hooks import BlockSwitch, Hook, OperationHook
from heldout.code.runtime.loop_syntax import LoopSyntax, parse_loop
from heldout.code.runtime.sampling import LoopSampler
from heldout.code.runtime.syntax_index import SyntaxIndex, get_node_name


class Locator(Protocol):
    """Maps nodes to sites. `lines` are the source lines of the tree."""

    @property
    def lines(self) -> Sequence[str]: ...
    def __call__(self, node: ast.expr | ast.stmt) -> Site: ...


_OPERATORS = {
    ast.Add: "add", ast.Sub: "sub", ast.Mult: "mul", ast.Div: "truediv", ast.Mod: "mod",
    ast.FloorDiv: "floordiv", ast.Pow: "pow", ast.MatMult: "matmul", ast.BitAnd: "and",
    ast.BitOr: "or", ast.BitXor: "xor", ast.LShift: "lshift", ast.RShift: "rshift",
    ast.Eq: "eq", ast.NotEq: "ne", ast.Lt: "lt", ast.LtE: "le", ast.Gt: "gt", ast.GtE: "ge",
    ast.USub: "neg", ast.UAdd: "pos", ast.Invert: "invert",
}  # fmt: skip
_SUSPENDING_NODES = (ast.Yield, ast.YieldFrom, ast.Await, ast.AsyncFor, ast.AsyncWith)
_UNINSTRUMENTED_FIELDS = {"annotation", "returns", "pattern", "decorator_list", "type_params"}


def compile_instrumented(
    tree: ast.AST, locate: Locator, compile_tree: Callable[[Any], CodeType]
) -> CodeType:
    original = compile_tree(tree)  # Errors and warnings refer to the original code.
    try:
        instrumenter = _Instrumenter(tree, locate)
        with warnings.catch_warnings(action="ignore"):
            return instrumenter.bind_hooks(compile_tree(instrumenter.visit(tree)))
    except Exception as error:
        if Hook.observer:
            Hook.observer.record_failure(locate(ast.Pass(lineno=1, col_offset=0)), error)
        return original


class _Instrumenter:
    """Builds a new tree, which shares its unchanged nodes with the original."""

    def __init__(self, tree: ast.AST, locate: Locator) -> None:
        self.locate, self.syntax_index = locate, SyntaxIndex(tree)
        self.iterable_hooks: dict[Any, tuple[OperationHook, int]] = {}
        self.hooks: dict[str, Hook] = {}
        statements: list[Any] = list(ast.iter_child_nodes(tree))
        model_calls = list_model_calls(statements, locate.lines)
        self.evaluation_nodes = {
            call.node
            for call in model_calls
            if call.kind == "evaluation" and not call.is_in_callback
        }
        self.jit_function_names = {
            get_node_name(argument)
            for node in ast.walk(tree)
            if isinstance(node, ast.Call) and is_jit_call(node)
            for argument in node.args
        }

    def bind_hooks(self, code: CodeType) -> CodeType:
        """Replace each placeholder string among the constants of `code` by its hook."""

        def bind_constant(constant: Any) -> Any:
            if isinstance(constant, CodeType):
                return self.bind_hooks(constant)
            return self.hooks.get(constant, constant) if isinstance(constant, str) else constant

        return code.replace(co_consts=tuple(map(bind_constant, code.co_consts)))

    def visit(self, node: Any) -> Any:
        if isinstance(node, list):
            visited = map(self.visit, node)
            return [new for item in visited for new in (item if type(item) is list else [item])]
        if not isinstance(node, ast.AST):
            return node
        instrumented: Any = getattr(self, f"_{type(node).__name__}", self._visit_children)(node)
        if node not in self.iterable_hooks:
            return instrumented
        hook, index = self.iterable_hooks[node]
        return self._call_hook(hook, "record_iterable", node, ast.Constant(index), instrumented)

    def _visit_children(self, node: Node, *skipped_fields: str) -> Node:
        skipped = {*skipped_fields, *_UNINSTRUMENTED_FIELDS}
        fields = (field for field in ast.iter_fields(node) if field[0] not in skipped)
        return replace_fields(node, **{name: self.visit(value) for name, value in fields})

    def _make_hook(self, origin: ast.expr | ast.stmt, detail: Any = None) -> OperationHook:
        return OperationHook(self.locate(origin), self.syntax_index, detail)

    def _make_attribute(self, hook: Hook, name: str) -> ast.expr:
        placeholder = f"\0heldout {id(hook)}"
        self.hooks[placeholder] = hook
        return ast.Attribute(ast.Constant(placeholder), name, ast.Load())

    def _call_hook(self, hook: Hook, method: str, origin: ast.AST, *args: ast.expr) -> ast.Call:
        return locate_at(origin, ast.Call(self._make_attribute(hook, method), list(args), []))

    def _notify_hook(self, hook: Hook, method: str, origin: ast.AST, *args: ast.expr) -> ast.stmt:
        return locate_at(origin, ast.Expr(self._call_hook(hook, method, origin, *args)))

    def _wrap_function(self, function: Any, node: ast.expr | ast.stmt, *args: ast.expr) -> ast.expr:
        hook = self._make_hook(node, function)
        prepared = self._call_hook(hook, "prepare_operator", node, *self.visit(list(args)))
        return locate_at(node, ast.Call(prepared, [], []))

    def _wrap_operator(self, node: ast.expr, op: ast.AST, *operands: ast.expr) -> ast.expr:
        name = _OPERATORS.get(type(op))
        if name is None or all(isinstance(operand, ast.Constant) for operand in operands):
            return self._visit_children(node)
        return self._wrap_function(getattr(operator, f"__{name}__"), node, *operands)

    def _BinOp(self, node: ast.BinOp) -> ast.expr:
        return self._wrap_operator(node, node.op, node.left, node.right)

    def _UnaryOp(self, node: ast.UnaryOp) -> ast.expr:
        return self._wrap_operator(node, node.op, node.operand)

    def _Compare(self, node: ast.Compare) -> ast.expr:
        if len(node.ops) > 1:
            return self._visit_children(node)
        return self._wrap_operator(node, node.ops[0], node.left, node.comparators[0])

    def _Subscript(self, node: ast.Subscript) -> ast.expr:
        if not isinstance(node.ctx, ast.Load):
            return self._visit_children(node)
        return self._wrap_function(operator.getitem, node, node.value, node.slice)

    def _Attribute(self, node: ast.Attribute) -> ast.expr:
        if not isinstance(node.ctx, ast.Load) or node.attr.startswith("__"):
            return self._visit_children(node)
        return self._wrap_function(getattr, node, node.value, ast.Constant(node.attr))

    def _Call(self, node: ast.Call) -> ast.expr:
        if is_jit_call(node):
            return node
        instrumented, hook = self._visit_children(node, "func"), self._make_hook(node)
        hook.is_listed_evaluation = node in self.evaluation_nodes
        if not isinstance(method := node.func, ast.Attribute):
            function = self.visit(node.func)
        elif method.attr == "resize":  # NumPy refuses to resize a weakly referenced array.
            owner = self._call_hook(hook, "release_value", method, self.visit(method.value))
            if not isinstance(method.value, ast.Name):
                return replace_fields(instrumented, func=replace_fields(method, value=owner))
            # NumPy also checks the reference count, which Python 3.14 does not increment to load a
            # local variable. So `x` must not come from a call: `hook(x) is x and x.resize(n)`.
            operands: list[ast.expr] = [ast.Compare(owner, [ast.Is()], [method.value])]
            operands.append(replace_fields(instrumented, func=method))
            return locate_at(node, ast.BoolOp(ast.And(), operands))
        else:
            function = self._visit_children(method)
        prepared = self._call_hook(hook, "prepare_call", node, function, *instrumented.args)
        prepared.keywords = instrumented.keywords
        call = locate_at(node, ast.Call(prepared, [], []))
        if isinstance(method, ast.Attribute) and method.end_lineno != method.lineno:
            # Python places a method call in a chain on the line of the method's name.
            call.lineno = method.end_lineno or method.lineno
            call.col_offset = max((method.end_col_offset or 0) - len(method.attr), 0)
        return call

    def _wrap_operand(self, hook: OperationHook, part: str, value: ast.expr) -> ast.expr:
        return self._call_hook(hook, "record_operand", value, ast.Constant(part), self.visit(value))

    def _wrap_target(self, hook: OperationHook, target: Any) -> Any:
        target = replace_fields(target, value=self._wrap_operand(hook, "target", target.value))
        if isinstance(target, ast.Subscript):
            target.slice = self._wrap_operand(hook, "key", target.slice)
        return target

    def _Expr(self, node: ast.Expr) -> Any:
        call: Any = node.value
        if not (isinstance(call, ast.Call) and is_chained_inplace_call(call)):
            return self._visit_children(node)
        hook = self._make_hook(node, (None, True))
        call = replace_fields(call, func=self._wrap_target(hook, call.func), args=call.args[:])
        if call.args and not isinstance(call.args[0], ast.Starred):
            call.args[0] = self._wrap_operand(hook, "value", call.args[0])
        return [replace_fields(node, value=call), self._notify_hook(hook, "record_store", node)]

    def _wrap_store(self, node: Any, target: ast.expr) -> Any:
        if not isinstance(target, ast.Subscript | ast.Attribute) or node.value is None:
            return self._visit_children(node)
        name = target.attr if isinstance(target, ast.Attribute) else None
        hook = self._make_hook(node, (name, isinstance(node, ast.AugAssign)))
        target = self._wrap_target(hook, target)
        fields = {"targets": [target]} if isinstance(node, ast.Assign) else {"target": target}
        store = replace_fields(node, value=self._wrap_operand(hook, "value", node.value), **fields)
        return [store, self._notify_hook(hook, "record_store", node)]

    def _Assign(self, node: ast.Assign) -> Any:
        if node.targets[1:]:
            return self._visit_children(node)
        if isinstance(node.targets[0], ast.Tuple):
            return self._wrap_unpacking(node, node.targets[0])
        return self._wrap_store(node, node.targets[0])

    def _wrap_unpacking(self, node: ast.Assign, targets: ast.Tuple) -> Any:
        """Instrument `df["a"], df["b"] = first, second` as one store per target."""
        value, parts, notifications = self.visit(node.value), [], []
        if not any(isinstance(target, ast.Subscript) for target in targets.elts):
            value = self._call_hook(self._make_hook(node), "wrap_unpacking", node.value, value)
        for index, target in enumerate(targets.elts):
            if isinstance(target, ast.Subscript):
                hook, position = self._make_hook(node, (None, False)), ast.Constant(index)
                value = self._call_hook(hook, "record_unpacked_operand", node, position, value)
                target = self._wrap_target(hook, target)
                notifications.append(self._notify_hook(hook, "record_store", node))
            parts.append(target)
        targets = replace_fields(targets, elts=parts)
        return [replace_fields(node, targets=[targets], value=value), *notifications]

    def _AnnAssign(self, node: ast.AnnAssign) -> Any:
        return self._wrap_store(node, node.target)

    def _AugAssign(self, node: ast.AugAssign) -> Any:
        if not isinstance(node.target, ast.Name):
            return self._wrap_store(node, node.target)
        function = getattr(operator, f"i{_OPERATORS[type(node.op)]}")
        operand = replace_fields(node.target, ctx=ast.Load())
        value = self._wrap_function(function, node, operand, node.value)
        return locate_at(node, ast.Assign([node.target], value))

    def _make_switch(self, origin: Any) -> BlockSwitch:
        called = {get_node_name(node) for node in ast.walk(origin) if isinstance(node, ast.Call)}
        return BlockSwitch(self.locate(origin), not MODELLING_NAMES.isdisjoint(called))

    def _switch_block(
        self, origin: ast.stmt, body: list[ast.stmt], switch: BlockSwitch
    ) -> list[ast.stmt]:
        hoister = DeclarationHoister()
        body = [hoister.visit(statement) for statement in body]
        instrumented = [self._notify_hook(switch, "enter", origin), *self.visit(body)]
        branch = ast.If(self._make_attribute(switch, "strip"), body, instrumented)
        return [*hoister.declarations, locate_at(origin, branch)]

    def _switch_expression(self, value: ast.expr, switch: BlockSwitch | None = None) -> ast.expr:
        if isinstance(value, ast.Name | ast.Constant):
            return value
        switch = self._make_switch(value) if switch is None else switch
        operands = [self._call_hook(switch, "enter", value), self.visit(value)]
        condition = self._make_attribute(switch, "strip")
        return locate_at(value, ast.IfExp(condition, value, ast.BoolOp(ast.Or(), operands)))

    def _wrap_iterable(self, hook: OperationHook, loop: LoopSyntax, iterable: ast.expr) -> ast.expr:
        for index, syntax in enumerate(loop.iterables):
            self.iterable_hooks[syntax.node] = hook, index
        return self._call_hook(hook, "wrap_iterable", iterable, self.visit(iterable))

    def _While(self, node: ast.While | ast.AsyncFor) -> ast.stmt:
        body = self._switch_block(node, node.body, switch := self._make_switch(node))
        loop = replace_fields(node, body=body, orelse=self.visit(node.orelse))
        return self._add_sampler(node, loop, switch)

    def _add_sampler(self, node: ast.stmt, loop: ast.stmt, switch: BlockSwitch) -> ast.stmt:
        """Report the start and end of `loop`, unless it can suspend its frame."""
        if any(isinstance(part, _SUSPENDING_NODES) for part in ast.walk(node)):
            return loop
        switch.sampler = LoopSampler()
        start, stop = (
            self._notify_hook(switch, name, node) for name in ("start_loop", "stop_loop")
        )
        return locate_at(node, ast.Try([start, loop], [], [], [stop]))

    def _For(self, node: ast.For) -> list[ast.stmt]:
        loop, switch = parse_loop(node, *node.body), self._make_switch(node)
        sites = [self.locate(accumulator.statement) for accumulator in loop.accumulators]
        hook = self._make_hook(node.iter, (loop, switch, sites))
        iterable = self._wrap_iterable(hook, loop, node.iter)
        body, orelse = self._switch_block(node, node.body, switch), self.visit(node.orelse)
        instrumented = replace_fields(node, iter=iterable, body=body, orelse=orelse)
        statements = [self._add_sampler(node, instrumented, switch)]
        for index, accumulator in enumerate(loop.accumulators):
            names = accumulator.variable, *accumulator.indexed
            values = (replace_fields(name, ctx=ast.Load()) for name in names)
            call = self._notify_hook(hook, "record_accumulator", node, ast.Constant(index), *values)
            # After an empty loop, the accumulator may be unbound.
            handler = ast.ExceptHandler(ast.Name("Exception", ast.Load()), None, [ast.Pass()])
            statements.append(locate_at(node, ast.Try([call], [handler], [], [])))
        return statements

    def _FunctionDef(self, node: ast.FunctionDef | ast.AsyncFunctionDef) -> ast.stmt:
        start = int(ast.get_docstring(node, clean=False) is not None)
        decorators = map(get_node_name, node.decorator_list)
        if node.name in self.jit_function_names or JIT_COMPILERS.intersection(decorators):
            return node
        body = self._switch_block(node, node.body[start:] or node.body, self._make_switch(node))
        return replace_fields(node, body=node.body[:start] + body)

    def _Lambda(self, node: ast.Lambda) -> ast.expr:
        return replace_fields(node, body=self._switch_expression(node.body))

    def _ListComp(self, node: Any) -> ast.expr:
        element = "value" if isinstance(node, ast.DictComp) else "elt"
        loop = parse_loop(node.generators[0], getattr(node, element))
        switch = self._make_switch(getattr(node, element))
        hook = self._make_hook(node, (loop, switch, []))
        first, *others = (
            replace_fields(clause, ifs=list(map(self._switch_expression, clause.ifs)))
            for clause in node.generators
        )
        if not first.is_async:
            first.iter = self._wrap_iterable(hook, loop, first.iter)
        instrumented = {element: self._switch_expression(getattr(node, element), switch)}
        comprehension = replace_fields(node, generators=[first, *others], **instrumented)
        if isinstance(node, ast.SetComp):
            return comprehension
        return self._call_hook(hook, "record_comprehension", node, comprehension)

    def _TypeAlias(self, node: ast.stmt) -> ast.stmt:
        return node

    _AsyncFor = _While
    _AsyncFunctionDef = _FunctionDef
    _SetComp = _DictComp = _GeneratorExp = _ListComp
