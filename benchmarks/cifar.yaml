# Small images from random weights, on two CPU cores. Chosen on validation data.
split:
  val: 0.05
model:
  backbone: compact
  head: linear
  widths: [16, 32, 96, 192]
start:
  weights: random
train:
  sharing: own
  stages: [supervised]
  epochs: 16
  max_steps: null
  batch: 64
  learning_rate: 0.0003
  weight_decay: 1.0
  augment: 0.75
