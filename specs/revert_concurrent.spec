# revert racing a writer never overwrites or deletes what the writer commits.
setup
{
    SET client_min_messages = warning;
    CREATE TABLE t (id int PRIMARY KEY, v text, secret text);
    CREATE TABLE child (t int REFERENCES t ON DELETE CASCADE);
    INSERT INTO t VALUES (1, 'old'), (2, 'old');
    SELECT rowlog.enable('t', 'mask=>secret');
    UPDATE t SET v = 'bad', secret = 'bad' WHERE id = 1;
    DELETE FROM t WHERE id = 2;
    INSERT INTO t VALUES (3, 'bad');
    CREATE TABLE bad AS SELECT txid_current() AS xid;
}
teardown { DROP TABLE t, child, bad, rowlog CASCADE; }

session writer
setup          { BEGIN; }
step update    { UPDATE t SET v = 'newer' WHERE id = 1; }
step conceal   { UPDATE t SET secret = 'newer' WHERE id = 1; }
step reuse     { INSERT INTO t VALUES (2, 'newer'); }
step reference { INSERT INTO child VALUES (3); }
step commit    { COMMIT; }
step rollback  { ROLLBACK; }

session reverter
step begin    { BEGIN; }
step snapshot { BEGIN ISOLATION LEVEL REPEATABLE READ; }
step revert   { SELECT pk, outcome FROM bad, rowlog.revert(transaction_id => xid); }
step skip     { SELECT pk, outcome FROM bad, rowlog.revert(transaction_id => xid, on_conflict => 'skip'); }
step end      { COMMIT; }
step look     { SELECT t.*, child.t AS child FROM t LEFT JOIN child ON child.t = id ORDER BY id; }

permutation update revert commit look
permutation update revert rollback look
permutation update skip commit look
permutation conceal revert commit look
permutation reuse revert commit look
permutation reference revert commit look
permutation update snapshot revert commit end look
permutation reference snapshot revert commit end look
permutation begin revert update end commit look
permutation reuse skip commit look
permutation reuse skip rollback look
permutation reuse snapshot skip commit end look
