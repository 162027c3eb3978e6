# Prometheus alert rules for the metrics of `pgmtop --http`. Name this file under `rule_files`.
# "critical" means that data is lost or cannot flow; "warning", that it soon may be.
groups:
  - name: pgmcast
    rules:
      # increase() sees only what a socket lost between two scrapes. The other parts are for what it
      # lost before its first scrape, after its last, or in a life that no scrape saw.
      - alert: PgmDataLost
        expr: >-
          increase(pgm_received_packets_lost_total[5m]) > 0
          or (pgm_received_packets_lost_total > 0
              and on (instance, pid, fd) pgm_finding{finding="data-lost"})
          or ((pgm_received_packets_lost_total > 0
               unless last_over_time(pgm_received_packets_lost_total[5m] offset 5m))
              and on (instance) pgm_sockets offset 5m)
          or pgm_ended_received_packets_lost_total
             - last_over_time(pgm_received_packets_lost_total[10m]) > 0
          or (pgm_ended_received_packets_lost_total > 0
              unless last_over_time(pgm_received_packets_lost_total[10m]))
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.program }} on {{ $labels.instance }} lost data for good"
          description: "On {{ $labels.endpoint }}. `pgmtop --once` there gives the range and the cause."

      - alert: PgmSlowReader
        expr: pgm_backlog_seconds > 1
        for: 1m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.program }} on {{ $labels.instance }} is {{ $value | humanizeDuration }} behind"
          description: "It must read faster, skip its backlog, or have its source wait with flow=on."

      - alert: PgmSocketBufferOverflows
        expr: increase(pgm_socket_kernel_drops_total[5m]) > 0
        labels:
          severity: warning
        annotations:
          summary: "The kernel of {{ $labels.instance }} drops packets for {{ $labels.program }}"
          description: "Its socket buffer overflows. `pgmtop --once` there gives the size to set."

      - alert: PgmNetworkLoss
        expr: >-
          (rate(pgm_received_gaps_total[5m]) - rate(pgm_received_reordered_total[5m])
           - rate(pgm_received_history_gaps_total[5m]))
          / rate(pgm_received_data_packets_total[5m]) > 0.05
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.program }} on {{ $labels.instance }} misses {{ $value | humanizePercentage }} of its packets"
          description: "Each has to be repaired. pgmdoctor checks the host and the path of {{ $labels.endpoint }}."

      - alert: PgmSlowRepairs
        expr: histogram_quantile(0.99, rate(pgm_repair_seconds_bucket[5m])) > 0.5
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "Repairs for {{ $labels.program }} on {{ $labels.instance }} take up to {{ $value | humanizeDuration }}"
          description: "Messages wait behind each gap for that long. Check the source's repair-rate, or use fec."

      - alert: PgmLateDelivery
        expr: pgm_source_delivery_p99_seconds > 0.1 and pgm_source_clock_doubts == 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "Messages from {{ $labels.source }} take {{ $value | humanizeDuration }} to reach {{ $labels.program }} on {{ $labels.instance }}"
          description: "This is the 99th percentile. Set the threshold to what your programs can bear."

      - alert: PgmSourceSilent
        expr: pgm_finding{finding="source-silent"}
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.program }} on {{ $labels.instance }} no longer hears a source"
          description: "A source of {{ $labels.endpoint }} went quiet without ending its stream."

      - alert: PgmReceiverLeftBehind
        expr: pgm_finding{finding="receiver-behind"}
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.program }} on {{ $labels.instance }} no longer waits for a receiver"
          description: "That receiver may now lose data. `pgmtop --once` there names it."

      - alert: PgmUnicastFallback
        expr: pgm_socket_fallen_back > 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "Multicast does not reach {{ $labels.program }} on {{ $labels.instance }}"
          description: "It gets {{ $labels.endpoint }} by unicast, which costs the source a copy of each packet."

      - alert: PgmKeyFileUnreadable
        expr: pgm_socket_key_file_failing > 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.program }} on {{ $labels.instance }} cannot read its key file"
          description: "It goes on with the old keys, and will be cut off when the others change theirs."

      - alert: PgmJournalFailing
        expr: pgm_socket_journal_failing > 0 or increase(pgm_socket_journal_failures_total[5m]) > 0
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.program }} on {{ $labels.instance }} has trouble with its journal's disk"
          description: "While it cannot write, it sends nothing. Check the free space, and its retain option."

      # Whatever else pgmtop calls a problem, such as a dead link, a firewall or a wrong key.
      - alert: PgmProblem
        expr: pgm_finding{severity="problem", finding!="data-lost", finding!="journal-failing"}
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.program }} on {{ $labels.instance }}: {{ $labels.finding }}"
          description: "`pgmtop --once` there gives the cause and the fix."

      - alert: PgmSocketsUnwatched
        expr: pgm_sockets_unreadable > 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "pgmtop on {{ $labels.instance }} cannot read {{ $value }} sockets"
          description: "No alert covers them. Run pgmtop as root, or update it."

      - alert: PgmExporterDown
        expr: up == 0 and on (job, instance) last_over_time(pgm_sockets[1d])
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: "pgmtop on {{ $labels.instance }} does not answer"
          description: "No alert covers that host's sockets."
