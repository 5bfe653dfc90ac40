# pack() beside readers, writers and the others who take turns on a log.

setup
{
    SET client_min_messages = warning;
    SELECT rowlog.create_log(packed => true);
    CREATE TABLE t (id integer PRIMARY KEY, v integer);
    SELECT rowlog.enable('t');
    INSERT INTO t SELECT i, 0 FROM generate_series(1, 100) i;
}
teardown
{
    SET client_min_messages = warning;
    DROP TABLE t, rowlog CASCADE;
}

session a
step a_old      { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM t; }
step a_serial   { BEGIN ISOLATION LEVEL SERIALIZABLE; SELECT count(*) FROM rowlog WHERE pk = '90'; }
step a_begin    { BEGIN; }
step a_count    { SELECT count(*), count(DISTINCT id) AS ids FROM rowlog; }
step a_write    { UPDATE t SET v = v + 1 WHERE id <= 50; }
step a_erase    { SELECT rowlog.erase('t', 1); }
step a_history  { SELECT new_values FROM rowlog.history('t', 1); }
step a_commit   { COMMIT; }

session b
step b_begin    { BEGIN; }
step b_serial   { BEGIN ISOLATION LEVEL SERIALIZABLE; SELECT count(*) FROM rowlog WHERE pk = '40'; }
step b_write    { UPDATE t SET v = v + 1 WHERE id > 50; }
step b_pack     { SELECT rowlog.pack() > 0 AS moved; }
step b_unpack   { SELECT rowlog.unpack() > 0 AS moved; }
step b_commit   { COMMIT; }

# Every snapshot sees each entry once, and nobody waits for pack().
permutation a_old b_pack a_count a_commit a_count
permutation b_begin b_pack a_count a_write a_count b_commit a_count

# pack() waits for an open writer, and an erasure waits for pack().
permutation a_begin a_write b_pack a_commit a_count
permutation b_begin b_pack a_erase b_commit a_history

# Each misses the other's packed entries, which no serial order explains.
permutation a_serial b_serial a_write b_write a_commit b_commit

# A snapshot from before unpack() would see too few entries.
permutation a_old b_unpack a_history a_commit
