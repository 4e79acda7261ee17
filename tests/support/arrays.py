"""Random NumPy arrays of every layout."""

import numpy as np
from hypothesis import settings
from hypothesis import strategies as st

import llforge as ll

TYPES = {"?": ll.i1, "i1": ll.i8, "i2": ll.i16, "i4": ll.i32, "i8": ll.i64}
TYPES |= {"f2": ll.f16, "f4": ll.f32, "f8": ll.f64}

seeded = settings(max_examples=150, derandomize=True, deadline=None, database=None)
lengths = st.sampled_from([0, 1, 1, 2, 3, 5, 70])


def shapes(least, most):
    return st.lists(lengths, min_size=least, max_size=most).filter(lambda s: s.count(70) < 2)


@st.composite
def strided(draw, shape, dtype):
    """A view with its axes in any order, each with a step that may be negative."""
    steps = [draw(st.sampled_from([1, 1, 1, -1, 2, -3])) for _ in shape]
    order = draw(st.permutations(range(len(shape))))
    random = np.random.default_rng(draw(st.integers(0, 99)))
    whole = random.integers(-9, 10, [shape[n] * abs(steps[n]) for n in order])
    view = np.asarray(whole).astype(dtype).transpose(np.argsort(order).tolist())
    return view[(*(slice(None, None, step) for step in steps), ...)]
