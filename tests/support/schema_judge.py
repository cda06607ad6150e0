"""Judges pipeline files by a JSON Schema, as an editor would.

usage: schema_judge.py SCHEMA CRD FILE...

It fails unless the schema is valid and knows the keys of the CRD's spec. Then it prints a line for
each file: its path and "valid", or the complaints.
"""

import json
import sys
from pathlib import Path

import jsonschema
import yaml


def main() -> None:
    """Checks the schema, and then the files."""
    schema_path, crd_path, *paths = map(Path, sys.argv[1:])
    schema = json.loads(schema_path.read_text())
    validator = jsonschema.validators.validator_for(schema, default=None)
    validator.check_schema(schema)

    version = yaml.safe_load(crd_path.read_text())["spec"]["versions"][0]
    theirs = version["schema"]["openAPIV3Schema"]["properties"]["spec"]["properties"]
    ours = schema["definitions"]["manifest"]["properties"]["spec"]["properties"]
    if ours.keys() != theirs.keys():
        sys.exit(f"the schema and the CRD differ in {ours.keys() ^ theirs.keys()}")

    for path in paths:
        errors = validator(schema).iter_errors(yaml.safe_load(path.read_text()))
        print(f"{path}:", "; ".join(error.message for error in errors) or "valid")


if __name__ == "__main__":
    main()
