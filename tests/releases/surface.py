"""The public surface as plain data: what is declared, and the keys of real answers.

It has no descriptions and no names of private things, so those are free to change.
"""

import argparse
import dataclasses
import inspect
import json
import re
import typing

from django.core.management import BaseCommand, get_commands, load_command_class
from django.urls import URLResolver, get_resolver

import memory
from wunderland_site.cli import COMMANDS


def library():
    found = {}
    for name in memory.__all__:
        value = getattr(memory, name)
        found |= _class(name, value) if inspect.isclass(value) else {name: signature_of(value)}
    return found


def signature_of(function):
    parameters = {}
    for position, parameter in enumerate(inspect.signature(function, eval_str=True).parameters.values()):
        is_variadic = parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
        described = {"required": parameter.default is parameter.empty and not is_variadic}
        if parameter.default is not parameter.empty:
            described["default"] = json.loads(json.dumps(parameter.default, default=repr))
        if parameter.kind in (parameter.POSITIONAL_ONLY, parameter.POSITIONAL_OR_KEYWORD):
            described["position"] = position
        if parameter.kind in (parameter.KEYWORD_ONLY, parameter.POSITIONAL_OR_KEYWORD):
            described["by_name"] = True
        if typing.get_origin(parameter.annotation) is typing.Literal:
            described["choices"] = sorted(typing.get_args(parameter.annotation))
        parameters[parameter.name] = described
    return {"parameters": parameters}


def _class(name, kind):
    # A private base may come and go. What callers can catch or test for may not.
    bases = [
        base.__name__
        for base in kind.__mro__[1:-1]
        if base.__name__ in memory.__all__ or base.__module__ == "builtins"
    ]
    described = {"bases": bases, "attributes": _attributes(kind)}
    if inspect.isfunction(kind.__init__):
        described |= signature_of(kind)
    if issubclass(kind, Exception):
        described |= {"code": kind.code, "status": kind.status}
    found = {name: described}
    for member, value in inspect.getmembers(kind, inspect.isroutine):
        if not member.startswith("_") and not hasattr(Exception, member):
            found[f"{name}.{member}"] = signature_of(value)
    return found


def _attributes(kind):
    """With the fields of a nested dataclass, whose own name is private."""
    names = [name for name, _ in inspect.getmembers(kind, lambda member: isinstance(member, property))]
    for name, hint in typing.get_type_hints(kind).items():
        names.append(name)
        if dataclasses.is_dataclass(hint):
            names += [f"{name}.{inner}" for inner in _attributes(hint)]
    return sorted(name for name in names if not name.startswith("_"))


def commands():
    djangos_own = {action.dest for action in BaseCommand().create_parser("", "")._actions}
    found = {}
    for name in COMMANDS:
        module = name.replace("-", "_")
        parser = load_command_class(get_commands()[module], module).create_parser("wunderland-memory", module)
        found |= command_of(name, parser, djangos_own)
    return found


def command_of(name, parser, skipped=()):
    parameters = {}
    found = {name: {"parameters": parameters}}
    positionals = [action for action in parser._actions if not action.option_strings]
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for word, subparser in action.choices.items():
                found |= command_of(f"{name} {word}", subparser, skipped)
        elif action.dest not in skipped:
            described = {"required": action.required, "takes_value": action.nargs != 0}
            if not action.required:
                described["default"] = action.default
            described["choices"] = action.choices and sorted(action.choices)
            if action in positionals:
                described["position"] = positionals.index(action)
            for spelling in action.option_strings or [action.metavar or action.dest.upper()]:
                parameters[spelling] = described
    return found


def routes():
    return sorted(set(_patterns(get_resolver(), "/")))


def _patterns(resolver, prefix):
    for entry in resolver.url_patterns:
        # What a view calls a part of its path is private.
        pattern = prefix + re.sub(r"<(\w+:)?\w+>", _converter, str(entry.pattern))
        if isinstance(entry, URLResolver):
            yield from _patterns(entry, pattern)
        else:
            yield pattern


def _converter(match):
    name = (match[1] or "str").removesuffix(":")
    return "<str>" if name == "address" else f"<{name}>"  # that one matches all that str does, and more


def api(document):
    """The operations of an OpenAPI document."""
    found = {}
    for path, operations in document["paths"].items():
        for method, operation in operations.items():
            parameters = {
                f"{each['in']} {each['name']}": _parameter(each["schema"], each["required"], document)
                for each in operation["parameters"]
                if each["in"] != "path"
            }
            body = _json_schema(operation.get("requestBody", {}), document)
            parameters |= _properties(body, document, "body ")
            responses = operation["responses"]
            found[f"{method.upper()} {re.sub('{[^}]*}', '{id}', path)}"] = {
                "parameters": parameters,
                "statuses": sorted(responses),
                "keys": sorted(
                    set(_declared_keys(_json_schema(responses[min(responses)], document), document))
                ),
            }
    return found


def _json_schema(message, document):
    return _resolved(message.get("content", {}).get("application/json", {}).get("schema", {}), document)


def _resolved(schema, document):
    """Without references, and without the null that makes a value optional."""
    if "$ref" in schema:
        target = document["components"]["schemas"][schema["$ref"].rpartition("/")[2]]
        return target | {key: value for key, value in schema.items() if key != "$ref"}
    options = schema.get("anyOf") or schema.get("allOf") or []
    for option in options:
        if option.get("type") != "null":
            return schema | _resolved(option, document)
    return schema


def _declared_keys(schema, document, prefix=""):
    schema = _resolved(schema, document)
    if "items" in schema:
        yield from _declared_keys(schema["items"], document, prefix)
    for key, value in schema.get("properties", {}).items():
        yield prefix + key
        yield from _declared_keys(value, document, f"{prefix}{key}.")


def _properties(schema, document=None, prefix=""):
    return {
        prefix + name: _parameter(each, name in schema.get("required", []), document)
        for name, each in schema.get("properties", {}).items()
    }


def _parameter(schema, required, document):
    schema = _resolved(schema, document)
    described = {"required": required, "type": schema["type"], "choices": schema.get("enum")}
    if not required:
        described["default"] = schema.get("default")
    if schema["type"] == "integer":
        described |= {"minimum": schema.get("minimum"), "maximum": schema.get("maximum")}
    return described


def tools():
    found = {}
    for group in ("memory", "buffer"):
        for tool in memory.tool_schemas("anthropic", group):
            found[tool["name"]] = {"group": group, "parameters": _properties(tool["input_schema"])}
    return found


def keys_of(value, prefix=""):
    """Every key at any depth, as in `findings.kind`."""
    if isinstance(value, list):
        return sorted({key for each in value for key in keys_of(each, prefix)})
    if not isinstance(value, dict):
        return []
    nested = [inner for key, each in value.items() for inner in keys_of(each, f"{prefix}{key}.")]
    return sorted([*(prefix + key for key in value), *nested])
