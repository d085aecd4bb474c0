import pandas as pd
import pytest

import linbench

X = pd.DataFrame({"a": [1.0, 2, 4, 7], "b": [1.0, 0, 3, 2]})
y = 2 * X.a - X.b + 5


def test_one_row_of_a_frame_is_matched_by_name():
    assert linbench.fit(X, y).predict(X.iloc[2][::-1]) == pytest.approx([10])


def test_the_same_index_in_another_order_is_refused():
    with pytest.raises(ValueError, match="different orders"):
        linbench.fit(X, y[::-1])
    assert linbench.fit(X, y.set_axis(list("wxyz"))).coef == pytest.approx([2, -1])
