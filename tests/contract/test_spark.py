"""The contract by way of a Spark DataFrame. It is one file so that only one test process has to start Spark."""

# ruff: noqa: F401
from contract.test_bad_input import test_bad_input, test_the_first_bad_row_is_named
from contract.test_class_order import test_class_order
from contract.test_findings import (
    test_a_comparison_has_each_models_findings,
    test_a_comparison_says_when_the_clip_decides,
    test_calibration,
    test_comparison,
    test_explanation,
    test_findings,
)
from contract.test_properties import (
    test_a_whole_weight_is_a_repeated_row,
    test_ignoring_is_leaving_out_whatever_the_row_holds,
    test_labels_are_one_hot_rows,
    test_logits_are_log_probabilities_up_to_a_shift,
    test_one_column_is_two,
    test_renaming_labels,
    test_row_order,
    test_the_loss_is_exact,
    test_the_whole_summary_is_the_same,
)
from contract.ways import SparkFrame

WAYS = [SparkFrame]
