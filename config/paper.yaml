# The paper's full set-up (its Appendix D). config/README.md lists every key.
name: paper
datasets: [mnist, fashion-mnist, emnist, cifar100]
seeds: [0]
etas: [0, 0.11, 0.22, 0.33, 0.44, 0.56, 0.67, 0.78, 0.89, 1]
protocols: [released, printed]
methods: [exp-smoothing, london, catoni, bernstein]
policies: [gaussian, mixed-logit]
delta: 0.05
logger:
  fraction: 0.05
  epochs: 10
  batch_size: 128
  learning_rate: 0.1
  weight_decay: 1.0e-6
optimiser:
  epochs: 20
  batch_size: 128
  learning_rate: 0.001 # the authors' code; the paper's text says 0.1
sweep:
  most_seeds: null
  values: 20
  skip: [cifar100]
principles:
  most_seeds: null
  weights: [1.0e-5, 1.0e-4, 1.0e-3, 1.0e-2, 1.0e-1]
  skip: [mnist, emnist, cifar100]
corrections:
  su: [10, 100, 10000]
  metelli: [0.001, 0.01, 0.1]
  skip: [cifar100]
ablation:
  most_seeds: null
  methods: [exp-smoothing, london, catoni, bernstein]
  learning_rate_factor: 100
  skip: [fashion-mnist, emnist, cifar100]
certificates:
  most_seeds: null
  skip: [fashion-mnist, emnist, cifar100]
selection:
  most_seeds: null
  logs: 100
deployments:
  most_seeds: null
  rows: 40000
online:
  actions: 1000
  switching: {rounds: 50000, seeds: 5}
  adversaries: {rounds: 10000, seeds: 3}
  growth: {horizons: [250, 1000, 4000, 16000], seeds: 2}
  rank: {rounds: 5000, seeds: 3, ranks: [2, 4, 6, 8, 12, 16, 20]}
  exploration: {rounds: 10000, seeds: 4}
  routing: {rounds: 6000, seeds: 2, side: 12}
  quadratic: {rounds: 4000, seeds: 3}
  contextual: {rounds: 20000, seeds: 2, skip: [emnist, cifar100]}
