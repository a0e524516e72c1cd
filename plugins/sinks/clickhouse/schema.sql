-- The tables of the clickhouse sink, on one server or on each shard.
-- A row that is sent again is the same row, which ReplacingMergeTree and FINAL count once.

-- A row for each stack whose totals changed in an interval. All but live_change are cumulative.
CREATE TABLE IF NOT EXISTS totals (
    time DateTime,
    service String,
    version String,
    host String,
    run UInt64,
    sequence UInt64,
    uptime Float64,
    ended UInt8,
    id UInt64,
    heap String,
    sample Int64,
    type String,
    stack UInt64,
    site String,
    file String,
    line Int64,
    module String,
    allocations Int64,
    allocated_bytes Int64,
    live_blocks Int64,
    live_bytes Int64,
    live_change Int64
) ENGINE = ReplacingMergeTree PARTITION BY toYYYYMM(time) ORDER BY (service, time, run, sequence, id);

-- Each stack once a run, from its site outward.
CREATE TABLE IF NOT EXISTS stacks (
    time DateTime,
    service String,
    version String,
    host String,
    run UInt64,
    sequence UInt64,
    uptime Float64,
    ended UInt8,
    stack UInt64,
    functions Array(String)
) ENGINE = ReplacingMergeTree PARTITION BY toYYYYMM(time) ORDER BY (service, run, stack);

-- A row for each interval with frames. counts[i] of them took about durations_ns[i].
CREATE TABLE IF NOT EXISTS frames (
    time DateTime,
    service String,
    version String,
    host String,
    run UInt64,
    sequence UInt64,
    uptime Float64,
    ended UInt8,
    frames Int64,
    total_ns Int64,
    p50_ns Int64,
    p95_ns Int64,
    p99_ns Int64,
    slowest_ns Int64,
    gpu_frames Int64,
    gpu_total_ns Int64,
    durations_ns Array(Int64),
    counts Array(UInt64)
) ENGINE = ReplacingMergeTree PARTITION BY toYYYYMM(time) ORDER BY (service, time, run, sequence);

-- A row for each interval, sent after its other rows.
CREATE TABLE IF NOT EXISTS runs (
    time DateTime,
    service String,
    version String,
    host String,
    run UInt64,
    sequence UInt64,
    uptime Float64,
    ended UInt8,
    skipped UInt64
) ENGINE = ReplacingMergeTree PARTITION BY toYYYYMM(time) ORDER BY (service, time, run, sequence);
