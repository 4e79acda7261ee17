import pytest

import llforge as ll
from tests.support.corpus import each_file, load_quietly


@pytest.mark.filterwarnings("ignore::llforge.DiagnosticWarning")
@each_file("valid")
def test_is_optimised_and_compiled_or_raises(path):
    module = load_quietly(path, isolate=False)
    try:
        ll.optimize(module, isolate=True, timeout=60)
        outcome = ll.Target(module.triple).emit_object(module, timeout=60)
    except ll.Error as error:
        outcome = str(error)
    assert outcome
