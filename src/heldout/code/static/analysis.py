"""Interpret one file and run the code checks on its lineage graphs."""

import ast
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial

from heldout.code.catalogue import get_user_entries
from heldout.code.checks import run_code_checks
from heldout.code.graph import LineageGraph
from heldout.code.graph.sites import Site
from heldout.code.graph.sources import ExceededLimit, SourceFile
from heldout.code.static.calls import CallContext, FitRecord
from heldout.code.static.coverage import CallOutcome, list_call_outcomes
from heldout.code.static.interpreter import MAX_CALL_DEPTH, AbstractInterpreter
from heldout.code.static.modules import ModuleResolver
from heldout.code.static.relevance import DisplayFilter, imports_model_calls
from heldout.code.static.state import AnalysisBudgetExceeded
from heldout.code.static.undecided_rules import iter_undecided_rules
from heldout.code.static.values import FunctionValue
from heldout.code.static.variants import MAX_VARIANTS, VariantSelector
from heldout.core.evidence import Location
from heldout.core.report import Finding, Unchecked

AnalysisTask = tuple[Location, Callable[[], object]]
_INDIRECT_CALL_PATTERN = re.compile(r"fit|cross_val|\.cv\(|run_cell_magic|\.train\(")
_TRAINING_CALL_PATTERN = re.compile(r"\.fit|cross_val|\.train\(|\.backward\(")


@dataclass
class FileAnalysis:
    findings: list[Finding] = field(default_factory=list)
    unchecked: list[Unchecked] = field(default_factory=list)
    graphs: list[LineageGraph] = field(default_factory=list)
    # The graphs of the top-level code and of the functions that it passes to a launcher.
    program_graphs: list[LineageGraph] = field(default_factory=list)
    outcomes: list[CallOutcome] = field(default_factory=list)
    fits_by_site: dict[Site, list[FitRecord]] = field(default_factory=dict)
    restricted_domain_calls: list[CallContext] = field(default_factory=list)

    @property
    def has_evaluations(self) -> bool:
        return any(graph.evaluations for graph in self.graphs)


def analyze_source(source: SourceFile, resolver: ModuleResolver) -> FileAnalysis:
    if not any(cell.model_calls for cell in source.cells) and not _may_use_model(source, resolver):
        return FileAnalysis(unchecked=list(source.unchecked))
    variants = VariantSelector()
    analysis = _analyze_variant(source, resolver, variants)
    for index in range(min(variants.variant_count, MAX_VARIANTS) * analysis.has_evaluations):
        variant = _analyze_variant(source, resolver, replace(variants, index=index))
        # A variant may combine branches that exclude each other, so only overlaps are certain.
        analysis.findings += (item for item in variant.findings if item.severity != "note")
        analysis.unchecked += (item for item in variant.unchecked if item.rule != "code")
    if variants.variant_count > MAX_VARIANTS and analysis.has_evaluations:
        reason = f"Only {MAX_VARIANTS} of the alternative data sets were analyzed."
        analysis.unchecked.append(Unchecked("code", reason, Location(str(source.path))))
    return analysis


def _may_use_model(source: SourceFile, resolver: ModuleResolver) -> bool:
    """Return whether `source`, which has no listed model call, may still train a model."""
    is_named = any(_INDIRECT_CALL_PATTERN.search(cell.text) for cell in source.cells)
    return bool(is_named or get_user_entries()) or imports_model_calls(source, resolver)


def _analyze_variant(
    source: SourceFile, resolver: ModuleResolver, variants: VariantSelector
) -> FileAnalysis:
    analysis = FileAnalysis(unchecked=list(source.unchecked))
    if not source.cells:
        return analysis
    interpreter = AbstractInterpreter(source.cells[0], resolver, variants)
    interpreter.display_filter = DisplayFilter(source, resolver)
    analysis.fits_by_site = interpreter.fits_by_site
    analysis.restricted_domain_calls = interpreter.restricted_domain_calls
    analysis.unchecked += _run_tasks(_iter_tasks(source, interpreter, analysis))
    for path in interpreter.modules:
        analysis.unchecked += resolver.get_source(path).unchecked
    if interpreter.exceeded_call_depth:
        reason = f"Calls nested more than {MAX_CALL_DEPTH} levels deep were not analyzed."
        analysis.unchecked.append(ExceededLimit("code", reason, Location(str(source.path))))
    for graph in analysis.graphs:
        interpreter.ledger.resolve_roles(graph)
    analysis.outcomes = list_call_outcomes(
        source, interpreter.ledger, analysis.graphs, analysis.program_graphs
    )
    for graph in analysis.graphs:
        _run_checks(analysis, graph)
    analysis.unchecked += iter_undecided_rules(analysis.graphs, analysis.findings)
    return analysis


