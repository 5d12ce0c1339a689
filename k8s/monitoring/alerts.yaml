# Prometheus rules, for `rule_files` or as the `spec` of a PrometheusRule.
groups:
  - name: hydrofleet
    rules:
      - alert: HydrofleetDrift
        # Each gauge covers the USV's last hour of audio. A ship or a shower passes within three hours.
        expr: >-
          (hydrofleet_drift > 1 or hydrofleet_unknown_share > 0.5 or hydrofleet_level_shift_db > 5)
          and hydrofleet_recent_windows >= 360
        for: 3h
        labels: {severity: warning}
        annotations:
          summary: What {{ $labels.usv }} hears is unlike its model's training set.
          description: >-
            Check the hydrophone. If it is sound, the sea has changed: label some of the new audio
            with `hydrofleet review`, and retrain.
