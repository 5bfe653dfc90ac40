# Two writers of one row: the order is that of the changes, whoever began first.
setup
{
    SET client_min_messages = warning;
    CREATE TABLE t (id int PRIMARY KEY, v text);
    INSERT INTO t VALUES (1, '');
    SELECT rowlog.enable('t');
}
teardown { DROP TABLE t, rowlog CASCADE; }

session a
step a_begin  { BEGIN; DO 'BEGIN PERFORM txid_current(); END'; }
step a_update { UPDATE t SET v = v || 'a'; }
step a_delete { DELETE FROM t; }
step a_commit { COMMIT; }

session b
step b_begin  { BEGIN; DO 'BEGIN PERFORM txid_current(); END'; }
step b_update { UPDATE t SET v = v || 'b'; }
step b_insert { INSERT INTO t VALUES (1, 'b'); }
step b_commit { COMMIT; }
step look
{
    SELECT operation, new_values ->> 'v' AS v,
           (SELECT v FROM rowlog.as_of(NULL::t, changed_at - interval '1 microsecond')) AS before,
           (SELECT v FROM rowlog.as_of(NULL::t, changed_at, 1)) AS after
    FROM rowlog.history('t', 1);
}

permutation a_begin b_begin a_update b_update a_commit b_commit look
permutation b_begin a_begin a_update b_update a_commit b_commit look
permutation b_begin a_begin a_delete b_insert a_commit b_commit look
