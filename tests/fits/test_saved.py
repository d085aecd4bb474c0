"""A saved fit treats new data as it treated the data that it was fitted on."""

import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import linbench

RELEASED = Path(__file__).parent / "released"  # written by linbench 0.1.0
HOMES = pd.read_csv(RELEASED / "homes.csv")
X, PRICE = HOMES.drop(columns="price"), HOMES.price
DEAR = np.where(PRICE.median() < PRICE, "dear", "=cheap")


@pytest.fixture
def predict(cli, tmp_path):
    def run(fit, text, *options, name="new.csv"):
        if isinstance(fit, linbench.Fit):
            fit.save(tmp_path / "saved.json")
            fit = tmp_path / "saved.json"
        (tmp_path / name).write_text(text)
        done = cli("predict", fit, "--data", tmp_path / name, *options)
        return done.stderr if done.returncode == 2 else pd.read_csv(io.StringIO(done.stdout))

    return run


@pytest.mark.parametrize(
    "arguments",
    [
        {"y": PRICE},
        {"y": PRICE, "intercept": False, "dtype": "float32"},
        {"y": pd.DataFrame({"z": PRICE, "a": -PRICE}), "l2": 0.1},
        {"y": DEAR, "loss": "logistic", "l2": 0.1},
        {"y": np.arange(40) % 11 - 2, "loss": "softmax", "l2": 0.1},
        {"y": PRICE, "model": linbench.MLP((3,)), "method": linbench.SGD(0.01, epochs=2)},
    ],
)
@pytest.mark.parametrize("table", [X, X.set_axis([7, 8, 9], axis=1), X.iloc[:, :2].to_numpy()])
def test_a_fit_comes_back_as_it_was_even_with_its_keys_sorted(tmp_path, table, arguments):
    fit = linbench.fit(table, **arguments)
    fit.save(tmp_path)
    saved = json.loads((tmp_path / "fit.json").read_text())
    (tmp_path / "fit.json").write_text(json.dumps(saved, sort_keys=True))
    loaded = linbench.load_fit(tmp_path)
    assert saved["format"] == 1 and (loaded.predict(table) == fit.predict(table)).all()
    assert (loaded.features, loaded.objective, repr(loaded)) == (
        fit.features,
        fit.objective,
        repr(fit),
    )
    if fit.std_errors is not None:
        pd.testing.assert_frame_equal(loaded.summary(), fit.summary())


@pytest.mark.parametrize("degree", [1, 2])
def test_the_released_file_opens_whole(predict, tmp_path, degree):
    file = RELEASED / f"degree-{degree}.json"
    saved, fit = json.loads(file.read_text()), linbench.load_fit(file)
    predicted = predict(file, HOMES.to_csv(index=False)).prediction
    assert ((predicted - PRICE) ** 2).mean() == pytest.approx(saved["train"]["mse"], rel=1e-7)
    np.testing.assert_allclose(fit.predict(HOMES), predicted)
    assert "Oslo" in predict(file, "area,a=b,city\n50,1,Oslo\n")
    fit.save(tmp_path)
    assert json.loads((tmp_path / "fit.json").read_text()).items() >= saved.items()


def test_a_command_saves_its_powers_centres_and_categories(cli, predict, tmp_path):
    table = HOMES.assign(year=1990 + np.arange(40) % 13, zone=np.arange(40) % 2, same="one")
    table.to_csv(tmp_path / "old.csv", index=False)
    options = ["--target", "price", "--degree", "2", "--categorical", "zone", "--out"]
    saved = json.loads(
        cli("fit", "--data", tmp_path / "old.csv", *options, tmp_path, "--json").stdout
    )
    assert "(year-1996)^2" in saved["coef"] and "zone=1" in saved["coef"]
    new = table[["zone", "year", "city", "a=b", "area"]].rename(columns=str.upper)
    predicted = predict(tmp_path, new.to_csv(index=False, sep=";", decimal=",")).prediction
    assert ((predicted - PRICE) ** 2).mean() == pytest.approx(saved["train"]["mse"], rel=1e-6)
    assert predict(tmp_path, new[5:6].to_csv(index=False)).prediction[0] == pytest.approx(
        predicted[5]
    )


