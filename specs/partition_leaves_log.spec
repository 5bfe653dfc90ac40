# A log's partition leaves while a writer has an uncommitted entry in it.

setup
{
    SET client_min_messages = warning;
    CREATE SCHEMA leaving;
    CREATE TABLE leaving.rowlog (id bigserial, stamp timestamptz, author text, rel regclass,
        data_old hstore, data_new hstore, operation text, pk text) PARTITION BY RANGE (id);
    CREATE TABLE leaving.part PARTITION OF leaving.rowlog FOR VALUES FROM (0) TO (100);
    CREATE TABLE leaving.t (id int PRIMARY KEY, n int);
    DO $$ BEGIN PERFORM rowlog.create_log('leaving.rowlog'), rowlog.enable('leaving.t'); END $$;
    INSERT INTO leaving.t VALUES (1, 1);
    CREATE TABLE leaving.mark AS SELECT clock_timestamp() AS at;
}

teardown { DROP SCHEMA leaving CASCADE; }

session writer
step write  { BEGIN; UPDATE leaving.t SET n = 2; }
step commit { COMMIT; }
step read   { BEGIN; SELECT FROM leaving.rowlog LIMIT 0; }
step write_again { UPDATE leaving.t SET n = 3; }
step done   { COMMIT; }

session admin
step detach { ALTER TABLE leaving.rowlog DETACH PARTITION leaving.part; }
step drop   { DROP TABLE leaving.part; }
step concurrently { ALTER TABLE leaving.rowlog DETACH PARTITION leaving.part CONCURRENTLY; }
step past   { SELECT * FROM rowlog.as_of(NULL::leaving.t, (SELECT at FROM leaving.mark)); }

session reader
step meanwhile { SELECT * FROM rowlog.as_of(NULL::leaving.t, (SELECT at FROM leaving.mark)); }

permutation write detach commit past
permutation write drop commit past

# The entry comes after the partition was read, while the command waits for a reader.
permutation read detach write_again done past
permutation read drop write_again done past

# From the moment that DETACH CONCURRENTLY hides the partition.
permutation write concurrently meanwhile commit past
