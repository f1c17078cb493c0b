"""The only commands and blocks of the manual that test_commands.py does not run, each with its reason."""

from manual.pages import Step

# By the words that they begin with.
NOT_RUN = {
    "./run build": "`./run test` has built the program in the same way",
    "./run test": "it is what runs this test",
    "./run bench": "it takes minutes and installs other engines; it checks its own answers",
    "./run package": "test_package.py runs the script that it calls after the build",
    "./run simulate": "the unit tests run the simulation; its long mode takes minutes",
    "sudo ": "it changes the machine; test_package.py verifies the unit, and runs a server with its settings",
    "journalctl ": "it needs that service",
    "otelcol-contrib ": "test_clients_collector.py starts a Collector with this very file",
    "SELECT id, name": "it is for Trino, and test_trino.py runs this very block there",
    "connector.name=iceberg": "settings for Trino; test_trino.py starts one with these",
    "spark.sql.catalog": "settings for Spark; test_iceberg_engines.py starts one with these",
    "SET allow_database_iceberg": "it is for ClickHouse; test_iceberg_engines.py connects one in this way",
    "exporters:": "settings for the Collector; test_clients_collector.py starts one with this exporter",
    "remote_write:": "settings for Prometheus; test_clients_shippers.py starts one with these",
    'action(type="omfwd"': "settings for rsyslog; test_clients_shippers.py starts one with these",
    'module(load="omelasticsearch")': "the same",
    "clients:": "settings for Promtail, which cannot be installed; test_loki.py sends what it would",
    "output.elasticsearch:": "settings for Filebeat, which cannot be installed; test_elastic.py sends what it would",
    "[OUTPUT]": "the same for Fluent Bit",
    "[sinks.ingot]": "the same for Vector",
    "route:": "settings for Alertmanager; test_alerts_delivery.py starts one with these",
    '{"Rules":': "a lifecycle rule for S3; test_cluster_store.py gives MinIO one that expires old versions",
}


def entry_for(step: Step) -> str | None:
    return next((words for words in NOT_RUN if step.text.startswith(words)), None)
