# Entries of concurrent writers: each change has one, with the values that it replaced.

setup {
    CREATE SCHEMA two_writers;
    SET search_path = two_writers, public;
    SET client_min_messages = warning;
    CREATE TABLE t (id int PRIMARY KEY, n int);
    INSERT INTO t VALUES (1, 0);
    DO $$ BEGIN PERFORM rowlog.enable('t'); END $$;
}
teardown { DROP SCHEMA two_writers CASCADE; }

session ana
setup            { SET search_path = two_writers, public; SET rowlog.author = 'ana'; }
step a_begin     { BEGIN; }
step a_snapshot  { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM t; }
step a_update    { UPDATE t SET n = n + 1; }
step a_set       { UPDATE t SET n = 10; }
step a_upsert    { INSERT INTO t VALUES (2, 1) ON CONFLICT (id) DO UPDATE SET n = t.n + 1; }
step a_delete    { DELETE FROM t; }
step a_truncate  { TRUNCATE t; }
step a_commit    { COMMIT; }

session bo
setup            { SET search_path = two_writers, public; SET rowlog.author = 'bo'; }
step b_begin     { BEGIN; }
step b_update    { UPDATE t SET n = n + 10; }
step b_insert    { INSERT INTO t VALUES (2, 20); }
step b_commit    { COMMIT; }
step b_rollback  { ROLLBACK; }
step entries     { SELECT author, operation, data_old, data_new FROM rowlog ORDER BY id; }
step history     { SELECT author, old_values, new_values FROM rowlog.history('t', 1); }

# The transaction that began first goes second.
permutation a_begin b_begin b_update a_update b_commit a_commit entries history
permutation b_begin b_update a_update b_rollback entries

# The row that counts is the one that the statement found after its wait.
permutation b_begin b_update a_set b_commit entries
permutation b_begin b_update a_delete b_commit entries
permutation b_begin b_insert a_upsert b_commit entries

# TRUNCATE logs what it removes, whatever its snapshot shows.
permutation a_snapshot b_update b_insert a_truncate a_commit entries
permutation b_begin b_insert a_truncate b_commit entries
