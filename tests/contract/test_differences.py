"""The list of differences on purpose stays true to the cases."""

from contract import test_bad_input, test_class_order
from contract.differences import ON_PURPOSE


def test_each_difference_names_one_case_and_changes_its_outcome():
    assert not test_bad_input.CASES.keys() & test_class_order.CASES.keys()
    cases = test_bad_input.CASES | test_class_order.CASES
    for outcomes in ON_PURPOSE.values():
        assert [name for name, outcome in outcomes.items() if outcome == cases[name].outcome] == []
