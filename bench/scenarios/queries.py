"""A dozen everyday queries on silver and telemetry, through a warm server."""

import json
import random
import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from bench import quiz, report, stores, turns, workload
from bench.lake import Lake
from bench.options import SUBJECT, Options
from bench.otlp import dataset, load, servers
from bench.otlp.clients import PROTOBUF, HttpClient
from bench.peers import session
from bench.workload import Logs

SCALE = 10
ROUNDS, QUICK_ROUNDS = 11, 5
CONNECTIONS = 4
MEAN_RATIO_MAX, QUERY_RATIO_MAX = 1, 2
BEST_PEER_RATIO_MAX = 1.5
RARE_WORD = re.compile(r"[0-9a-f]{16,}")


def add_telemetry(telemetry: dataset.Dataset, system: str, folder: Path) -> None:
    if system != SUBJECT:
        with session.opened(system, folder) as peer:
            stores.PEERS[system].add_telemetry(peer, telemetry.rows)
        return
    with servers.ingot(folder) as server:
        requests = [request.read_bytes() for request in telemetry.requests]
        load.send_all(partial(HttpClient, server.addresses["http"], PROTOBUF), requests, CONNECTIONS)
        server.drain()
    Lake(folder).ingot("maintain", "--grace", "0s")


def needles(logs: Logs, telemetry: dataset.Dataset, count: int) -> Iterator[dict[str, str]]:
    """New ones for each round, so that no system can gain by remembering where a filter matched."""
    rng = random.Random(1)
    hours, records = logs.files(logs.workload.streams[0]), telemetry.rows.read_bytes().splitlines()
    for _ in range(count):
        entry, record = (
            json.loads(rng.choice(rng.choice(hours).read_bytes().splitlines())),
            json.loads(rng.choice(records)),
        )
        yield {"id": entry["insertId"], "trace": record["trace_id"], "word": RARE_WORD.findall(record["body"])[0]}


def judge_against_best_peers(wall: dict[str, dict[str, float]]) -> bool:
    # A query's highest ratio is that to its fastest peer.
    ratio, name, peer = max(
        (row[SUBJECT] / row[peer], name, peer) for name, row in wall.items() for peer in row if peer != SUBJECT
    )
    return report.judge_at_most(f"The worst against its best peer, '{name}' / {peer}", ratio, BEST_PEER_RATIO_MAX)


def compare(scratch: Path, options: Options) -> bool:
    logs, rounds = workload.logs(workload.CLOUDRUN, options.scale(SCALE)), options.rounds(ROUNDS, quick=QUICK_ROUNDS)
    telemetry = dataset.at_scale(logs.scale)
    values = list(needles(logs, telemetry, quiz.WARM_UP_ROUNDS + rounds))
    print(f"{logs}, and {telemetry.records:,} OTLP log records, all merged. Medians of {rounds} rounds")
    print(f"The first round has {', '.join(f'${name} = {value}' for name, value in values[0].items())}", flush=True)
    folders = stores.prepared(logs, scratch, options)
    for system, folder in folders.items():
        with turns.attempting(system, "the loading of telemetry"):
            add_telemetry(telemetry, system, folder)

    names = list(quiz.read_queries("queries", SUBJECT))
    with stores.asking(folders) as systems:
        medians = quiz.measure("queries", names, systems, values)
    wall = quiz.print_medians(medians, {name: stores.stored_bytes(name, folder) for name, folder in folders.items()})
    if options.only_ingot:
        return True
    ratios = {name: row[SUBJECT] / row["clickhouse"] for name, row in wall.items()}
    worst = max(names, key=ratios.__getitem__)
    return all(
        [
            report.judge_at_most("Geometric mean of wall time, Ingot / ClickHouse", ratios[quiz.MEAN], MEAN_RATIO_MAX),
            report.judge_at_most(f"The worst query, '{worst}'", ratios[worst], QUERY_RATIO_MAX),
            judge_against_best_peers({name: wall[name] for name in names}),
        ]
    )
