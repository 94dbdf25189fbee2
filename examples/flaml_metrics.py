"""Weighted F1 and specificity in FLAML's custom-metric form. Both return a loss."""

from sklearn.metrics import confusion_matrix, f1_score


def weighted_f1(X_val, y_val, estimator, labels, X_train, y_train, weight_val=None, *args):
    f1 = f1_score(y_val, estimator.predict(X_val), average="weighted", sample_weight=weight_val)
    return 1 - f1, {"weighted_f1": f1}


def specificity(X_val, y_val, estimator, labels, X_train, y_train, *args):
    tn, fp, _, _ = confusion_matrix(y_val, estimator.predict(X_val), labels=labels).ravel()
    return fp / (tn + fp), {"specificity": tn / (tn + fp)}