def _run_tasks(tasks: Iterator[AnalysisTask]) -> Iterator[Unchecked]:
    for location, task in tasks:
        try:
            task()
        except RecursionError:
            yield ExceededLimit("code", "The statement is nested too deeply to analyze.", location)
        except AnalysisBudgetExceeded:
            yield ExceededLimit("code", "The remaining code takes too many steps.", location)
            return
        except Exception as error:  # An internal error skips only this statement.
            reason = f"An internal error in heldout skipped this statement ({error!r})."
            yield Unchecked("code", reason, location)


def _iter_tasks(
    source: SourceFile, interpreter: AbstractInterpreter, analysis: FileAnalysis
) -> Iterator[AnalysisTask]:
    """Yield a task for each top-level statement, then for each uncalled function."""
    analysis.graphs.append(interpreter.graph)
    analysis.program_graphs.append(interpreter.graph)
    interpreter.ledger.add_cells(source.cells)
    _hoist_imports(source, interpreter)
    for cell in source.cells:
        interpreter.cell = cell
        for statement in cell.statements:
            interpreter.reset_depths()
            location = Location(cell.path, statement.lineno, cell.number)
            yield location, partial(interpreter.execute_block, [statement])
    local_functions = [f for f in interpreter.defined_functions if f.cell in source.cells]
    for function in reversed(local_functions):  # Callers are usually defined after their callees.
        node, cell = function.node, function.cell
        body = "\n".join(cell.lines[node.lineno - 1 : node.end_lineno])
        may_train = function.owner is None or _TRAINING_CALL_PATTERN.search(body)
        if may_train and node not in interpreter.called_functions:
            interpreter.graph = LineageGraph()
            analysis.graphs.append(interpreter.graph)
            if _is_entry_point(function, source):
                analysis.program_graphs.append(interpreter.graph)
            location = Location(cell.path, node.lineno, cell.number)
            yield location, partial(_call_with_unknown_arguments, interpreter, function)


def _hoist_imports(source: SourceFile, interpreter: AbstractInterpreter) -> None:
    """Bind all top-level imports first, because notebook cells may run in any order."""
    for statement in reversed([node for cell in source.cells for node in cell.statements]):
        if isinstance(statement, ast.Import | ast.ImportFrom) and statement.names[0].name != "*":
            interpreter.import_names(statement)


def _call_with_unknown_arguments(interpreter: AbstractInterpreter, function: FunctionValue) -> None:
    node = ast.copy_location(ast.Constant(None), function.node)
    call = CallContext(interpreter, node, getattr(function.node, "name", ""), [], {})
    interpreter.cell = function.cell
    if function.owner is None:
        interpreter.invoke(function, call)
    else:
        interpreter.invoke_method(interpreter.instantiate_class(function.owner, call), call)


def _is_entry_point(function: FunctionValue, source: SourceFile) -> bool:
    """Return whether the script's last statement passes `function` to a launcher."""
    statements = source.cells[-1].statements[-1:]
    calls = (node for item in statements for node in ast.walk(item) if isinstance(node, ast.Call))
    name = getattr(function.node, "name", "")
    return any(getattr(argument, "id", None) == name for call in calls for argument in call.args)


def _run_checks(analysis: FileAnalysis, graph: LineageGraph) -> None:
    is_program = any(graph is other for other in analysis.program_graphs)
    for finding in run_code_checks(graph):
        if is_program or finding.severity == "leak":
            analysis.findings.append(finding)
        else:  # An uncalled function is a partial program, and its caller may evaluate the model.
            reason = "This function is never called here, so the result depends on its caller."
            analysis.unchecked.append(Unchecked(finding.rule, reason, finding.location))
