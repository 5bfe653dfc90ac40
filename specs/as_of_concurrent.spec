# as_of while others write, truncate or alter: the right answer, or a refusal.
setup
{
    SET client_min_messages = warning;
    CREATE TABLE t (id int PRIMARY KEY, a text, b text);
    INSERT INTO t VALUES (1, 'a1', 'b1'), (2, 'a2', 'b2');
    SELECT rowlog.enable('t');
    CREATE TABLE mark AS SELECT clock_timestamp() AS at;
}
setup { DELETE FROM t WHERE id = 2; }
teardown { DROP TABLE t, mark, rowlog CASCADE; }

session writer
setup         { SET client_min_messages = warning; }
step begin    { BEGIN; }
step write    { UPDATE t SET id = 3, a = 'new'; INSERT INTO t VALUES (1); }
step truncate { TRUNCATE t; }
step swap     { ALTER TABLE t RENAME a TO c; ALTER TABLE t RENAME b TO a; ALTER TABLE t RENAME c TO b; }
step readd    { ALTER TABLE t DROP b; ALTER TABLE t ADD b text; }
step skip     { DO 'BEGIN PERFORM rowlog.skip(''t'', ''backfill''); END'; UPDATE t SET a = 'unlogged'; }
step relog    { ALTER TABLE rowlog ADD r float DEFAULT random(); }
step commit   { COMMIT; }

session reader
step snapshot { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM mark; }
step past     { SELECT p.* FROM mark, rowlog.as_of(NULL::t, at) p ORDER BY id; }
step one      { SELECT p.* FROM mark, rowlog.as_of(NULL::t, at, 1) p; }
step end      { ROLLBACK; }

permutation begin write past one commit past one
permutation begin truncate past commit
permutation begin swap past commit
permutation snapshot write past one end
permutation snapshot truncate past end
permutation snapshot swap past end
permutation snapshot readd past end
permutation snapshot relog past end

# Until skip commits, it neither blocks nor shows.
permutation begin skip past commit past
