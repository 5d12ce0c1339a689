# A small DART-MT, for a minute or two on two cores. It downloads nothing.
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
tune:
  space:
    train.learning_rate: {low: 0.0001, high: 0.002, log: true}
    train.augment: {low: 0.3, high: 2.0}
    train.objective: [mean-teacher, fixmatch]
