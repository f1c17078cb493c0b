"""The parts of the telemetry scenario: its records, its clients, the load that they make, and the servers."""
