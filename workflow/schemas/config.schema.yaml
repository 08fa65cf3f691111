# Made from banditcert.experiments.config by `make format`.
$schema: https://json-schema.org/draft/2020-12/schema
description: config/README.md describes each key.
$defs:
  Ablation:
    additionalProperties: false
    properties:
      skip:
        default: []
        items: {pattern: '^\w[\w.-]*$', type: string}
        type: array
      most_seeds:
        anyOf:
        - {exclusiveMinimum: 0, type: integer}
        - {type: 'null'}
        default: null
      methods:
        default: [exp-smoothing]
        items: {type: string}
        minItems: 1
        type: array
      learning_rate_factor: {default: 100, exclusiveMinimum: 0, type: number}
    title: Ablation
    type: object
  Ball:
    additionalProperties: false
    properties:
      rounds: {default: 250, maximum: 10000000, minimum: 200, type: integer}
      seeds: {default: 2, exclusiveMinimum: 0, type: integer}
    title: Ball
    type: object
  Certificates:
    additionalProperties: false
    properties:
      skip:
        default: []
        items: {pattern: '^\w[\w.-]*$', type: string}
        type: array
      most_seeds:
        anyOf:
        - {exclusiveMinimum: 0, type: integer}
        - {type: 'null'}
        default: null
      methods:
        default: [exp-smoothing, london, catoni, bernstein, log-smoothing, implicit-exploration, smoothing-principle, london-principle,
          su, metelli, ips, self-normalised, doubly-robust, weighted-likelihood, auto]
        items:
          anyOf:
          - {type: string}
          - {$ref: '#/$defs/MethodWithOptions'}
        minItems: 1
        type: array
    title: Certificates
    type: object
  Contextual:
    additionalProperties: false
    properties:
      rounds: {default: 1500, maximum: 10000000, minimum: 200, type: integer}
      seeds: {default: 1, exclusiveMinimum: 0, type: integer}
      skip:
        default: []
        items: {type: string}
        type: array
    title: Contextual
    type: object
  Corrections:
    additionalProperties: false
    properties:
      skip:
        default: []
        items: {pattern: '^\w[\w.-]*$', type: string}
        type: array
      most_seeds:
        anyOf:
        - {exclusiveMinimum: 0, type: integer}
        - {type: 'null'}
        default: null
      su:
        default: [10, 100, 10000]
        items: {exclusiveMinimum: 0, type: number}
        minItems: 1
        type: array
      metelli:
        default: [0.001, 0.01, 0.1]
        items: {exclusiveMaximum: 1, exclusiveMinimum: 0, type: number}
        minItems: 1
        type: array
      validation: {default: 0.2, exclusiveMaximum: 1, exclusiveMinimum: 0, type: number}
    title: Corrections
    type: object
  Coverage:
    additionalProperties: false
    properties:
      logs: {default: 100, exclusiveMinimum: 0, type: integer}
      rows: {default: 2000, minimum: 100, type: integer}
      repeats: {default: 2000, exclusiveMinimum: 0, type: integer}
    title: Coverage
    type: object
  Deployments:
    additionalProperties: false
    properties:
      skip:
        default: []
        items: {pattern: '^\w[\w.-]*$', type: string}
        type: array
      most_seeds:
        anyOf:
        - {exclusiveMinimum: 0, type: integer}
        - {type: 'null'}
        default: null
      etas:
        default: [0.11]
        items: {minimum: 0, type: number}
        minItems: 1
        type: array
      rows: {default: 10000, exclusiveMinimum: 0, type: integer}
      rounds:
        default: [1, 2, 4, 8]
        items: {exclusiveMinimum: 0, type: integer}
        minItems: 1
        type: array
      floor: {default: 0.05, maximum: 1, minimum: 0, type: number}
      methods:
        default: [auto, exp-smoothing, london, catoni, bernstein, log-smoothing]
        items:
          anyOf:
          - {type: string}
          - {$ref: '#/$defs/MethodWithOptions'}
        minItems: 1
        type: array
    title: Deployments
    type: object
  Games:
    additionalProperties: false
    properties:
      rounds: {default: 750, maximum: 10000000, minimum: 200, type: integer}
      seeds: {default: 2, exclusiveMinimum: 0, type: integer}
    title: Games
    type: object
  Growth:
    additionalProperties: false
    properties:
      horizons:
        default: [200, 400, 800]
        items: {maximum: 10000000, minimum: 200, type: integer}
        minItems: 2
        type: array
      seeds: {default: 1, exclusiveMinimum: 0, type: integer}
    title: Growth
    type: object
  Leaderboard:
    additionalProperties: false
    properties:
      skip:
        default: []
        items: {pattern: '^\w[\w.-]*$', type: string}
        type: array
      most_seeds:
        anyOf:
        - {exclusiveMinimum: 0, type: integer}
        - {type: 'null'}
        default: null
      etas:
        anyOf:
        - items: {minimum: 0, type: number}
          minItems: 1
          type: array
        - {type: 'null'}
        default: null
      methods:
        default: [auto, auto-fast, vw, econml, exp-smoothing, london, catoni, bernstein, log-smoothing]
        items: {type: string}
        minItems: 1
        type: array
    title: Leaderboard
    type: object
  LoggerConfig:
    additionalProperties: false
    properties:
      epochs:
        anyOf:
        - {exclusiveMinimum: 0, type: integer}
        - {type: 'null'}
        default: 10
      batch_size: {default: 128, exclusiveMinimum: 0, type: integer}
      learning_rate: {default: 0.1, exclusiveMinimum: 0, type: number}
      fraction:
        anyOf:
        - {exclusiveMaximum: 1, exclusiveMinimum: 0, type: number}
        - {type: 'null'}
        default: 0.05
      weight_decay: {default: 1.0e-06, minimum: 0, type: number}
    title: LoggerConfig
    type: object
  MethodWithOptions:
    additionalProperties: true
    description: Every other key is an option of the method. A list of values is a sweep.
    properties:
      name: {type: string}
    required: [name]
    title: MethodWithOptions
    type: object
  OnlineConfig:
    additionalProperties: false
    properties:
      actions: {default: 200, maximum: 100000, minimum: 20, type: integer}
      learners:
        default: []
        items: {type: string}
        type: array
      switching: {$ref: '#/$defs/Games'}
      adversaries: {$ref: '#/$defs/Games'}
      growth: {$ref: '#/$defs/Growth'}
      rank: {$ref: '#/$defs/Ranks'}
      exploration: {$ref: '#/$defs/Games'}
      routing: {$ref: '#/$defs/Routing'}
      quadratic: {$ref: '#/$defs/Ball'}
      contextual: {$ref: '#/$defs/Contextual'}
    title: OnlineConfig
    type: object
  OptimiserConfig:
    additionalProperties: false
    description: None is left to the size of the dataset.
    properties:
      epochs:
        anyOf:
        - {exclusiveMinimum: 0, type: integer}
        - {type: 'null'}
        default: 20
      batch_size: {default: 128, exclusiveMinimum: 0, type: integer}
      learning_rate:
        anyOf:
        - {exclusiveMinimum: 0, type: number}
        - {type: 'null'}
        default: 0.001
    title: OptimiserConfig
    type: object
  OwnLog:
    additionalProperties: false
    description: A user's log. It has a key for each option of `read_log`, and these, which say where it is and how to learn.
    properties:
      action:
        anyOf:
        - {type: string}
        - {type: 'null'}
        default: null
      reward:
        anyOf:
        - {type: string}
        - {type: 'null'}
        default: null
      propensity:
        anyOf:
        - {type: string}
        - {type: 'null'}
        default: null
      features:
        anyOf:
        - items: {type: string}
          type: array
        - {type: 'null'}
        default: null
      ignore:
        anyOf:
        - items: {type: string}
          type: array
        - {type: 'null'}
        default: null
      outcomes:
        anyOf:
        - items: {type: string}
          type: array
        - {type: 'null'}
        default: null
      categorical:
        anyOf:
        - items: {type: string}
          type: array
        - {type: 'null'}
        default: null
      reward_range:
        anyOf:
        - maxItems: 2
          minItems: 2
          prefixItems:
          - {type: number}
          - {type: number}
          type: array
        - {type: 'null'}
        default: null
      clip:
        anyOf:
        - {type: number}
        - {const: auto, type: string}
        - {type: 'null'}
        default: null
      lower_is_better:
        anyOf:
        - {type: boolean}
        - {type: 'null'}
        default: null
      group:
        anyOf:
        - {const: false, type: boolean}
        - {type: string}
        - {type: 'null'}
        default: null
      per:
        anyOf:
        - {type: string}
        - {type: 'null'}
        default: null
      time:
        anyOf:
        - {const: false, type: boolean}
        - {type: string}
        - {type: 'null'}
        default: null
      weight:
        anyOf:
        - {const: false, type: boolean}
        - {type: string}
        - {type: 'null'}
        default: null
      position:
        anyOf:
        - {const: false, type: boolean}
        - {type: string}
        - {type: 'null'}
        default: null
      request:
        anyOf:
        - {const: false, type: boolean}
        - {type: string}
        - {type: 'null'}
        default: null
      list_propensity:
        anyOf:
        - {const: false, type: boolean}
        - {type: string}
        - {type: 'null'}
        default: null
      shares:
        anyOf:
        - {const: equal, type: string}
        - additionalProperties: {minimum: 0, type: number}
          type: object
        - {type: 'null'}
        default: null
      estimated:
        anyOf:
        - {type: boolean}
        - {type: 'null'}
        default: null
      min_propensity:
        anyOf:
        - {exclusiveMinimum: 0, type: number}
        - {type: 'null'}
        default: null
      action_range:
        anyOf:
        - maxItems: 2
          minItems: 2
          prefixItems:
          - {type: number}
          - {type: number}
          type: array
        - {type: 'null'}
        default: null
      density:
        anyOf:
        - {const: false, type: boolean}
        - {type: string}
        - {type: 'null'}
        default: null
      min_density:
        anyOf:
        - {exclusiveMinimum: 0, type: number}
        - {type: 'null'}
        default: null
      items:
        anyOf:
        - {format: path, type: string}
        - {type: 'null'}
        default: null
      candidates:
        anyOf:
        - {const: false, type: boolean}
        - {type: string}
        - {type: 'null'}
        default: null
      format:
        anyOf:
        - {type: string}
        - {type: 'null'}
        default: null
      since:
        anyOf:
        - {type: string}
        - {type: 'null'}
        default: null
      until:
        anyOf:
        - {type: string}
        - {type: 'null'}
        default: null
      path:
        anyOf:
        - {format: path, type: string}
        - items: {format: path, type: string}
          minItems: 1
          type: array
      methods:
        default: [auto, rules, exp-smoothing, london, catoni, bernstein, log-smoothing, implicit-exploration, smoothing-principle,
          london-principle, su, metelli]
        items:
          anyOf:
          - {type: string}
          - {$ref: '#/$defs/MethodWithOptions'}
        minItems: 1
        type: array
      effort:
        default: default
        enum: [fast, default]
        type: string
      depth: {default: 2, exclusiveMinimum: 0, type: integer}
      action_costs:
        anyOf:
        - additionalProperties: {minimum: 0, type: number}
          type: object
        - {type: 'null'}
        default: null
      control:
        anyOf:
        - {type: string}
        - {type: 'null'}
        default: null
      guardrails:
        anyOf:
        - items: {type: string}
          type: array
        - {type: 'null'}
        default: null
      hidden_bias:
        anyOf:
        - {minimum: 1, type: number}
        - {type: 'null'}
        default: null
      independent_positions: {default: false, type: boolean}
      treat_at_most:
        anyOf:
        - {minimum: 0, type: number}
        - {type: 'null'}
        default: null
      budget:
        anyOf:
        - {minimum: 0, type: number}
        - {type: 'null'}
        default: null
      baseline:
        anyOf:
        - enum: [logger, best-action]
          type: string
        - {type: 'null'}
        default: null
      baseline_action:
        anyOf:
        - {type: string}
        - {type: 'null'}
        default: null
      baseline_policy:
        anyOf:
        - {format: path, type: string}
        - {type: 'null'}
        default: null
      trial_share:
        anyOf:
        - {exclusiveMaximum: 1, exclusiveMinimum: 0, type: number}
        - {type: 'null'}
        default: null
    required: [path]
    title: OwnLog
    type: object
  Principles:
    additionalProperties: false
    properties:
      skip:
        default: []
        items: {pattern: '^\w[\w.-]*$', type: string}
        type: array
      most_seeds:
        anyOf:
        - {exclusiveMinimum: 0, type: integer}
        - {type: 'null'}
        default: null
      weights:
        default: [1.0e-05, 0.0001, 0.001, 0.01, 0.1]
        items: {exclusiveMinimum: 0, type: number}
        minItems: 1
        type: array
    title: Principles
    type: object
  Ranks:
    additionalProperties: false
    properties:
      rounds: {default: 750, maximum: 10000000, minimum: 200, type: integer}
      seeds: {default: 2, exclusiveMinimum: 0, type: integer}
      ranks:
        default: [2, 4, 8, 16]
        items: {maximum: 20, minimum: 1, type: integer}
        minItems: 1
        type: array
    title: Ranks
    type: object
  Routing:
    additionalProperties: false
    properties:
      rounds: {default: 400, maximum: 10000000, minimum: 200, type: integer}
      seeds: {default: 2, exclusiveMinimum: 0, type: integer}
      side: {default: 4, maximum: 12, minimum: 2, type: integer}
    title: Routing
    type: object
  Selection:
    additionalProperties: false
    properties:
      skip:
        default: []
        items: {pattern: '^\w[\w.-]*$', type: string}
        type: array
      most_seeds:
        anyOf:
        - {exclusiveMinimum: 0, type: integer}
        - {type: 'null'}
        default: null
      etas:
        default: [0.11, 1.0]
        items: {minimum: 0, type: number}
        minItems: 1
        type: array
      confused:
        default: [0.0, 0.3]
        items: {maximum: 1, minimum: 0, type: number}
        minItems: 1
        type: array
      rows:
        default: [2000]
        items: {minimum: 100, type: integer}
        minItems: 1
        type: array
      logs: {default: 100, minimum: 2, type: integer}
      shares:
        default: [0.01, 0.04, 0.16, 0.64]
        items: {exclusiveMaximum: 1, exclusiveMinimum: 0, type: number}
        minItems: 1
        type: array
      methods:
        default: [exp-smoothing, london, catoni, bernstein, log-smoothing, implicit-exploration]
        items:
          anyOf:
          - {type: string}
          - {$ref: '#/$defs/MethodWithOptions'}
        minItems: 1
        type: array
    title: Selection
    type: object
  Source:
    additionalProperties: false
    description: One dataset. Its `optimiser` and `logger` keys take precedence over the top-level ones.
    properties:
      path:
        anyOf:
        - {format: path, type: string}
        - {type: 'null'}
        default: null
      title:
        anyOf:
        - {pattern: '^[^\s=+\-@]', type: string}
        - {type: 'null'}
        default: null
      label_column: {default: label, type: string}
      test_fraction: {default: 0.2, exclusiveMaximum: 1, exclusiveMinimum: 0, type: number}
      features:
        default: raw
        enum: [raw, encoded, resnet50]
        type: string
      categorical:
        default: []
        items: {type: string}
        type: array
      ignore:
        default: []
        items: {type: string}
        type: array
      weights: {default: IMAGENET1K_V2, type: string}
      precision:
        default: float32
        enum: [float32, bfloat16]
        type: string
      image_size: {default: 224, maximum: 1024, minimum: 32, type: integer}
      shards:
        anyOf:
        - {exclusiveMinimum: 0, type: integer}
        - {type: 'null'}
        default: null
      rounds:
        anyOf:
        - {exclusiveMinimum: 0, type: integer}
        - {type: 'null'}
        default: null
      optimiser: {$ref: '#/$defs/OptimiserConfig'}
      logger: {$ref: '#/$defs/LoggerConfig'}
      reference:
        anyOf:
        - {format: path, type: string}
        - {type: 'null'}
        default: null
    title: Source
    type: object
  Sweep:
    additionalProperties: false
    properties:
      skip:
        default: []
        items: {pattern: '^\w[\w.-]*$', type: string}
        type: array
      most_seeds:
        anyOf:
        - {exclusiveMinimum: 0, type: integer}
        - {type: 'null'}
        default: null
      values: {default: 20, minimum: 2, type: integer}
    title: Sweep
    type: object
  Variation:
    additionalProperties: false
    description: Single settings of the objectives. Unset ones follow the protocol.
    properties:
      lambda_rule:
        anyOf:
        - enum: [released, printed]
          type: string
        - {type: 'null'}
        default: null
      mixed_logit_noise:
        anyOf:
        - enum: [shared, independent]
          type: string
        - {type: 'null'}
        default: null
      london_complexity:
        anyOf:
        - enum: [released, printed]
          type: string
        - {type: 'null'}
        default: null
      kl:
        anyOf:
        - enum: [exact, lemma-d1]
          type: string
        - {type: 'null'}
        default: null
      certificate:
        anyOf:
        - enum: [grid, any-lambda, any-alpha]
          type: string
        - {type: 'null'}
        default: null
    title: Variation
    type: object
