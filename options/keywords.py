"""Options as the keywords of a Python function, and where they meet a config file's."""

import inspect
from collections.abc import Callable, Mapping
from functools import wraps
from typing import Any, ParamSpec, Protocol, TypeVar

from ..converter.errors import UsageError, suggestion
from .declaring import declared

_Keywords = ParamSpec("_Keywords")
_First = TypeVar("_First", contravariant=True)
_Second = TypeVar("_Second", contravariant=True)
_Result = TypeVar("_Result", covariant=True)


class _OfModel(Protocol[_First, _Keywords, _Result]):
    def __call__(self, model: _First, *args: _Keywords.args, **keywords: _Keywords.kwargs) -> _Result: ...


class _OfModelAndOutput(Protocol[_First, _Second, _Keywords, _Result]):
    def __call__(
        self, model: _First, output: _Second, *args: _Keywords.args, **keywords: _Keywords.kwargs
    ) -> _Result: ...


def _with_keywords(holder: Callable[..., object]) -> Callable[[Callable[..., Any]], Any]:
    """Make a function's `**keywords` the fields of `holder`: others are refused, and `help()` shows these."""
    assert isinstance(holder, type)

    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        signature = inspect.signature(function)
        own = [each for each in signature.parameters.values() if each.kind is not each.VAR_KEYWORD]
        known = [*(each.name for each in own), *declared(holder)]

        @wraps(function)
        def checked(*arguments: object, **keywords: object) -> Any:
            for name in keywords.keys() - known:
                raise UsageError(f"{function.__name__}() has no option {name!r}{suggestion(name, known)}")
            return function(*arguments, **keywords)

        fields = [
            inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=each.default, annotation=each.annotation)
            for name, each in declared(holder).items()
        ]
        vars(checked)["__signature__"] = signature.replace(parameters=[*own, *fields])
        return checked

    return decorate


# Type checkers can put a class's keywords after known parameters only, so each kind of function has its own decorator.


def model_and_keywords(
    holder: Callable[_Keywords, object],
) -> Callable[[Callable[[_First], _Result]], _OfModel[_First, _Keywords, _Result]]:
    return _with_keywords(holder)


def model_output_and_keywords(
    holder: Callable[_Keywords, object],
) -> Callable[[Callable[[_First, _Second], _Result]], _OfModelAndOutput[_First, _Second, _Keywords, _Result]]:
    return _with_keywords(holder)


def over_config(given: Mapping[str, Any]) -> dict[str, Any]:
    """What was given, and for the rest what the config file among it has."""
    if given.get("config") is None:
        return dict(given)
    from . import ConvertOptions
    from .config import read_config

    return read_config(declared(ConvertOptions)["config"].checked(given["config"])) | dict(given)
