"""The Jinja environment: templates reach data, a few harmless methods, and nothing else."""

from collections.abc import Callable, Mapping
from difflib import get_close_matches
from functools import cached_property, partial
from typing import Any

from jinja2 import Undefined, pass_context
from jinja2.lexer import Lexer
from jinja2.runtime import Context, LoopContext
from jinja2.sandbox import ImmutableSandboxedEnvironment
from jinja2.utils import Namespace

from syncline.base.errors import TemplateError
from syncline.templating import text
from syncline.templating.arithmetic import OPERATORS, calculate, is_numeric_text
from syncline.templating.budget import alias_of, use_steps, use_steps_for_text
from syncline.templating.filters import FILTERS, TESTS
from syncline.templating.syntax import ExactLexer
from syncline.templating.values import OMIT, Missing, as_text, describe, require_defined, to_json


def _range(*bounds: int) -> list[int]:
    numbers = range(*bounds)
    use_steps((numbers.stop - numbers.start) // numbers.step)
    return list(numbers)


GLOBALS: dict[str, Any] = {
    "omit": OMIT,
    "null": None,
    "range": _range,
    "dict": dict,
    "namespace": Namespace,
}


def _field(owner: Any, key: Any, path: str) -> Any:
    """Only data: `record.items` is the field of that name, or it is missing."""
    require_defined(key)
    if isinstance(owner, Undefined) or owner is OMIT:
        return owner
    if isinstance(owner, Mapping):
        try:
            return owner[
                key if key is None or isinstance(key, str) or key in owner else as_text(key)
            ]
        except KeyError:
            if isinstance(key, str) and (alias := alias_of(key)) and alias in owner:
                return owner[alias]
    elif isinstance(owner, list | tuple | str) and isinstance(key, int):
        if -len(owner) <= key < len(owner):
            return owner[key]
    elif _has_attributes(owner) and not str(key).startswith("_") and hasattr(owner, str(key)):
        return getattr(owner, key)
    return _MissingField(owner, key, path)


def _has_attributes(owner: Any) -> bool:
    """`loop`, a namespace, or one of the groups that `groupby` gives."""
    return isinstance(owner, LoopContext | Namespace) or hasattr(type(owner), "grouper")


class _MissingField(Missing):
    """Words its message only when that is needed: most absent fields meet a `default`."""

    __slots__ = ("_path",)

    def __init__(self, owner: Any, key: Any, path: str) -> None:
        super().__init__(obj=owner, name=key)
        self._path = path

    @property
    def _undefined_message(self) -> str:
        owner, key = self._undefined_obj, str(self._undefined_name)
        what = self._path if key in self._path else f"{self._path} ({key})"
        if not isinstance(owner, Mapping):
            return f"{what} is missing from {describe(owner)}. Add |default(…) if that may be."
        near = get_close_matches(key, [name for name in owner if isinstance(name, str)], 1, 0.7)
        guess = f" (the nearest is {near[0]})" if near else ""
        return f"{what} is missing{guess}. Correct the name, or add |default(…) if it may be empty."


def _method(owner: Any, name: str) -> Callable[..., Any]:
    if isinstance(require_defined(owner), str):
        return partial(text.call_method, owner, name)
    if isinstance(owner, dict) and name in ("get", "items", "keys", "values"):
        return partial(_call_on_object, owner, name)
    if isinstance(owner, list) and name in ("count", "index"):
        return getattr(_use_steps_for_size(owner), name)  # type: ignore[no-any-return]
    raise TemplateError(f"{name}() cannot be called on {describe(owner)}. Use a filter or a hook.")


def _call_on_object(owner: dict[Any, Any], name: str, *arguments: Any) -> Any:
    result = getattr(owner, name)(*arguments)
    return result if name == "get" else _use_steps_for_size(list(result))


def _text(value: Any, name: str) -> str:
    if value is None or value is OMIT:
        raise TemplateError(
            f"{name} is {describe(value)}, which cannot stand inside text. "
            "Add |default('', true) to allow a blank."
        )
    return _use_steps_for_size(as_text(value))  # type: ignore[no-any-return]


def _use_steps_for_size(value: Any) -> Any:
    (use_steps_for_text if isinstance(value, str) else use_steps)(len(value))
    return value


def _loop_rows(rows: Any) -> Any:
    if isinstance(require_defined(rows), str) or rows is None:
        raise TemplateError(f"for needs a list, not {describe(rows)}. Add |default([], true).")
    return _use_steps_for_size(rows)


def _no_else(_: None) -> Missing:
    return Missing("The `if` is false and has no `else`. Add `else omit` or `else none`.")


def _at_run_time(step: Callable[..., Any]) -> Callable[..., Any]:
    """Jinja works out constant filters while compiling, unless they take the context."""
    return pass_context(lambda _, *arguments: step(*arguments))


_STEPS: dict[str, Callable[..., Any]] = {
    "field": _field,
    "given": require_defined,
    "method": _method,
    "no else": _no_else,
    "sized": _use_steps_for_size,
    "text": _text,
    "turns": _loop_rows,
}


class _Sandbox(ImmutableSandboxedEnvironment):
    intercepted_binops = OPERATORS

    def __init__(self) -> None:
        super().__init__(undefined=Missing, optimized=False, keep_trailing_newline=True)
        self.globals = {}
        self.filters = FILTERS | {f"step {name}": _at_run_time(s) for name, s in _STEPS.items()}
        self.tests.update(TESTS)

    @cached_property
    def lexer(self) -> Lexer:
        return ExactLexer(self)

    def getitem(self, obj: Any, argument: Any) -> Any:
        """For filters that take an attribute's name."""
        return _field(obj, argument, f"An item's {argument}")

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        if operator == "%" and isinstance(left, str) and not is_numeric_text(left):
            return text.printf(left, *(right if isinstance(right, tuple) else [right]))
        return calculate(operator, left, right)

    def call(self, context: Context, function: Any, /, *arguments: Any, **options: Any) -> Any:
        use_steps(1)
        named = {
            k: to_json(v) for k, v in options.items() if k not in ("_loop_vars", "_block_vars")
        }
        values = [tuple(to_json(a)) if isinstance(a, tuple) else to_json(a) for a in arguments]
        return function(*values, **named)


SANDBOX = _Sandbox()
