import pytest

from heldout.code.catalogue import LIBRARIES_BY_PACKAGE
from tests.catalogue.signatures import list_library_errors, list_table_method_errors

# These belong to packages that share a module of the catalogue with an installed one.
NOT_INSTALLED = """SFTConfig DPOConfig tensorflow_datasets.load
    Dataset.from_tensor_slices Dataset.zip
    PeftModel.from_pretrained get_peft_model prepare_model_for_kbit_training Accelerator"""
PACKAGES = """xgboost lightgbm catboost prophet sktime statsforecast optuna hyperopt
    pyspark torch lightning transformers datasets keras"""


@pytest.mark.slow
@pytest.mark.parametrize("package", PACKAGES.split())
def test_entries_match_installed_signatures(package):
    pytest.importorskip(package)
    assert list_library_errors(LIBRARIES_BY_PACKAGE[package], skipped=NOT_INSTALLED.split()) == []


@pytest.mark.slow
def test_statsmodels_entries_match_its_models_and_results():
    results = pytest.importorskip("statsmodels.tsa.statespace.mlemodel").MLEResults
    regression_results = pytest.importorskip("statsmodels.regression.linear_model").OLSResults

    def get_result_class(entry):
        return results if "forecaster" in entry.traits else regression_results

    assert list_library_errors(LIBRARIES_BY_PACKAGE["statsmodels"], get_result_class) == []


def test_spark_table_methods_match_installed_signatures():
    sql = pytest.importorskip("pyspark.sql")
    classes = [sql.DataFrame, sql.DataFrameReader]
    assert list_table_method_errors(LIBRARIES_BY_PACKAGE["pyspark"], classes) == []
