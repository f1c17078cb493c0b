"""Keyed tables on PostgreSQL and a bucket, read through several query nodes."""

from buckets import put
from cluster_servers import ClusterLake
from keyed_model import FINGERPRINT, KeyedModel, fingerprint
from serving import Serve
from upkeep import maintain, segments_of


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


def test_links_are_made_again_after_a_segment_is_given_up(cluster_lake: ClusterLake) -> None:
    lake = cluster_lake
    lake.sql("""CREATE TABLE t (id INT PRIMARY KEY, n INT); INSERT INTO t VALUES (1, 1), (2, 1);
                UPDATE t SET n = 2; UPDATE t SET n = 3 WHERE id = 1""")
    put(lake.minio, f"{lake.url}/{segments_of(lake, 't')[1]['object_key']}", "damaged")
    lake.run("repair", "--force")
    for broken in ("1", "0"):
        assert lake.rows("SELECT id, n FROM t ORDER BY id") == [(1, 3), (2, 1)]
        assert lake.psql("SELECT count(*) FROM broken_links WHERE mended_version IS NULL").strip() == broken
        maintain(lake)
