"""Usage events for the scenarios on materialized views, as SQL that both DuckDB and Ingot can run."""

from dataclasses import dataclass

ACCOUNTS, USERS, SKUS = 1_000, 100_000, 100
RESENT_ONE_IN = 100
RECENT_EVENTS = 1_000  # Half of the resends are of one of these, and half of any earlier event.
HOUR_MICROS = 3600 * 10**6
HISTORY_MICROS = (30 * 24 - 1) * HOUR_MICROS

COLUMNS = {
    "id": "VARCHAR",
    "account": "VARCHAR",
    "user_id": "VARCHAR",
    "sku": "VARCHAR",
    "quantity": "BIGINT",
    "happened": "TIMESTAMP",
}
CREATE_PRICES = f"""CREATE TABLE prices (sku VARCHAR PRIMARY KEY, price BIGINT);
                    INSERT INTO prices SELECT 'sku-' || n, 10 + 7 * n FROM range({SKUS}) AS numbers(n)"""


def extracted(column: str) -> str:
    """That column's value in a JSON line named `entry`."""
    text = f"(entry->>'{column}')"
    return text if COLUMNS[column] == "VARCHAR" else f"CAST({text} AS {COLUMNS[column]})"


@dataclass(frozen=True)
class Events:
    """Thirty days of rows, each a function of its number. The `new` ones follow the `old`, and fill the last hour."""

    old: int
    new: int

    def typed(self, numbers: range) -> str:
        # Each hash is of one value: DuckDB combines several by XOR, which would tie the columns to each other.
        return f"""
            SELECT md5(CAST(event AS VARCHAR)) AS id,
                   'account-' || hash(8 * event) % {ACCOUNTS} AS account,
                   'user-' || hash(8 * event + 1) % {USERS} AS user_id,
                   'sku-' || hash(8 * event + 2) % {SKUS} AS sku,
                   CAST(1 + hash(8 * event + 3) % 100 AS BIGINT) AS quantity,
                   TIMESTAMP '2026-01-01' + to_microseconds(
                       least(event, {self.old}) * {HISTORY_MICROS // max(self.old, 1)}
                       + greatest(event - {self.old}, 0) * {HOUR_MICROS // self.new}) AS happened
              FROM (SELECT CASE hash(8 * n + 4) % {2 * RESENT_ONE_IN}
                           WHEN 0 THEN greatest(n - 1 - CAST(hash(8 * n + 5) % {RECENT_EVENTS} AS BIGINT), 0)
                           WHEN 1 THEN CAST(hash(8 * n + 5) % greatest(n, 1) AS BIGINT)
                           ELSE n END AS event
                      FROM range({numbers.start}, {numbers.stop}) AS numbers(n))"""

    def lines(self, numbers: range) -> str:
        return f"SELECT CAST(to_json(event) AS VARCHAR) AS entry FROM ({self.typed(numbers)}) AS event"
