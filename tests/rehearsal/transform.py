"""Prints what CloudFormation makes of a template in AWS_DEFAULT_REGION. Runs in SAM's Python."""

import json
import sys
from pathlib import Path

from samtranslator.parser.parser import Parser
from samtranslator.translator.translator import Translator
from samtranslator.yaml_helper import yaml_parse

template = yaml_parse(Path(sys.argv[1]).read_text("utf-8"))
for name, resource in template["Resources"].items():
    properties = resource.get("Properties", {})
    for key in properties.keys() & {"CodeUri", "ContentUri"}:
        properties[key] = f"s3://artefacts/{name}"
print(json.dumps(Translator({}, Parser()).translate(template, {}), indent=1))
