"""`python -m tests.api` adds new names to the record, and writes the JSON schema again.

It takes nothing out of the record.
"""

import json
import sys

import llforge as ll
from tests.api.surface import RECORD, broken_promises, read_record, surface
from tests.support.corpus import ROOT


def one_per_line(members, indent):
    def written(name, value):
        return one_per_line(value, indent + "  ") if name == "$defs" else json.dumps(value)

    lines = (f'{indent}  "{name}": {written(name, value)}' for name, value in members.items())
    return "{\n" + ",\n".join(lines) + f"\n{indent}}}"


if broken := broken_promises():
    sys.exit("\n".join(["These would break programs that work now:", *broken]))
now = surface()
names = sorted({*read_record(), *surface(brief=True)})
RECORD.write_text("".join(f"{name} {now[name]}\n" for name in names))
(ROOT / "docs" / "module.schema.json").write_text(one_per_line(ll.json_schema(), "") + "\n")
