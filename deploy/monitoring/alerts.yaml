# Prometheus rules for "mockryx serve". List this file under rule_files.
# If the dashboard has a token, give the scrape job authorization: {credentials_file: FILE}.
#
# Every replica has the same series, hence max. They are absent while the history
# is being read or the bus is lost, and last_over_time bridges that.
groups:
  - name: mockryx
    rules:
      - alert: MockryxGap
        expr: max by (service, environment) (last_over_time(mockryx_verdict[5m])) == 1
        labels: {severity: critical}
        annotations:
          summary: A guard of {{ $labels.service }} in {{ $labels.environment }} does not hold

      - alert: MockryxCannotTell
        expr: max by (service, environment) (last_over_time(mockryx_verdict[5m])) == 2
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The last run of {{ $labels.service }} in {{ $labels.environment }} could not tell whether its guards hold

      - alert: MockryxNotReady
        expr: max(mockryx_ready) == 0 or absent(mockryx_ready)
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: No agent would drill a deploy

      - alert: MockryxNoVerdicts
        expr: sum(mockryx_runs_total) > 0 unless on () mockryx_verdict
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Deploys were drilled and Prometheus sees no verdict; the scrape may lack the dashboard's token