def test_a_row_with_a_gap_keeps_its_place(predict):
    fit = linbench.fit(X, PRICE)
    text = "area,a=b,city\n50,1,Bern\n,1,Bern\n50,1,\n,,\n50,NA,bern\n50,1, BERN\n,,\n\n"
    predicted = predict(fit, text).prediction
    assert predicted.isna().tolist() == [False, True, True, True, True, False, True]
    assert predicted[0] == predicted[5] == pytest.approx(fit.coef[:2] @ [50, 1] + fit.intercept)
    np.testing.assert_allclose(fit.predict(pd.read_csv(io.StringIO(text))), predicted)

    classifier = linbench.fit(X, DEAR, loss="logistic", l2=0.1)
    labels = predict(classifier, text, "--probabilities")
    assert labels.prediction[0] == "'=cheap" and labels.iloc[1].isna().all()
    assert classifier.predict(pd.read_csv(io.StringIO(text)))[:2].tolist() == ["=cheap", None]


@pytest.mark.parametrize("text", ["day\n5\nNA\n6.5\n", "x1,z\n5,a\n,b\n6.5,c", "5\n\n6.5\n"])
def test_one_unnamed_feature(predict, text):
    predicted = predict(linbench.fit([1, 2, 3, 4], [2, 5, 6, 9]), text).prediction
    np.testing.assert_allclose(predicted, [11, np.nan, 14.3])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("area,a=b,city\n50,1,Oslo\n", "'Oslo', but the model was fitted on the levels"),
        ("areas,a=b,city\n50,1,Bern\n", "missing: there is no column 'area'; did you mean"),
        ("area,a=b,city\nlarge,1,Bern\n", "'large' is not a number"),
        ("area,a=b,city\n", "no rows"),
    ],
)
def test_bad_rows_are_named(predict, text, message):
    assert message in predict(RELEASED / "degree-1.json", text)


def test_another_unit_is_refused(cli, predict, tmp_path):
    (tmp_path / "old.csv").write_text("mass,y\n1 kg,2\n2 kg,5\n3 kg,6\n4 kg,9\n")
    cli("fit", "--data", tmp_path / "old.csv", "--target=y", "--out", tmp_path)
    assert predict(tmp_path, "id,mass\na,5 kg\n").prediction[0] == pytest.approx(11)
    assert "was fitted in 'kg'" in predict(tmp_path, "id,mass\na,5000 g\n")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[", "not JSON"),
        ("{}", "no parameters"),
        ('{"coef": 1, "format": 2}', "upgrade"),
        ('{"coef": {}}', "damaged"),
    ],
)
def test_a_bad_file_is_named(tmp_path, text, message):
    (tmp_path / "fit.json").write_text(text)
    with pytest.raises(ValueError, match=message):
        linbench.load_fit(tmp_path)


@pytest.mark.parametrize(
    ("table", "text", "expected"),
    [
        ({"body mass": [1, 2, 3, 4]}, "Body Mass\n5\n\n6,5\n", [11, np.nan, 14.3]),
        ({"side": ["a b", "a b", "c", "c"]}, "side\nc\na b\nc\n", [7.5, 3.5, 7.5]),
        ({"side": ["a", None, "c", "c"]}, "side,y\n,1\na,\nc,\n", [5, 2, 7.5]),
        ({"is_late": [False, False, True, True]}, "id,is_late\n1,True\n2,FALSE\n", [7.5, 3.5]),
        (
            {"x": [1, 2, 3, 4]},
            "id,x\na,5\nb,1\nTotal,6\nFrom the archive,\n",
            [11, 2.2, np.nan, np.nan],
        ),
    ],
)
def test_files_of_one_feature(predict, table, text, expected):
    fit = linbench.fit(pd.DataFrame(table), [2, 5, 6, 9])
    np.testing.assert_allclose(predict(fit, text).prediction, expected)


def test_a_header_that_may_be_a_row_is_refused(predict):
    assert "--header" in predict(linbench.fit([1, 2, 3], [2, 5, 6]), "0\n5\n")
