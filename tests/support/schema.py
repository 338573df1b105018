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
    error = jsonschema.exceptions.best_match(_validator(method).iter_errors(reply))
    assert not error, f"{list(error.absolute_path)}: {error.message[:300]}"
    return reply
