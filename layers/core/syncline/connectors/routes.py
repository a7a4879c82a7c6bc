"""An `api` such as `PUT /orders/{receipt}`, and filling it so that values stay values."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from urllib.parse import parse_qsl, quote, urlencode, urlsplit

from syncline.base import exactjson
from syncline.base.errors import ConfigError, TemplateError
from syncline.base.exactjson import Json, JsonObject
from syncline.base.redaction import redact
from syncline.config.problems import KeyPath, Problem, suggest
from syncline.config.templates import names_used

FORM_TYPE = "application/x-www-form-urlencoded"

_API = re.compile(r"\s*(GET|POST|PUT|PATCH|DELETE)\s+(/.*?)\s*", re.IGNORECASE)
_GAP = re.compile(r"(?P<template>\{\{.*?\}\})|\{(?P<name>[^{}]+)\}")


@dataclass(frozen=True)
class Call:
    """One HTTP request, before the credentials are added."""

    method: str
    path: str  # percent-encoded, after the base URL; or a whole URL from `Transport.own_url`
    query: Mapping[str, Json] = field(default_factory=dict, repr=False)
    json: Json = field(default=None, repr=False)
    form: Mapping[str, str] | None = field(default=None, repr=False)  # a form body, as it stands
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)

    def with_headers(self, headers: Mapping[str, str]) -> "Call":
        return replace(self, headers={**self.headers, **headers})

    def url(self, base_url: str) -> str:
        url = self.path if urlsplit(self.path).scheme else base_url.rstrip("/") + self.path
        query = urlencode(self._added_pairs)
        return f"{url}{'&' if '?' in url else '?'}{query}" if query else url

    @property
    def query_pairs(self) -> list[tuple[str, str]]:
        """The URL's parameters as text, with those that `path` holds."""
        return parse_qsl(urlsplit(self.path).query, keep_blank_values=True) + self._added_pairs

    @property
    def content(self) -> bytes | None:
        """The body exactly as it is sent."""
        if self.form is not None:
            return urlencode(self.form, errors="backslashreplace").encode()
        return None if self.json is None else exactjson.dumps(self.json)

    @property
    def _added_pairs(self) -> list[tuple[str, str]]:
        return [
            (parameter_text(name), parameter_text(item))
            for name, value in self.query.items()
            for item in (value if isinstance(value, list) else [value])
            if item is not None
        ]

    def __str__(self) -> str:
        return str(redact(f"{self.method} {urlsplit(self.path).path}"))


@dataclass(frozen=True)
class Route:
    method: str
    path: str

    @classmethod
    def parse(cls, api: str) -> "Route":
        if not (match := _API.fullmatch(api)):
            raise ConfigError(f"The api {api!r} is not a verb and a path, such as GET /orders.")
        return cls(match[1].upper(), match[2])

    @property
    def names(self) -> list[str]:
        return [gap["name"] for gap in _GAP.finditer(self.path) if gap["name"]]

    @property
    def collection(self) -> str:
        """The path without its query, and without the values that it ends with."""
        return re.sub(r"(/\{\})*/?$", "", _GAP.sub("{}", self.path).partition("?")[0])

    @property
    def names_one_document(self) -> bool:
        return _GAP.sub("{}", self.path).partition("?")[0].rstrip("/").endswith("{}")

    def rendered(
        self, render: Callable[[str], Json], leave: Callable[[str], bool] = lambda _: False
    ) -> "Route":
        """With each `{{ template }}` filled in, but for those to leave."""

        def filled(gap: re.Match[str]) -> str:
            left = gap["name"] or leave(gap[0])
            return gap[0] if left else self._encoded(gap[0], render(gap[0]))

        return Route(self.method, _GAP.sub(filled, self.path))

    def fill(self, values: JsonObject) -> str:
        """The path with each `{name}` filled in."""

        def filled(gap: re.Match[str]) -> str:
            name = gap["name"]
            return self._encoded(gap[0], exactjson.get_path(values, name)) if name else gap[0]

        return _GAP.sub(filled, self.path)

    def rest(self, values: JsonObject) -> JsonObject:
        """The values that the path does not use."""
        used = self.names
        return {name: value for name, value in values.items() if name not in used}

    def call(self, path: str, params: Json) -> Call:
        """GET takes its parameters in the query, and other verbs as JSON."""
        if self.method == "GET":
            return Call(self.method, path, query=params or {})
        if self.method == "DELETE" and not params:
            return Call(self.method, path)
        return Call(self.method, path, json=params)

    def _encoded(self, gap: str, value: Json) -> str:
        if (text := exactjson.as_key(value)) is None:
            raise TemplateError(
                f"{self.method} {self.path} has no value for {gap}. "
                "Give it text or a number, under that name in `request`."
            )
        return segment(text)


def route_problems(path: KeyPath, api: str, values: Mapping[str, Json]) -> Iterator[Problem]:
    """Check that `api` is a verb and a path, and that `values` fill its {placeholders}."""
    # The path is stored in the strategy's binding.
    if names_used(api.partition("?")[0], "secret"):
        yield path, "A secret cannot stand in the path. Put it in a header, or after the ?."
    bare = _GAP.sub(lambda gap: gap[0] if gap["name"] else "x", api)
    if not (match := _API.fullmatch(bare)) or len(match[2].split()) > 1:
        yield path, f"{api!r} is not a call. Write a verb and a path, as in GET /orders."
    for name in re.findall(r"\{([^{}]*)\}", bare):
        others = values.keys() - {name}
        if values.get(name) in (None, "") and name.partition(".")[0] not in others:
            fix = suggest(name, others, f"Add {name} to request.")
            yield path, f"{{{name}}} has no value. {fix}"


def parameter_text(value: Json) -> str:
    """A value as it stands in a URL or a form. Anything but text is written as JSON."""
    is_text = isinstance(value, str)
    return (value.encode(errors="backslashreplace") if is_text else exactjson.dumps(value)).decode()


def segment(text: str) -> str:
    """Text as one part of a path, which can neither add a part nor step up."""
    return text.replace(".", "%2E") if text in (".", "..") else quote(text, safe="")
