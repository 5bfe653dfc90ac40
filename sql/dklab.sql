-- The triggers of dklab_rowlog's README, against its eight-column log.
\set SHOW_CONTEXT never
CREATE TABLE public.rowlog (
    id        bigserial PRIMARY KEY,
    stamp     timestamptz NOT NULL DEFAULT now(),
    author    bigint,
    rel       regclass NOT NULL,
    data_old  hstore NOT NULL,
    data_new  hstore NOT NULL,
    operation rowlog.enum_tg_op NOT NULL,
    pk        bigint
);
CREATE TABLE test_src1 (id bigint, a varchar, b varchar, c varchar, modified_by bigint);
CREATE TABLE test_src2 (LIKE test_src1);
CREATE TABLE test_src3 (LIKE test_src1);
CREATE TRIGGER t_rowlog AFTER INSERT OR DELETE OR UPDATE ON test_src1 FOR EACH ROW
  EXECUTE PROCEDURE rowlog.t_rowlog_aiud('diff=>a', 'diff=>c', 'rowlog=>public.rowlog');
CREATE TRIGGER t_rowlog AFTER INSERT OR DELETE OR UPDATE ON test_src2 FOR EACH ROW
  EXECUTE PROCEDURE rowlog.t_rowlog_aiud('always=>a', 'always=>b');
CREATE TRIGGER t_rowlog AFTER INSERT OR DELETE OR UPDATE ON test_src3 FOR EACH ROW
  EXECUTE PROCEDURE rowlog.t_rowlog_aiud('always=>a', 'author=>modified_by', 'pk=>id');

INSERT INTO test_src1 VALUES (1, 'a', 'b', NULL, 7);
UPDATE test_src1 SET a = 'a2';
UPDATE test_src1 SET b = 'no entry';
UPDATE test_src1 SET a = a, c = 'c';
DELETE FROM test_src1;

INSERT INTO test_src2 VALUES (2, 'a', 'b', 'c', 7);
UPDATE test_src2 SET a = 'a2';
UPDATE test_src2 SET c = 'still an entry';
DELETE FROM test_src2;

INSERT INTO test_src3 VALUES (3, 'a', 'b', 'c', 7);
UPDATE test_src3 SET modified_by = 8;
DELETE FROM test_src3;

SELECT id, author, rel, data_old, data_new, operation, pk FROM rowlog ORDER BY id;

-- stamp is the start of the transaction.
BEGIN;
INSERT INTO test_src1 VALUES (4);
SELECT stamp = now() AS at_start FROM rowlog WHERE pk = 4;
COMMIT;

-- An author or a key that does not fit fails the change.
BEGIN;
SET LOCAL rowlog.author = 'ana';
INSERT INTO test_src1 VALUES (5);
ROLLBACK;
ALTER TABLE test_src1 ALTER id TYPE text;
INSERT INTO test_src1 VALUES ('6');
INSERT INTO test_src1 VALUES ('seven');
\echo :SQLSTATE
INSERT INTO test_src1 VALUES ('99999999999999999999');
\echo :SQLSTATE
SELECT id FROM test_src1 ORDER BY id;

-- Nor is a key rounded to fit.
ALTER TABLE rowlog ALTER pk TYPE numeric(9, 0);
INSERT INTO test_src1 VALUES ('7.4');

-- The enum has a label for TRUNCATE.
SELECT rowlog.enable('test_src1', 'diff=>a');
TRUNCATE test_src1;
SELECT operation, pk FROM rowlog WHERE pk > 3 ORDER BY id;

DROP TABLE test_src1, test_src2, test_src3, rowlog;
