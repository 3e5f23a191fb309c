"""Removing from a module's syntax tree what cannot change its results: docstrings, typing and messages."""

import ast

# The place of the message among a call's arguments, by the name of what is called.
MESSAGE_PLACES = {
    **{"progress": 1, "fan_out": 2, "run_jobs": 3, "run_folds": 1, "case_scores": 1, "paper_scores": 1},
    **{"Fault": 2, "add_faults": 1, "warn": 0, "Entry": 0},
}
# Variables, keywords and functions of these names hold or give a message.
MESSAGE_NAMES = {
    *("message", "cause", "remedy", "hint", "description"),
    *("suggest", "listed", "complaint", "warnings", "window_overrun"),
    *("obstacle", "search_obstacle", "search_measure", "TURNED_OFF"),
}
# Pydantic, dataclasses and named tuples act on the annotations in a class. These bases do not.
PLAIN_BASES = {"Protocol", "ABC", "Generic", "Module", "Exception"}


class WithoutDocsAndTyping(ast.NodeTransformer):
    def __init__(self) -> None:
        # The classes and functions around the node that is being visited.
        self._scopes: list[ast.ClassDef | ast.FunctionDef] = []

    def visit_Expr(self, node: ast.Expr) -> ast.AST | None:
        return None if isinstance(node.value, ast.Constant) else node

    def visit_Pass(self, node: ast.Pass) -> None:
        """A body of only `pass` does what one of only a docstring does."""

    def visit_If(self, node: ast.If) -> ast.AST | list[ast.stmt]:
        self.generic_visit(node)
        return node.orelse if _name(node.test) == "TYPE_CHECKING" else node

    def visit_ImportFrom(self, node: ast.ImportFrom) -> ast.AST | None:
        return None if node.module == "__future__" else node

    def visit_arg(self, node: ast.arg) -> ast.AST:
        return ast.arg(node.arg)

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        node.returns = None
        return self.visit_ClassDef(node)

    def visit_ClassDef(self, node: ast.ClassDef | ast.FunctionDef) -> ast.AST:
        self._scopes.append(node)
        self.generic_visit(node)
        return self._scopes.pop()

    def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.AST | None:
        owner = self._scopes[-1] if self._scopes else None
        if isinstance(owner, ast.ClassDef) and (owner.decorator_list or set(map(_name, owner.bases)) - PLAIN_BASES):
            return node
        return ast.copy_location(ast.Assign([node.target], node.value), node) if node.value else None


class WithoutMessages(ast.NodeTransformer):
    """Empties the texts of raised errors, log lines and progress bars. What else they are given stays."""

    def visit_Raise(self, node: ast.Raise) -> ast.AST:
        if isinstance(node.exc, ast.Call):
            node.exc.args[:1] = map(_emptied, node.exc.args[:1])
        return self.generic_visit(node)

    def visit_Call(self, node: ast.Call) -> ast.AST:
        logs = isinstance(node.func, ast.Attribute) and _name(node.func.value) == "logger"
        if (place := 0 if logs else MESSAGE_PLACES.get(_name(node.func))) is not None:
            node.args[place : place + 1] = map(_emptied, node.args[place : place + 1])
        return self.generic_visit(node)

    def visit_keyword(self, node: ast.keyword) -> ast.AST:
        node.value = _emptied_if_message(node.arg, node.value)
        return self.generic_visit(node)

    def visit_Assign(self, node: ast.Assign) -> ast.AST:
        match node.targets[0], node.value:
            case ast.Tuple(targets), ast.Tuple(values) if len(targets) == len(values):
                values[:] = map(_emptied_if_message, map(_name, targets), values)
            case target, value:
                node.value = _emptied_if_message(_name(target), value)
        return self.generic_visit(node)

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        if node.name in MESSAGE_NAMES:
            for formatted in [each for each in ast.walk(node) if isinstance(each, ast.JoinedStr)]:
                formatted.values = []
            for returned in [each for each in ast.walk(node) if isinstance(each, ast.Return)]:
                returned.value = returned.value and _emptied(returned.value)
        return self.generic_visit(node)


class WithoutImports(ast.NodeTransformer):
    def __init__(self, names: set[str]) -> None:
        self._names = names

    def visit_Import(self, node: ast.Import | ast.ImportFrom) -> ast.AST | None:
        node.names = [alias for alias in node.names if (alias.asname or alias.name) not in self._names]
        return node if node.names else None

    visit_ImportFrom = visit_Import

    def visit(self, node: ast.AST) -> ast.AST:
        # No expression holds an import, and most of a tree is expressions.
        return node if isinstance(node, ast.expr) else super().visit(node)


def _emptied_if_message(name: str | None, value: ast.expr) -> ast.expr:
    return _emptied(value) if name in MESSAGE_NAMES else value


def _emptied(message: ast.expr) -> ast.expr:
    match message:
        case ast.Constant(str()) | ast.JoinedStr():
            return ast.Constant("")
        case ast.BinOp(left, operator, right):
            return ast.BinOp(_emptied(left), operator, _emptied(right))
        case ast.IfExp(test, body, otherwise):
            return ast.IfExp(test, _emptied(body), _emptied(otherwise))
    return message


def _name(node: ast.expr) -> str:
    """The last name in `name`, `module.name` or `name[...]`."""
    node = node.value if isinstance(node, ast.Subscript) else node
    return getattr(node, "id", getattr(node, "attr", ""))
