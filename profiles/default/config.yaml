# Snakemake applies this over any --profile, so cores and executors stay out of it.
scheduler: greedy
rerun-incomplete: true
# Not `code`: each rule has a digest of its code among its params, which ignores comments and follows imports.
rerun-triggers: [mtime, params, input, software-env]
