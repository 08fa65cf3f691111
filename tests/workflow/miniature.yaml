name: mini
datasets: [digits]
seeds: [0]
etas: [0, 0.3, 1]
protocols: [released]
methods: [exp-smoothing, catoni]
policies: [gaussian]
sources:
  digits:
    rounds: 3000
    logger: {epochs: 50}
    optimiser: {epochs: 5, batch_size: 100, learning_rate: 0.05}
sweep: {values: 2}
principles: {weights: [1.0e-4]}
corrections: {su: [10, 100], metelli: [0.01]}
coverage: {logs: 1, rows: 200, repeats: 2}
certificates: {methods: [exp-smoothing, su, {name: auto, effort: fast}]}
leaderboard: {etas: [1], methods: [auto-fast, vw, econml, exp-smoothing, catoni]}
selection: {etas: [1], confused: [0], rows: [500], logs: 2, shares: [0.05], methods: [catoni]}
deployments: {etas: [0.3], rows: 1000, rounds: [2], methods: [catoni, london]}
online: {contextual: {rounds: 200}}
