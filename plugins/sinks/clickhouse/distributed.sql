-- The same tables across the cluster "yprof", whose shards have schema.sql in the database
-- "yprof_shard". A run always goes to one shard, so a repeated row meets its first copy.

CREATE TABLE IF NOT EXISTS totals AS yprof_shard.totals
ENGINE = Distributed(yprof, yprof_shard, totals, run);

CREATE TABLE IF NOT EXISTS stacks AS yprof_shard.stacks
ENGINE = Distributed(yprof, yprof_shard, stacks, run);

CREATE TABLE IF NOT EXISTS frames AS yprof_shard.frames
ENGINE = Distributed(yprof, yprof_shard, frames, run);

CREATE TABLE IF NOT EXISTS runs AS yprof_shard.runs
ENGINE = Distributed(yprof, yprof_shard, runs, run);
