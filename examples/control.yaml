# The control for `--ranking-weight 1e-6`: its self-critical phase and its reranker, with no ranking loss in training.
# showtell train --config examples/control.yaml
keep_ranker: true
self_critical_epochs: 3
self_critical_rate: 0.001
self_critical_share: 0.6
self_critical_temperature: 0.7
self_critical_freeze: true
select_by: last
