-- What comes from outside: the events as they were sent, and two lists that people keep in a spreadsheet.

CREATE BRONZE TABLE billing.raw WITH (time = '$.time');

CREATE TABLE billing.customers (customer VARCHAR PRIMARY KEY, name VARCHAR NOT NULL, time_zone VARCHAR NOT NULL);

-- A tier has the units of a month that are above `above`, and up to `up_to`. An empty `last_day` or `up_to` is no limit.
CREATE TABLE billing.prices (
    meter VARCHAR, first_day DATE, last_day DATE, tier INTEGER,
    above BIGINT NOT NULL, up_to BIGINT, unit_price DECIMAL(12, 6) NOT NULL,
    PRIMARY KEY (meter, first_day, tier)
);
