# seal waits for the log's writers and for no one else, blocks no writer, and takes turns with erase.

setup
{
	CREATE SCHEMA seal_waits;
	SET search_path = seal_waits, public;
	SET client_min_messages = warning;
	CREATE TABLE log (id bigserial, stamp timestamptz, rel regclass, operation text, pk text, author text,
					  data_old hstore, data_new hstore) PARTITION BY RANGE (id);
	CREATE TABLE log_1 PARTITION OF log FOR VALUES FROM (1) TO (2);
	CREATE TABLE log_2 PARTITION OF log DEFAULT;
	CREATE TABLE t (id int PRIMARY KEY, v text);
	SELECT FROM rowlog.create_log('log');
	SELECT FROM rowlog.enable('t', 'rowlog=>log');
	INSERT INTO t VALUES (1, 'first');
	CREATE TABLE p (id int PRIMARY KEY) PARTITION BY LIST (id);
	CREATE TABLE p1 PARTITION OF p FOR VALUES IN (1);
	CREATE TABLE p2 PARTITION OF p FOR VALUES IN (2);
	SELECT FROM rowlog.enable('p', 'rowlog=>log');
	CREATE VIEW state AS
		SELECT bool_and(ok) AS ok, max(last_id) FILTER (WHERE finding ~ 'checked') AS sealed_through,
			   count(*) AS findings
		FROM rowlog.verify('log');
}

teardown { DROP SCHEMA seal_waits CASCADE; }

session late
setup { SET search_path = seal_waits, public; BEGIN; }
step late_write { INSERT INTO t VALUES (2, 'late'); }
step late_into_partition { INSERT INTO log_2 (stamp, rel, operation) VALUES (now(), 't', 'INSERT'); }
step late_erase { SELECT rowlog.erase('t', 1); }
step late_analyze { CREATE TABLE other (); ANALYZE log; }
step late_monitor { SELECT FROM log, pg_sequence_last_value('log_id_seq'); }
step late_seal { SELECT FROM rowlog.seal('log'); }
step late_drop { DROP TABLE log_1; }
step late_gap { ALTER TABLE p1 DISABLE TRIGGER t_rowlog; ALTER TABLE p1 ENABLE TRIGGER t_rowlog; }
step late_commit { COMMIT; }

session writer
setup { SET search_path = seal_waits, public; }
step write { INSERT INTO t SELECT max(id) + 10 FROM t; }
step gap { ALTER TABLE p2 DISABLE TRIGGER t_rowlog; ALTER TABLE p2 ENABLE TRIGGER t_rowlog; }
step erase { SELECT rowlog.erase('t', 1); }

session sealer
setup { SET search_path = seal_waits, public; }
step seal { SELECT FROM rowlog.seal('log'); }
step state { TABLE state; }

permutation late_write write seal write late_commit state
permutation late_into_partition write seal late_commit state
permutation late_analyze seal late_commit state
permutation late_monitor seal late_commit state

# The writer that it waits for can still take its turn.
permutation late_write seal late_erase late_commit state

# Two first seals make one chain, and an erasure waits for a seal.
permutation late_seal write seal late_commit state
permutation late_seal erase late_commit state
permutation seal write late_drop seal late_commit state

# The end of a gap that commits late is not taken for a forged one.
permutation late_gap gap seal late_commit state seal state
