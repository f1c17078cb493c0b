# An OpenTelemetry Collector that takes OTLP from the programs on its machine and forwards it to Ingot.
#
#   export INGOT_SERVER=https://ingot.example.com:4318
#   export INGOT_TOKEN=...    # from `ingot token create --scope ingest`
#   otelcol --config otel-collector.yaml
#
# Ingot listens on the same ports. On its machine, set COLLECTOR_GRPC and COLLECTOR_HTTP to others.

receivers:
  otlp:
    protocols:
      grpc:
        endpoint: ${env:COLLECTOR_GRPC:-127.0.0.1:4317}
      http:
        endpoint: ${env:COLLECTOR_HTTP:-127.0.0.1:4318}

exporters:
  otlp_http:
    endpoint: ${env:INGOT_SERVER}
    headers:
      authorization: Bearer ${env:INGOT_TOKEN}
    compression: zstd
    # Longer than Ingot takes to store or refuse a request: one that is given up and sent again is stored twice.
    timeout: 30s
    retry_on_failure:
      initial_interval: 1s
      max_elapsed_time: 0s # Never give up.
    # In memory. When it is full, senders are told to retry.
    sending_queue:
      sizer: bytes
      queue_size: 268435456
      batch:
        sizer: bytes
        flush_timeout: 200ms
        min_size: 1048576
        max_size: 8388608 # Ingot takes up to 64 MiB.

service:
  pipelines:
    logs:
      receivers: [otlp]
      exporters: [otlp_http]
    traces:
      receivers: [otlp]
      exporters: [otlp_http]
    metrics:
      receivers: [otlp]
      exporters: [otlp_http]
