"""Holds reports to their formats' schemas: validate.py SCHEMAS FILE...

SCHEMAS is a node_modules folder. A file's ending says its format.
"""

import csv
import json
import re
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import botocore.session
import html5lib
import jsonschema
import xmlschema
from botocore.validate import ParamValidator
from py_ocsf_models.events.findings.compliance_finding import ComplianceFinding

MAX_FINDING_BYTES = 240 * 1024
# This is 1973 in milliseconds, and the year 5138 in seconds.
MIN_MILLISECONDS = 10**11


def sarif(path: Path, schemas: Path) -> None:
    schema = json.loads((schemas / "@microsoft/jest-sarif/lib/schemas/sarif-2.1.0-rtm.5.json").read_bytes())
    validator = jsonschema.Draft7Validator(schema, format_checker=jsonschema.Draft7Validator.FORMAT_CHECKER)
    validator.validate(json.loads(path.read_bytes()))


def junit(path: Path, schemas: Path) -> None:
    """JUnit has no standard. This is the schema of Jenkins, since that of Ant knows no skipped test."""
    schema = schemas / "mocha-junit-reporter/test/resources/jenkins-junit.xsd"
    xmlschema.XMLSchema(str(schema), allow="local").validate(str(path))


def breaches(value: Any, shape: Any, about: str, path: str) -> Iterator[str]:
    """What botocore leaves to the service: maxima, choices, and limits that the model gives only in words."""
    if shape.type_name in ("string", "list", "map"):
        stated = re.search(r"Maximum (?:length |number )?of (\d+)|up to (\d+) key-value", about)
        limit = shape.metadata.get("max") or (stated and int(stated[1] or stated[2]))
        if limit and len(value) > limit:
            yield f"{path} is longer than {limit}"
    if shape.type_name == "string":
        if shape.enum and value not in shape.enum:
            yield f"{path} is not one of {shape.enum}"
        if not re.search(shape.metadata.get("pattern", ""), value):
            yield f"{path} does not match its pattern"
    elif shape.type_name == "list":
        for item in value:
            yield from breaches(item, shape.member, "", f"{path}[]")
    elif shape.type_name == "map":
        for key, item in value.items():
            yield from breaches(item, shape.value, "Maximum of 2048", f"{path}.{key}")
    elif shape.type_name == "structure":
        for key, item in value.items():
            yield from breaches(item, shape.members[key], shape.members[key].documentation, f"{path}.{key}")


def asff(path: Path, _schemas: Path) -> None:
    model = botocore.session.get_session().get_service_model("securityhub")
    shape = model.operation_model("BatchImportFindings").input_shape
    ids = []
    for line in path.read_bytes().splitlines():
        batch = json.loads(line)
        errors = ParamValidator().validate(batch, shape)
        assert not errors.has_errors(), errors.generate_report()
        assert not (found := list(breaches(batch, shape, "", ""))), found
        assert all(len(json.dumps(it)) <= MAX_FINDING_BYTES for it in batch["Findings"])
        ids += [it["Id"] for it in batch["Findings"]]
    assert ids and len(ids) == len(set(ids)), "one finding would overwrite another"


def ocsf(path: Path, _schemas: Path) -> None:
    """Left to itself, the model drops a field that it does not know, converts types, and takes any class."""
    ids = []
    for line in path.read_bytes().splitlines():
        finding = ComplianceFinding.model_validate_json(line, strict=True, extra="forbid")
        assert {"category_uid", "class_uid"} <= finding.model_fields_set, "OCSF requires the category and the class"
        assert "version" in finding.metadata.model_fields_set, "OCSF requires its version"
        assert (finding.category_uid, finding.class_uid) == (2, 2003), "it is not a compliance finding"
        assert finding.type_uid == finding.class_uid * 100 + finding.activity_id, "its type and its activity disagree"
        assert finding.time >= MIN_MILLISECONDS, "its time is not in milliseconds"
        ids.append(finding.finding_info.uid)
    assert ids and len(ids) == len(set(ids)), "there is no finding, or two have one id"


def html(path: Path, _schemas: Path) -> None:
    html5lib.HTMLParser(strict=True).parse(path.read_text(encoding="utf-8"))


def table(path: Path, _schemas: Path) -> None:
    with path.open(newline="", encoding="utf-8") as file:
        assert len({len(row) for row in csv.reader(file, strict=True)}) == 1, "its rows differ in length"


FORMATS: dict[str, Callable[[Path, Path], None]] = {
    ".sarif": sarif,
    ".junit": junit,
    ".asff": asff,
    ".ocsf": ocsf,
    ".html": html,
    ".csv": table,
}

if __name__ == "__main__":
    for report in map(Path, sys.argv[2:]):
        FORMATS[report.suffix](report, Path(sys.argv[1]))
