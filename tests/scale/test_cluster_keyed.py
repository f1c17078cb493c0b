"""Keyed tables on PostgreSQL and a bucket, read through several query nodes."""

from cluster_servers import ClusterLake
from keyed_model import FINGERPRINT, KeyedModel, fingerprint
from serving import Serve
from upkeep import maintain


def test_every_node_gives_the_rows_of_a_model(cluster_lake: ClusterLake, serve_cluster: Serve) -> None:
    model = KeyedModel(cluster_lake, 2, "composite")
    nodes = [serve_cluster("--roles", "query") for _ in range(2)]
    for step in range(8):
        for node in nodes:
            assert node.query(f"SELECT {FINGERPRINT} AS all_rows FROM t") == [
                {"all_rows": fingerprint(model.rows.items())}
            ]
            assert node.query(f"SELECT n FROM t WHERE {model.key_is(1)}") == [
                {"n": n} for number, n in model.rows.items() if number == 1
            ]
        model.change()
        if step == 4:
            maintain(cluster_lake)
        model.assert_same()
