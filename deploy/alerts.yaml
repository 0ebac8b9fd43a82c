groups:
  - name: weir
    rules:
      - alert: WeirNotReady
        expr: up{job="weir"} == 0 or weir_ready == 0
        for: 2m
        annotations:
          summary: "{{ $labels.instance }} is down or still recovering."
      - alert: WeirPartitionsOffline
        expr: max by (job) (weir_cluster_partitions{state="offline"}) > 0
        for: 1m
        annotations:
          summary: "Partitions have no leader. Run `weir topics --describe --unavailable-partitions`."
      - alert: WeirUnderReplicated
        expr: max by (job) (weir_cluster_partitions{state="under_replicated"}) > 0
        for: 10m
        annotations:
          summary: "Replicas are out of sync. Run `weir topics --describe --under-replicated-partitions`."
      - alert: WeirPartitionFailed
        expr: weir_partitions_failed > 0
        annotations:
          summary: "Partitions on {{ $labels.instance }} take no writes. The log names the file."
      - alert: WeirNodeInTrouble
        expr: max by (job, node, trouble) (weir_cluster_node_trouble) > 0
        for: 2m
        annotations:
          summary: "Node {{ $labels.node }} reports {{ $labels.trouble }}. Its log says why."
      - alert: WeirLinkBroken
        expr: weir_cluster_node_relayed > 0
        for: 2m
        annotations:
          summary: "{{ $labels.instance }} reaches node {{ $labels.node }} only through another. Check the network between them."
      - alert: WeirLogDamaged
        expr: weir_logs_damaged > 0
        for: 10m
        annotations:
          summary: "Logs on {{ $labels.instance }} are damaged, and have not been mended. The log names the file."
      - alert: WeirDiskLosesData
        expr: increase(weir_logs_mended_total[1d]) > 0
        annotations:
          summary: "{{ $labels.instance }} has mended damaged logs. Check its disk."
      - alert: WeirStorageErrors
        expr: rate(weir_response_errors_total{error="KAFKA_STORAGE_ERROR"}[5m]) > 0
        annotations:
          summary: "The disk of {{ $labels.instance }} is full or failing."
      - alert: WeirDiskFilling
        expr: weir_disk_free_bytes / weir_disk_size_bytes < 0.15
        for: 10m
        annotations:
          summary: "Less than 15% of the disk of {{ $labels.instance }} is free."
      - alert: WeirSlowSyncs
        expr: histogram_quantile(0.99, rate(weir_disk_sync_duration_seconds_bucket[5m])) > 0.25
        for: 10m
        annotations:
          summary: "Syncs on {{ $labels.instance }} are slow, and every write waits for one."
      - alert: WeirRefusesClients
        expr: rate(weir_refusals_total{limit!~"idle|protocol"}[5m]) > 0
        for: 10m
        annotations:
          summary: "Clients keep passing the limit {{ $labels.limit }}. The log has their addresses."
      - alert: WeirRecordsSkipped
        expr: increase(weir_audit_findings_total{kind="skipped",expected="false"}[15m]) > 0
        annotations:
          summary: "A group passed records without reading them. Run `weir audit`."
      - alert: WeirTransactionHanging
        expr: weir_transaction_oldest_age_seconds > 300
        annotations:
          summary: "An open transaction holds up read_committed consumers. Run `weir transactions list`."
      # weir_group_lag leaves out the partitions that another node leads.
      - record: group:weir_group_lag:sum
        expr: >-
          sum by (job, group) (max by (job, topic, partition) (weir_partition_high_watermark)
          - on (job, topic, partition) group_right () weir_group_committed_offset)
      - alert: WeirLagGrowing
        expr: group:weir_group_lag:sum > 10000 and deriv(group:weir_group_lag:sum[15m]) > 0
        for: 15m
        annotations:
          summary: "Group {{ $labels.group }} is falling behind."
