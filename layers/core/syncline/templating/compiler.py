"""Compiles a template's source into a function of its variables."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

from jinja2 import TemplateSyntaxError, nodes

from syncline.base.errors import LimitExceededError, TemplateError
from syncline.templating.sandbox import SANDBOX
from syncline.templating.syntax import Guard, whole_value
from syncline.templating.values import too_many_digits

Variables = dict[str, Any]


def is_template(value: object) -> bool:
    return isinstance(value, str) and ("{{" in value or "{%" in value)


def parse(source: str) -> nodes.Template:
    try:
        return SANDBOX.parse(source)
    except TemplateSyntaxError as error:
        raise _unreadable(error) from None
    except RecursionError:
        raise _too_deep() from None
    except ValueError:  # Python's own limit on the digits of an integer
        raise too_many_digits() from None


@lru_cache(maxsize=8192)
def compiled(source: str) -> Callable[[Variables], Any]:
    return compile_tree(parse(source))


def compile_tree(tree: nodes.Template) -> Callable[[Variables], Any]:
    expression = whole_value(tree)
    if expression is not None:
        tree = nodes.Template([nodes.Assign(nodes.Name("result", "store"), expression)])
    try:
        guarded = Guard().visit(tree).set_lineno(1).set_environment(SANDBOX)
        template = SANDBOX.from_string(guarded)
    except TemplateSyntaxError as error:
        raise _unreadable(error) from None
    except (RecursionError, SyntaxError):
        raise _too_deep() from None

    def run(variables: Variables) -> Any:
        context = template.new_context(variables, shared=True)
        text = "".join(template.root_render_func(context))
        return text if expression is None else context.vars["result"]

    return run


def _unreadable(error: TemplateSyntaxError) -> TemplateError:
    return TemplateError(
        f"The template cannot be read: {str(error.message).rstrip('.')}. Check its brackets and "
        "quotes, which must be ASCII; write an unusual field name as record['单价(元)']."
    )


def _too_deep() -> LimitExceededError:
    return LimitExceededError("The template is nested too deeply. Split it, or use a hook.")
