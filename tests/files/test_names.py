"""What sources are called in results and messages. Nothing here connects to anything."""

from pathlib import Path

import pandas as pd
import pytest

import logloss
from logloss.cli.app import run
from logloss.sources.files.addresses import redacted

TABLE = pd.DataFrame({"id": range(4), "day": [1, 1, 2, 2], "label": [1, 0, 1, 0], "p": [0.9, 0.2, 0.6, 0.3]})
ADDRESS = "postgresql://someone:Hunter2x@127.0.0.1:1/db"


@pytest.mark.parametrize("ending", ["", "/", "/*/*.parquet", "/day=*"])
def test_a_model_is_named_after_its_folder(ending, tmp_path):
    for name, power in (("old", 2), ("new", 1)):
        TABLE.assign(p=TABLE.p**power).to_parquet(tmp_path / name, partition_cols=["day"])
    sources = [f"{tmp_path}/{name}{ending}" for name in ("old", "new")]
    assert {model.name for model in logloss.compare_table(*sources, id="id", reference="old").models} == {"old", "new"}


@pytest.mark.parametrize(
    ("address", "right"),
    [
        ("postgresql://u:Hunter2xsecret=1@127.0.0.1/db", "postgresql://u@127.0.0.1/db"),
        ("postgresql://127.0.0.1:5432/db?password=Hun&te@r 2x", "postgresql://127.0.0.1:5432/db"),
        ("postgresql:/u:Hunter2x@127.0.0.1/db", "postgresql:/u@127.0.0.1/db"),
        ("memory://bucket/token=1/day=2/p.parquet", "memory://bucket/token=1/day=2/p.parquet"),
    ],
)
def test_only_secrets_are_hidden(address, right):
    assert redacted(address) == right


def test_an_address_in_the_wrong_place_shows_no_password(tmp_path, capsys):
    TABLE.assign(q=0.5).to_csv(path := tmp_path / "p.csv")
    for arguments in ([ADDRESS], ["compare", path, "--reference", ADDRESS], ["score", path, "--truth", ADDRESS]):
        assert run(list(map(str, arguments))) == 2
        assert "Hunter" not in capsys.readouterr().err
    with pytest.raises(logloss.InputError) as refused:
        logloss.evaluate_table(Path(ADDRESS))
    assert "Hunter" not in str(refused.value)
