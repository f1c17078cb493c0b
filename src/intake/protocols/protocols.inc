// Every protocol, as the function that its file defines.
INGOT_PROTOCOL(OtlpLogs)
INGOT_PROTOCOL(OtlpTraces)
INGOT_PROTOCOL(OtlpMetrics)
INGOT_PROTOCOL(PostedLines)
INGOT_PROTOCOL(LokiPush)
INGOT_PROTOCOL(ElasticBulk)
INGOT_PROTOCOL(RemoteWrite)
INGOT_PROTOCOL(Syslog)
