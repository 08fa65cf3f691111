"""`auto`, the default learner: several models, compared inside the training rows."""
