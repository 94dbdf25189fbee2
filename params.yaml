# The score that the project's model is optimised for.
objective: f1
# Trained side by side, so that switching among them trains nothing.
objectives: [accuracy, f1, roc_auc, log_loss]
# Also: positive, task, test (a file); id, group, time, weight (columns); drop, keep (lists).
data:
  path: data/credit.csv
  target: Status
  positive: bad
  key: [Price, Age, Amount, Seniority]
  slices: [Marital, Job, Age: [30, 40, 50]]
split:
  test_size: 0.25
  seed: 42
# The shared portfolio. Also: trials (0 for none), folds, time_budget, and learners
# (lightgbm, xgboost, forest, linear, or a function in stages/learners.py).
search:
  seed: 42
# Each objective's own step: trials, blend, threshold, and settings for FLAML's AutoML.fit,
# such as  flaml: {max_iter: 50, estimator_list: [lgbm, rf]}
train: {}
# Your own scores, such as  cost: {cost: {false_positive: 1, false_negative: 5}}
scores: {}
# Optional stages: learning_curve, complexity_curve.
studies: []
# More rules for `metricshift check`, such as  recall: {margin: 0.01, min: 0.6}
check: {}
