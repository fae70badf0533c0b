"""Validation of the public API's arguments against the annotations of their parameters.

Only types are checked here; each function checks its own ranges and shapes. The rules follow what
callers write: a NumPy scalar is a number, 1e6 is an integer, a list or an array is a tuple, and one
string is a sequence of strings. A parameter annotated `Any` is left to the function.
"""

import inspect
import reprlib
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cache, lru_cache, wraps
from numbers import Integral, Real
from os import PathLike
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, ParamSpec, TypeVar, Union, get_args, get_origin

import numpy as np

from .errors import ArgumentTypeError

P = ParamSpec("P")
R = TypeVar("R")
C = TypeVar("C", bound=type)


@dataclass(frozen=True)
class _Rule:
    description: str  # completes "NAME must be ..."
    accepts: Callable[[Any], bool]


def _is_number(value: Any) -> bool:
    if isinstance(value, float | int | Real):
        return True
    return getattr(value, "shape", None) == () and value.dtype.kind in "biuf"


def _is_integer(value: Any) -> bool:
    return isinstance(value, int | Integral) or (_is_number(value) and float(value).is_integer())


def _is_array(value: Any) -> bool:
    protocols = ("__array__", "__cuda_array_interface__")
    return isinstance(value, list | tuple) or any(hasattr(value, name) for name in protocols)


_ANY = _Rule("any value", lambda value: True)
_RULES: dict[object, _Rule] = {
    NoneType: _Rule("None", lambda value: value is None),
    bool: _Rule("True or False", lambda value: _is_integer(value) and value in (0, 1)),
    int: _Rule("an integer", _is_integer),
    float: _Rule("a number", _is_number),
    str: _Rule("a string", lambda value: isinstance(value, str)),
    PathLike: _Rule("a path", lambda value: isinstance(value, PathLike)),
    Callable: _Rule("a function", callable),
    np.ndarray: _Rule("an array", _is_array),
}


def _strip_metadata(annotation: Any) -> Any:
    return get_args(annotation)[0] if get_origin(annotation) is Annotated else annotation


def _create_union_rule(annotations: Iterable[Any]) -> _Rule:
    rules = [_create_rule(annotation) for annotation in annotations]
    description = " or ".join(dict.fromkeys(rule.description for rule in rules))
    return _Rule(description, lambda value: any(rule.accepts(value) for rule in rules))


def _create_sequence_rule(item_annotations: Iterable[Any]) -> _Rule:
    annotations = [annotation for annotation in item_annotations if annotation is not ...]
    item_rule = _create_union_rule(annotations or [Any])

    def accepts(value: Any) -> bool:
        if isinstance(value, str):
            return item_rule.accepts(value)
        if isinstance(value, bytes | Mapping) or getattr(value, "shape", None) == ():
            return False
        if isinstance(value, Collection):
            return all(map(item_rule.accepts, value))
        return isinstance(value, Iterable)  # checking an iterator's items would consume them

    return _Rule(f"a sequence (each item {item_rule.description})", accepts)


def _create_rule(annotation: Any) -> _Rule:
    origin = get_origin(annotation) or annotation
    arguments = get_args(annotation)
    if hasattr(origin, "__value__"):  # a `type` statement, such as NDArray on Python 3.12
        return _create_rule(origin.__value__)
    if origin is Annotated:
        return _create_rule(arguments[0])
    if origin in (Union, UnionType):
        return _create_union_rule(arguments)
    if origin is Literal:
        types = tuple(type(choice) for choice in arguments)
        return _Rule(" or ".join(map(repr, arguments)), lambda value: isinstance(value, types))
    if origin in (Sequence, Collection, Iterable, list, tuple):
        return _create_sequence_rule(arguments)
    if origin in _RULES:
        return _RULES[origin]
    if origin in (Any, inspect.Parameter.empty) or not isinstance(origin, type):
        return _ANY
    article = "an" if origin.__name__[0] in "AEIOU" else "a"
    return _Rule(f"{article} {origin.__name__}", lambda value: isinstance(value, origin))


