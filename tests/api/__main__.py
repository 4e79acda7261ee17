"""`python -m tests.api` adds new names and parameters to the record. It takes nothing out."""

import sys

from tests.api.surface import RECORD, broken_promises, read_record, surface

if broken := broken_promises():
    sys.exit("\n".join(["These would break programs that work now:", *broken]))
now = surface()
names = sorted({*read_record(), *surface(brief=True)})
RECORD.write_text("".join(f"{name} {now[name]}\n" for name in names))