additionalProperties: false
properties:
  name: {default: default, pattern: '^\w[\w.-]*$', type: string}
  datasets:
    default: [digits]
    items: {pattern: '^\w[\w.-]*$', type: string}
    minItems: 1
    type: array
  seeds:
    default: [0]
    items: {minimum: 0, type: integer}
    minItems: 1
    type: array
  etas:
    default: [0.0, 0.11, 0.22, 0.33, 0.44, 0.56, 0.67, 0.78, 0.89, 1.0]
    items: {minimum: 0, type: number}
    minItems: 1
    type: array
  protocols:
    default: [released, printed]
    items:
      enum: [released, printed]
      type: string
    minItems: 1
    type: array
  methods:
    default: [exp-smoothing, london, catoni, bernstein]
    items:
      anyOf:
      - {type: string}
      - {$ref: '#/$defs/MethodWithOptions'}
    minItems: 1
    type: array
  policies:
    default: [gaussian, mixed-logit]
    items:
      enum: [gaussian, mixed-logit, softmax]
      type: string
    minItems: 1
    type: array
  device:
    default: auto
    enum: [auto, cpu, cuda]
    type: string
  delta: {default: 0.05, exclusiveMaximum: 1, exclusiveMinimum: 0, type: number}
  held_out: {default: 0.3, exclusiveMaximum: 1, exclusiveMinimum: 0, type: number}
  downloads: {default: resources, format: path, type: string}
  sources:
    default: {}
    patternProperties:
      ^\w[\w.-]*$: {$ref: '#/$defs/Source'}
    type: object
  optimiser: {$ref: '#/$defs/OptimiserConfig'}
  logger: {$ref: '#/$defs/LoggerConfig'}
  overrides: {$ref: '#/$defs/Variation'}
  sweep: {$ref: '#/$defs/Sweep'}
  principles: {$ref: '#/$defs/Principles'}
  corrections: {$ref: '#/$defs/Corrections'}
  ablation: {$ref: '#/$defs/Ablation'}
  certificates: {$ref: '#/$defs/Certificates'}
  leaderboard: {$ref: '#/$defs/Leaderboard'}
  selection: {$ref: '#/$defs/Selection'}
  deployments: {$ref: '#/$defs/Deployments'}
  coverage: {$ref: '#/$defs/Coverage'}
  logs:
    default: {}
    patternProperties:
      ^\w[\w.-]*$: {$ref: '#/$defs/OwnLog'}
    type: object
  online: {$ref: '#/$defs/OnlineConfig'}
title: Config
type: object
