# A short run on embedded data. config/README.md lists every key.
name: default
datasets: [digits]
seeds: [0, 1]
etas: [0, 0.11, 0.22, 0.33, 0.44, 0.56, 0.67, 0.78, 0.89, 1]
protocols: [released, printed]
methods: [exp-smoothing, london, catoni, bernstein]
policies: [gaussian, mixed-logit]
sweep:
  values: 7
  most_seeds: 1
principles:
  weights: [1.0e-5, 1.0e-3, 1.0e-1]
  most_seeds: 1
ablation:
  most_seeds: 1
certificates:
  most_seeds: 1
selection:
  logs: 20
  most_seeds: 1
deployments:
  most_seeds: 1