class _Validator:
    """The rules for one function's parameters."""

    def __init__(
        self,
        function: Callable[..., Any],
        keyword_targets: Iterable[Callable[..., Any]],
        overrides: Mapping[str, Any],
    ) -> None:
        self._name = function.__qualname__.removesuffix(".__init__")
        self._signature = inspect.signature(function)
        self._validate_signature_once = lru_cache(self._validate_signature)
        parameters = self._signature.parameters.values()
        self._has_var_keyword = any(p.kind is p.VAR_KEYWORD for p in parameters)
        self._var_positional = next((p for p in parameters if p.kind is p.VAR_POSITIONAL), None)
        self._positional_names = [p.name for p in parameters if p.kind <= p.POSITIONAL_OR_KEYWORD]
        targets = keyword_targets if self._has_var_keyword else ()
        annotations = {
            name: _strip_metadata(parameter.annotation)
            for signature in (*map(inspect.signature, targets), self._signature)
            for name, parameter in signature.parameters.items()
        } | dict(overrides)
        self._rules = {name: _create_rule(annotation) for name, annotation in annotations.items()}
        self._integer_names = {
            name
            for name, annotation in annotations.items()
            if annotation is int
            or (get_origin(annotation) is UnionType and int in get_args(annotation))
        }

    def _validate_value(self, name: str, value: Any) -> Any:
        rule = self._rules.get(name, _ANY)
        if not rule.accepts(value):
            raise ArgumentTypeError(
                f"{self._name}: {name} must be {rule.description}, "
                f"not {reprlib.repr(value)} ({type(value).__name__})"
            )
        return int(value) if name in self._integer_names and _is_integer(value) else value

    def _validate_signature(self, positional_count: int, *keywords: str) -> None:
        unknown = sorted(set(keywords) - self._rules.keys())
        if unknown and not self._has_var_keyword:
            close_matches = get_close_matches(unknown[0], self._rules, 1)
            suggestion = f". Did you mean '{close_matches[0]}'?" if close_matches else ""
            raise ArgumentTypeError(f"{self._name} has no parameter '{unknown[0]}'{suggestion}")
        try:
            self._signature.bind(*[None] * positional_count, **dict.fromkeys(keywords))
        except TypeError as error:
            raise ArgumentTypeError(f"{self._name}: {error}") from None

    def validate_call(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> tuple[Any, Any]:
        """Return `args` and `kwargs`, with the values of integer parameters converted to int."""
        self._validate_signature_once(len(args), *kwargs)
        names = self._positional_names
        if self._var_positional:
            names = names + [self._var_positional.name] * len(args)
        return (
            list(map(self._validate_value, names, args)),
            {name: self._validate_value(name, value) for name, value in kwargs.items()},
        )


def validate_arguments(
    function: Callable[P, R],
    keyword_targets: Iterable[Callable[..., Any]] = (),
    overrides: Mapping[str, Any] | None = None,
) -> Callable[P, R]:
    """Wrap `function` to raise ArgumentTypeError for arguments that do not fit its annotations.

    `keyword_targets` are the functions to which it forwards `**kwargs`. `overrides` replaces
    annotations by parameter name.
    """

    @cache  # on the first call, which keeps imports fast
    def get_validator() -> _Validator:
        return _Validator(function, keyword_targets, overrides or {})

    @wraps(function)
    def wrapper(*args: P.args, **kwargs: P.kwargs) -> R:
        args, kwargs = get_validator().validate_call(args, kwargs)
        return function(*args, **kwargs)

    return wrapper


def validate_constructor(**overrides: Any) -> Callable[[C], C]:
    """Return a class decorator that applies `validate_arguments` to `__init__`."""

    def decorate(cls: Any) -> Any:
        cls.__init__ = validate_arguments(cls.__init__, overrides=overrides)
        return cls

    return decorate


def validate_methods(*classes: type) -> None:
    """Apply `validate_arguments` to the constructor and public methods of each class, in place."""
    for cls in classes:
        for name, member in list(vars(cls).items()):
            if inspect.isfunction(member) and (name == "__init__" or not name.startswith("_")):
                setattr(cls, name, validate_arguments(member))


def validate_exported_functions(
    namespace: dict[str, Any], keyword_targets: Sequence[Callable[..., Any]] = ()
) -> None:
    """Apply `validate_arguments` to each function in `__all__`, given a package's `globals()`."""
    for name in namespace["__all__"]:
        function = namespace[name]
        if inspect.isfunction(function):
            namespace[name] = validate_arguments(function, keyword_targets)
            namespace[name].__module__ = namespace["__name__"]  # pickle imports it from here
