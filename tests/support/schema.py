"""Holds replies to the committed JSON Schema."""

import functools
import json

import jsonschema

from support.paths import SOURCE


@functools.cache
def _validator(method):
    schema = json.loads((SOURCE / "conf/schema.json").read_text())
    # Users must allow for new fields; our own replies may have none that is not described.
    for definition in schema["$defs"].values():
        definition["additionalProperties"] = False
    return jsonschema.Draft202012Validator({**schema, "$ref": f"#/$defs/reply.{method}"})


def validate(method, reply):
    _validator(method).validate(reply)
    return reply
