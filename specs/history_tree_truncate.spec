# TRUNCATE hides rows from older snapshots, and a child that is older than the log is found only
# in the table.  So history_tree refuses, and does not answer without that child.
setup
{
	SET client_min_messages = warning;
	CREATE SCHEMA tree;
	CREATE TABLE tree.p (id int PRIMARY KEY);
	CREATE TABLE tree.c (id int PRIMARY KEY, p int REFERENCES tree.p, v int);
	INSERT INTO tree.p VALUES (1);
	INSERT INTO tree.c VALUES (10, 1, 0);
	SELECT FROM rowlog.enable('tree.p'), rowlog.enable('tree.c') c;
	UPDATE tree.c SET v = 1;
}

teardown
{
	SET client_min_messages = warning;
	DROP SCHEMA tree CASCADE;
}

session writer
step truncate	{ BEGIN; TRUNCATE tree.c; }
step commit		{ COMMIT; }

session reader
step tree		{ SELECT pk, operation FROM rowlog.history_tree('tree.p', 1); }

permutation truncate tree commit tree
