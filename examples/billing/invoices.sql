-- From the raw lines to the invoices.

-- A sender that gets no answer sends the event again, with the same id.
CREATE MATERIALIZED VIEW billing.events AS
    SELECT DISTINCT ON (id)
           coalesce(entry->>'id', error('it has no id')) AS id,
           coalesce(CAST(entry->>'time' AS TIMESTAMP), error('it has no time')) AS time,
           entry->>'customer' AS customer,
           entry->>'meter' AS meter,
           CAST(entry->>'quantity' AS DECIMAL(18, 3)) AS quantity,
           entry->>'user' AS user_name
      FROM billing.raw
     WHERE CASE WHEN meter IN ('requests', 'storage_gb') AND quantity >= 0 THEN true
                WHEN meter = 'users' AND user_name IS NOT NULL THEN true
                ELSE error('it is no reading of a known meter') END;

-- Days and months are the customer's own. An event that cannot be billed is rejected, where a join would just drop it.
CREATE MATERIALIZED VIEW billing.usage AS
    SELECT id, customer, meter, quantity, user_name, day, CAST(date_trunc('month', day) AS DATE) AS month
      FROM (SELECT *, CAST(local_time(time, coalesce(time_zone, error('its customer is unknown'))) AS DATE) AS day
              FROM billing.events LEFT JOIN billing.customers USING (customer)) AS event
     WHERE CASE WHEN EXISTS (FROM billing.prices AS price
                              WHERE price.meter = event.meter AND day BETWEEN first_day AND coalesce(last_day, day))
                THEN true ELSE error('no price holds on its day') END;

-- Prices are joined to these totals and not to the events, so a correction also reaches events that have been erased.
CREATE MATERIALIZED VIEW billing.daily AS
    SELECT customer, month, day, meter, user_name, sum(quantity) AS total, max(quantity) AS peak
      FROM billing.usage GROUP BY ALL;

-- For each price, where the month's meter stood when the price began to hold, and when it ended.
CREATE MATERIALIZED VIEW billing.readings AS
    SELECT customer, month, meter, first_day, tier, above, up_to, unit_price,
           CASE meter WHEN 'requests' THEN sum(total) FILTER (day < first_day)
                      WHEN 'storage_gb' THEN max(peak) FILTER (day < first_day)
                      WHEN 'users' THEN count(DISTINCT user_name) FILTER (day < first_day) END AS opening,
           CASE meter WHEN 'requests' THEN sum(total)
                      WHEN 'storage_gb' THEN max(peak)
                      WHEN 'users' THEN count(DISTINCT user_name) END AS closing
      FROM billing.daily JOIN billing.prices USING (meter)
     WHERE last_day IS NULL OR day <= last_day
     GROUP BY customer, month, meter, first_day, tier, above, up_to, unit_price;

-- The units between the two readings that lie in the tier. This is the one place where money is rounded.
CREATE MATERIALIZED VIEW billing.invoice_lines AS
    SELECT customer, month, meter, first_day, tier,
           least(closing, up_to) - greatest(opening, above) AS units,
           unit_price,
           round(units * unit_price, 2) AS amount
      FROM billing.readings
     WHERE units > 0;

CREATE MATERIALIZED VIEW billing.invoices AS
    SELECT customer, month, sum(amount) AS amount FROM billing.invoice_lines GROUP BY customer, month;
