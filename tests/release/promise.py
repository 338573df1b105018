#!/usr/bin/python3 -B
"""promise.py COMMIT: prints the names that a release has, as PLACES, a tab and NAMES."""

import collections
import json
import re
import subprocess
import sys


def _kind(schema):
    """A field's JSON type. Every field may also be null."""
    schema = schema.get("anyOf", [schema])[0]
    if "$ref" in schema:
        return "object"
    kind = schema["type"][0] if isinstance(schema["type"], list) else schema["type"]
    return f"[{_kind(schema['items'])}]" if kind == "array" else kind


def _children(schema):
    schema = schema.get("anyOf", [schema])[0]
    return _children(schema["items"]) if "items" in schema else schema.get("$ref", "")[8:]


def fields(read):
    """By their paths in the replies, since the names of types are no promise."""
    types = json.loads(read("conf/schema.json"))["$defs"]

    def walk(name, path):
        for key, schema in types[name].get("properties", {}).items():
            yield f"field {path}", f"{key}:{_kind(schema)}"
            if child := _children(schema):
                yield from walk(child, f"{path}.{key}")

    for name in types:
        if name.startswith("reply."):
            yield from walk(name, name[6:])


def methods(read):
    idl = re.sub(r"#.*", "", read("conf/io.hyptraced.varlink"))
    for name, parameters in re.findall(r"^method (\w+)\((.*?)\)", idl, re.M | re.S):
        yield "method", name
        for key, kind in re.findall(r"(\w+): \??([\w\[\]]+)", parameters):
            yield f"parameter {name}", f"{key}:{kind}"
    for name in re.findall(r"^error (\w+)", idl, re.M):
        yield "error", name


def metrics(read):
    page = read("man/hyptraced-metrics.7")
    for name, rest in re.findall(r"^\\fB(hyptraced_\w+)(.*)", page, re.M):
        yield "metric", name
        for word in re.findall(r"\w+", re.sub(r"\\f.|\bby\b", " ", rest)):
            yield f"metric {name}", word


def settings(read):
    section = None
    for heading, key in re.findall(r"^#?\[(.*)\]$|^#(\w+) =", read("conf/hyptraced.conf"), re.M):
        section = heading or section
        if key:
            yield f"setting [{section}]", key


def _flags(page):
    """Those that head a paragraph."""
    headings = " ".join(re.findall(r"^\.TP\n(.*)", page, re.M))
    return re.findall(r"(?<![\w-])--?[a-z][\w-]*", re.sub(r"\\f.", " ", headings).replace("\\", ""))


def commands(read):
    common, *verbs = re.split(r"^\.SS ", read("man/hyptracectl.1"), flags=re.M)
    yield from (("flag hyptracectl", flag) for flag in _flags(common))
    for page in verbs:
        verb = page.split()[0]
        yield "verb", verb
        yield from ((f"flag hyptracectl {verb}", flag) for flag in _flags(page.split("\n.SH")[0]))
    daemon = read("man/hyptraced.8")
    yield from (("flag hyptraced", flag) for flag in _flags(daemon))
    http = re.search(r"^\.SS HTTP\n(.*?)^\.", daemon, re.M | re.S)[1]
    yield from (("route", route) for route in re.findall(r"(?<!\w)/\w+", http))


def names(read):
    """{place: its names}, from the reference; read(path) gives a file of the source."""
    found = collections.defaultdict(dict)
    for kind in (fields, methods, metrics, settings, commands):
        for place, name in kind(read):
            found[place][name] = None
    return {place: list(keys) for place, keys in found.items()}


def frozen(text):
    """The reverse of what this program prints."""
    lines = (line.split("\t") for line in text.splitlines())
    return {place: keys.split() for places, keys in lines for place in places.split(", ")}


def main(commit):
    def read(path):
        return subprocess.check_output(["git", "show", f"{commit}:{path}"], text=True)

    places = collections.defaultdict(list)
    for place, keys in names(read).items():
        places[" ".join(keys)].append(place)
    for keys, alike in places.items():
        print(", ".join(alike), keys, sep="\t")


if __name__ == "__main__":
    main(sys.argv[1])
