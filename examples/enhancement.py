"""Find how typical each flower is of its species, then predict labels with LIEML."""

from sklearn.datasets import load_iris, make_multilabel_classification
from sklearn.metrics import label_ranking_average_precision_score

import ruleml

iris = load_iris(as_frame=True)
species = iris.target_names[iris.target]
degrees = ruleml.LabelEnhancer().set_output(transform="pandas").fit_transform(iris.data, species)
ranked = iris.data.join(degrees.round(1))[species == "virginica"].sort_values("virginica")
print("The least and the most typical virginica:")
print(ranked.iloc[[0, 1, -2, -1]].to_string())

X, Y = make_multilabel_classification(600, allow_unlabeled=False, random_state=0)
clf = ruleml.LIEMLClassifier().fit(X[:400], Y[:400])
precision = label_ranking_average_precision_score(Y[400:], clf.predict_proba(X[400:]))
print(f"\nAverage precision on new rows: {precision:.3f}")
print(ruleml.explain(clf, X[400:401])[0])
