"""Write out-of-fold predictions of two models on two of scikit-learn's data sets: python examples/make_examples.py"""

from pathlib import Path

import pandas as pd
from sklearn.datasets import load_breast_cancer, load_digits
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

HERE = Path(__file__).parent
MODELS = {
    "logistic": make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000)),
    "forest": RandomForestClassifier(300, random_state=0),
}


def predictions(model, features, labels):
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    return cross_val_predict(model, features, labels, cv=folds, method="predict_proba")


cancer, digits = load_breast_cancer(as_frame=True), load_digits()
diagnosis = cancer.target_names[cancer.target]
size = pd.qcut(cancer.data["mean radius"], 3, labels=["small", "medium", "large"])

for name, model in MODELS.items():
    malignant = predictions(model, cancer.data, diagnosis == "malignant")[:, 1]
    tables = {
        "cancer": pd.DataFrame({"size": size, "label": diagnosis, "p_malignant": malignant}),
        "digits": pd.DataFrame(predictions(model, digits.data, digits.target))
        .add_prefix("p_")
        .assign(label=digits.target),
    }
    for data, table in tables.items():
        (HERE / data).mkdir(exist_ok=True)
        table.to_csv(HERE / data / f"{name}.csv", index_label="id", float_format="%.7g")
