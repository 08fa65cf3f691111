"""`auto`, the default learner: several models, compared inside the training rows.

`lineup` fits the candidates, from the simplest to the most complex:

    best-action         one action for everyone, by self-normalised IPS less a standard error
    reward-model        a logistic model, with weights that all actions share and weights for each. Validation picks an
                        L2 penalty, which is then eased on the large weights, and so approaches an L1 penalty.
    blend               for sparse features: that model, plus a softmax of the rewarded actions
    network             a sigmoid for each action. Noisy rewards are soon overfitted, so it tries ever longer runs.
    softmax-network     the same, for logs in which about one action is right
    trees               a booster for each action. Their total is capped for speed, so many actions leave no room.
    a+b                 the most accurate model's mean with the one that helps it most

`choice` takes the simplest that is within noise of the best. If that plays actions which the logger hardly takes, a
"covered" version competes, whose predictions are multiplied by p/(p + τ) for the logger's fitted probability p. If
it is a single action, although the logger seems to know which action suits a context, an "imitation" of the logger
competes. Every row teaches that, however few the rewards are.
"""
