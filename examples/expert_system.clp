; A bank's loan desk, written by hand. Load the exported model first: it defines the risk_ names.

(deftemplate applicant (slot name) (slot age) (slot income) (slot debt) (slot job) (slot late))
(deftemplate letter (slot name) (slot verdict) (multislot reasons))

(defrule refuse-minors "Policy comes first: the model is not even asked."
  (applicant (name ?name) (age ?age&:(< ?age 18)))
  =>
  (assert (letter (name ?name) (verdict "refused") (reasons "under 18"))))

(defrule ask-the-model "Put the application in the model's terms."
  (applicant (name ?name) (age ?age&:(>= ?age 18))
    (income ?income) (debt ?debt) (job ?job) (late ?late))
  =>
  (assert (risk_case (id ?name))
          (risk_observation (case ?name) (name "job") (value ?job))
          (risk_observation (case ?name) (name "late payments") (value ?late)))
  (if (> ?income 0) then
    (assert (risk_observation (case ?name) (name "debt ratio") (value (/ ?debt ?income))))))

(deffunction reasons-for (?name ?risk)
  "The learned rules that gave points to this level of risk."
  (bind ?texts (create$))
  (do-for-all-facts ((?rule risk_fired))
    (and (eq ?rule:case ?name) (eq (nth$ 1 ?rule:points) ?risk) (> (nth$ 2 ?rule:points) 0))
    (bind ?texts (create$ ?texts ?rule:text)))
  ?texts)

(defrule grant
  (risk_prediction (case ?name) (label "low"))
  =>
  (assert (letter (name ?name) (verdict "granted") (reasons "low risk"))))

(defrule refer
  (risk_prediction (case ?name) (label "medium"))
  =>
  (assert (letter (name ?name) (verdict "referred to a loan officer")
                  (reasons "medium risk" (reasons-for ?name "medium")))))

(defrule refuse
  (risk_prediction (case ?name) (label "high"))
  =>
  (assert (letter (name ?name) (verdict "refused")
                  (reasons "high risk" (reasons-for ?name "high")))))

(defrule return-the-form
  (risk_problem (case ?name) (name ?field) (message ?message))
  =>
  (assert (letter (name ?name) (verdict "returned") (reasons (str-cat ?field ": " ?message)))))
