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

session admin
step detach { ALTER TABLE leaving.rowlog DETACH PARTITION leaving.part; }
step drop   { DROP TABLE leaving.part; }
step past   { SELECT * FROM rowlog.as_of(NULL::leaving.t, (SELECT at FROM leaving.mark)); }

permutation write detach commit past
permutation write drop commit past
