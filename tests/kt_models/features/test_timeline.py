import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from ktflow.kt_models.features.timeline import Timeline

entries = st.lists(st.tuples(st.integers(0, 2), st.integers(0, 3), st.integers(-5, 5)), min_size=1, max_size=40)


@settings(max_examples=100, derandomize=True, deadline=None)
@given(entries, st.sampled_from([1, 0.9, 0.5]))
def test_each_query_sums_what_it_sees_of_its_group(entries, decay):
    group, lag, values = np.array(entries).T
    position = np.arange(len(group))
    visible = np.maximum(position - lag, 0)
    timeline = Timeline(group, position, visible)
    seen = [values[(group == own) & (position < end)] for own, end in zip(group, visible, strict=True)]

    assert timeline.count.tolist() == [len(some) for some in seen]
    assert timeline.last(values, 99).tolist() == [some[-1] if len(some) else 99 for some in seen]
    expected = [sum(value * decay**back for back, value in enumerate(some[::-1])) for some in seen]
    np.testing.assert_allclose(timeline.sums((values, decay))[0], expected, atol=1e-4)
