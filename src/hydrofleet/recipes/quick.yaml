# A minute or two on two cores.
model:
  stem: 16
  widths: [16, 32, 64, 128]
pretrain:
  epochs: 20
  max_steps: 80
  learning_rate: 0.0006
train:
  epochs: 60
  min_steps: 100
  max_steps: 700
  learning_rate: 0.0006
