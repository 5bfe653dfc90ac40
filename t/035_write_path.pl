# A write touches nothing but its table and its log, and survives what others do meanwhile.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Rowlog::Test;
use Test::More;

my $node = start_server('main', conf => "max_prepared_transactions = 2\nlock_timeout = 20s");
my $other = session($node);

$other->run(<<~'SQL');
	CREATE TABLE t (id int PRIMARY KEY, v text);
	SELECT rowlog.enable('t');
	CREATE TABLE unrelated (id serial);
	SQL

# The user's relations that the session has locked, indexes aside.
sub locked
{
	my ($session) = @_;
	return $session->run(<<~'SQL');
		SELECT string_agg(DISTINCT relname::text, ' ') FROM pg_locks JOIN pg_class c ON c.oid = relation
		WHERE pid = pg_backend_pid() AND relation >= 16384 AND relkind <> 'i'
		SQL
}

subtest 'an unrelated sequence' => sub {
	my $id = 0;
	$other->run('CREATE TABLE authors (name text PRIMARY KEY)');
	$other->run(q{CREATE FUNCTION initial(text) RETURNS text IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN left($1, 1); END'});
	for my $addition (
		'SELECT',
		'ALTER TABLE rowlog ADD n serial',
		'CREATE INDEX ON rowlog (initial(pk))',
		'ALTER TABLE rowlog ADD CONSTRAINT known FOREIGN KEY (author) REFERENCES authors',
		'ALTER TABLE rowlog ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY; CREATE POLICY p ON rowlog USING (true)')
	{
		my $writer = session($node);
		$other->run($addition);
		$writer->run('INSERT INTO unrelated DEFAULT VALUES');
		$other->run('BEGIN; TRUNCATE unrelated RESTART IDENTITY');
		is($writer->error('SET lock_timeout = 1000; INSERT INTO t VALUES (' . ++$id . ')'), '', "no wait: $addition");
		$other->run('ROLLBACK');

		$writer->run('CREATE TEMP TABLE scratch (id serial); INSERT INTO scratch DEFAULT VALUES; ANALYZE rowlog');
		is($writer->error('BEGIN; INSERT INTO t VALUES (' . ++$id . q{); PREPARE TRANSACTION 'x'}), '', 'it prepares');
		$writer->run(q{COMMIT PREPARED 'x'});
	}
	$other->run('ALTER TABLE rowlog DROP n, DROP CONSTRAINT known, DISABLE ROW LEVEL SECURITY; DROP FUNCTION initial CASCADE');
};

subtest 'the locks of a write' => sub {
	my $writer = session($node);
	$writer->run('INSERT INTO unrelated DEFAULT VALUES');
	for my $which (qw(first second))
	{
		$writer->run('BEGIN; INSERT INTO t VALUES (100)');
		is(locked($writer), 'rowlog rowlog_id_seq t', "a connection's $which");
		$writer->run('ROLLBACK');
	}

	$other->run(<<~'SQL');
		CREATE TABLE parted (id bigserial, stamp timestamptz, author text, rel regclass, data_old hstore,
		                     data_new hstore, operation text, pk int) PARTITION BY LIST (pk);
		CREATE TABLE parted_1 PARTITION OF parted FOR VALUES IN (1);
		CREATE TABLE parted_2 PARTITION OF parted FOR VALUES IN (2);
		CREATE TABLE u (id int PRIMARY KEY);
		SELECT rowlog.enable('u', 'rowlog=>parted');
		SQL
	for my $id (1, 2, 1)
	{
		$writer->run("BEGIN; INSERT INTO u VALUES ($id)");
		is(locked($writer), "parted parted_$id parted_id_seq u", "only partition $id of a log");
		$writer->run('ROLLBACK');
	}
};

# ANALYZE invalidates each index, and the writer hears of it at its next new lock.
for my $method (qw(gin gist))
{
	my $writer = session($node);
	$other->run("TRUNCATE t, rowlog; CREATE INDEX partial ON rowlog USING $method (data_new) WHERE operation = 'INSERT'");
	for my $id (1 .. 10)
	{
		$writer->run("INSERT INTO t VALUES (-$id, 'x')");
		$writer->run(q{BEGIN; UPDATE t SET v = v || 'y'});
		$other->run('ANALYZE rowlog (id)');
		$writer->run("INSERT INTO t VALUES ($id, 'x'); COMMIT");
	}
	is( $writer->run(q{SET enable_seqscan = off; SELECT count(*) FROM rowlog WHERE operation = 'INSERT' AND data_new @> 'v=>x'}),
		20, "a partial $method index beside ANALYZE");
	$other->run('DROP INDEX partial');
}

$other->run('CREATE ROLE keeper LOGIN; ALTER DATABASE postgres OWNER TO keeper');
is(session($node, user => 'keeper')->error(q{ALTER DATABASE postgres SET rowlog.author_from = 'app.user'}),
	'', 'the owner of a database sets author_from before the module is loaded');

# What two workers of pg_restore -j send, when one of them loads rows through the root.
subtest 'a restore through the partition root' => sub {
	my ($creator, $loader) = (session($node), session($node));
	my $entries = q{SELECT count(*) FROM rowlog WHERE table_name = 'p'};
	$other->run(<<~'SQL');
		CREATE TABLE p (id int) PARTITION BY RANGE (id);
		CREATE TABLE p1 PARTITION OF p DEFAULT;
		SQL
	$_->run('SET application_name = pg_restore; SET check_function_bodies = off; SET row_security = off')
	  for $creator, $loader;
	$creator->run('CREATE TRIGGER t_rowlog AFTER INSERT ON p FOR EACH ROW EXECUTE FUNCTION rowlog.t_rowlog_aiud()');
	$creator->error('SELECT 1 / 0');
	$_->run('INSERT INTO p VALUES (1)') for $creator, $loader;
	is($other->run($entries), 0, 'its rows are not logged again');
	$other->run('INSERT INTO p VALUES (2)');
	is($other->run($entries), 1, q{others' rows are logged meanwhile});

	$creator->dbh->disconnect;
	$node->poll_query_until('postgres', q{SELECT count(*) = 0 FROM pg_locks WHERE locktype = 'advisory'});
	$loader->run('INSERT INTO p VALUES (3)');
	is($other->run($entries), 2, 'so are those of a later --data-only restore');
};

# The page's last eight bytes are its special space.
my $file = $node->data_dir . '/' . $other->run(q{SELECT pg_relation_filepath('rowlog_id_seq')});
$node->stop;
open my $page, '+<:raw', $file or BAIL_OUT("$file: $!");
seek $page, -8, 2;
print {$page} 'xxxx';
close $page or BAIL_OUT("$file: $!");
$node->append_conf('postgresql.conf', 'ignore_checksum_failure = on');
$node->start;
like(session($node)->error('INSERT INTO t VALUES (1000)'), qr/^XX001 .*bad magic number/, 'a damaged sequence fails the write');

done_testing();
