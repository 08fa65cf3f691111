# One card. `device: auto` never takes it, so this asks for it by name.
config:
  device: cuda
# The jobs that may use it at once. Each takes at most an eighth of its memory for a stack of fits.
resources:
  gpu: 8
