# One card, shared by three jobs at a time. With the default `device: auto` they find it by themselves.
resources: [gpu=3]
set-resources:
  train_arm: {gpu: 1}
  embed_shard: {gpu: 1}
