"""Before 3.11.5 (Debian 12 has 3.11.2), `(?:…)*+` can match wrongly or never end. `(?>…)*+` is safe."""

import importlib
import pkgutil
import re
from dataclasses import fields, is_dataclass
from re import _constants, _parser
from types import BuiltinMethodType

import agentspoor.processors


def has_unsafe_repeat(node):
    if not isinstance(node, tuple | list | _parser.SubPattern):
        return False
    if isinstance(node, tuple) and node and node[0] is _constants.POSSESSIVE_REPEAT:
        body = node[1][2]
        is_one_character = body.getwidth() == (1, 1)
        if not is_one_character and [operation for operation, _ in body] != [_constants.ATOMIC_GROUP]:
            return True
    return any(map(has_unsafe_repeat, node))


def patterns_in(value):
    """Also those in tables of rules."""
    if type(value) is re.Pattern:
        yield value
    elif isinstance(value, BuiltinMethodType):
        yield from patterns_in(value.__self__)
    elif isinstance(value, tuple | list):
        for item in value:
            yield from patterns_in(item)
    elif is_dataclass(value) and not isinstance(value, type):
        yield from patterns_in([getattr(value, field.name) for field in fields(value)])


def test_every_possessive_group_is_atomic():
    assert has_unsafe_repeat(_parser.parse("x(?:ab?)*+"))
    modules = pkgutil.walk_packages(agentspoor.processors.__path__, "agentspoor.processors.")
    values = [value for module in modules for value in vars(importlib.import_module(module.name)).values()]
    patterns = set(patterns_in(values))
    assert len(patterns) > 50
    assert [p.pattern for p in patterns if has_unsafe_repeat(_parser.parse(p.pattern, p.flags))] == []
