# The best that we have measured: a frozen ImageNet backbone and the profile under a broad head.
front_end:
  kind: log-mel
model:
  backbone: efficientnet_b0.ra_in1k
  head: broad
start:
  weights: imagenet
pretrain:
  epochs: 20
  max_steps: 2000
  learning_rate: 0.0001
# All but the sharing are for model.head: linear.
train:
  sharing: shared
  epochs: 60
  min_steps: 600
  max_steps: 20000
  learning_rate: 0.0001
  sea: true
tune:
  space:
    broad.ridge: {low: 0.02, high: 2.0, log: true}
    broad.picture_weight: {low: 0.05, high: 2.0, log: true}
    broad.locality: {low: 0.4, high: 3.0, log: true}
    broad.temperature: {low: 0.1, high: 0.6, log: true}
    broad.alignment: {low: 0.0, high: 1.0}
