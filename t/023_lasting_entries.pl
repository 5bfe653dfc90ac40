# Entries outlast a dump without their table, the table itself, and the extension.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Rowlog::Test;
use Test::More;

my $node = start_server('main', conf => 'autovacuum = off');
my $db = session($node);
$db->run(<<'SQL');
CREATE ROLE analyst IN ROLE pg_read_all_data;
CREATE SCHEMA other;
CREATE TABLE keep (id integer PRIMARY KEY, v text);
CREATE TABLE big (id integer PRIMARY KEY, v text);
CREATE TABLE other.t (id integer PRIMARY KEY, v text);
ALTER TABLE big ENABLE ROW LEVEL SECURITY;
SELECT rowlog.enable(t, 'rowlog=>public.rowlog') FROM unnest('{keep,big,other.t}'::regclass[]) t;
INSERT INTO keep VALUES (1, 'kept');
INSERT INTO big VALUES (1, 'big');
INSERT INTO other.t VALUES (1, 'other');
ALTER TABLE keep RENAME TO kept;
CREATE TABLE rowlog_notes (note text);
CREATE CONSTRAINT TRIGGER t_rowlog_side_notes AFTER UPDATE ON rowlog_notes FROM rowlog
    FOR EACH ROW WHEN (false) EXECUTE FUNCTION suppress_redundant_updates_trigger();
SQL
my $values = 'SELECT id, schema_name, table_name, pk, data_new FROM rowlog ORDER BY id';
my $tables = q{SELECT string_agg(rel::text, ' ' ORDER BY id) FROM rowlog};
my $history = q{SELECT new_values ->> 'v' FROM rowlog.history('kept', 1)};
my $analyst = 'SET LOCAL ROLE analyst; SELECT count(*) FROM rowlog';
my $side_table = q{SELECT rowlog_internal.side_table('rowlog', 'notes')};
my $entries = $db->run($values);

for ([ '-T big', 'kept - other.t', 2 ], [ '-N other', 'kept big -', 1 ])
{
	my ($option, $expected, $readable) = @$_;
	my ($dump) = run_command([ 'pg_dump', split(' ', $option), $node->connstr('postgres') ]);

	$node->safe_psql('postgres', 'DROP DATABASE IF EXISTS copy; CREATE DATABASE copy');
	$node->safe_psql('copy', $dump);
	my $copy = session($node, db => 'copy');
	is($copy->run($values), $entries, "pg_dump $option restores every entry");
	is($copy->run($tables), $expected, 'with the tables that are there');
	is($copy->run($history), 'kept', 'and their history');
	is($copy->run($analyst), $readable, 'and the policies');
	is($copy->run($side_table), 'rowlog_notes', 'and the side table');
	$copy->dbh->disconnect;
}

subtest "a log in dklab's form, once its rel is a table_ref" => sub {
	$node->safe_psql('postgres', 'CREATE DATABASE dklab; CREATE DATABASE dklab_copy');
	$node->safe_psql('dklab', <<'SQL');
CREATE EXTENSION rowlog CASCADE;
CREATE TABLE rowlog (id bigserial, stamp timestamptz, author bigint, rel regclass, data_old hstore, data_new hstore,
                     operation rowlog.enum_tg_op, pk bigint);
CREATE TABLE big (id integer PRIMARY KEY);
SELECT rowlog.enable('big');
INSERT INTO big VALUES (1);
ALTER TABLE rowlog ALTER rel TYPE rowlog.table_ref;
INSERT INTO big VALUES (2);
SQL
	$node->safe_psql('dklab_copy', (run_command([ qw(pg_dump -T big), $node->connstr('dklab') ]))[0]);
	is($node->safe_psql('dklab_copy', 'SELECT rel, pk FROM rowlog ORDER BY id'), "-|1\n-|2", 'is restored without its table');
};

subtest 'DROP TABLE' => sub {
	my %wal;
	for my $count (0, 20_000)
	{
		$db->run(q{CREATE TABLE doomed (id integer PRIMARY KEY); SELECT rowlog.create_log('trail'), rowlog.enable('doomed', 'rowlog=>trail')});
		$db->run("INSERT INTO doomed SELECT generate_series(1, $count)");
		$db->run('SELECT pg_stat_force_next_flush()');
		$db->run('BEGIN');
		my $start = $db->run('SELECT pg_current_wal_insert_lsn()');
		$db->run('DROP TABLE doomed');
		$wal{$count} = $db->run("SELECT pg_current_wal_insert_lsn() - '$start'");
		is( $db->run(
				q{SELECT seq_scan + idx_scan + n_tup_upd + n_tup_del FROM pg_stat_xact_user_tables WHERE relname = 'trail'}),
			0, "with $count entries it neither reads nor writes the log");
		$db->run('COMMIT');
	}
	cmp_ok($wal{20_000}, '<', 2 * $wal{0}, 'nor does it write more WAL');
	is($db->run(q{SELECT count(*) FROM trail WHERE table_name = 'doomed' AND rel::text = '-'}), 20_000, 'the entries stay');
};

subtest 'DROP EXTENSION' => sub {
	my $indexes = q{SELECT indexdef FROM pg_indexes WHERE tablename = 'rowlog' ORDER BY 1};
	my $before = $db->run($indexes);

	$db->run('CREATE VIEW mine AS SELECT rel FROM rowlog; CREATE VIEW ids AS SELECT id FROM rowlog');
	$db->run(<<'SQL');
CREATE TABLE dklab (id bigserial, stamp timestamptz, author bigint, rel regclass, data_old hstore, data_new hstore,
                    operation rowlog.enum_tg_op, pk bigint);
INSERT INTO dklab (rel, operation) VALUES ('kept', 'DELETE');
SQL
	like($db->error('DROP EXTENSION rowlog'), qr/other objects depend on it/, 'needs CASCADE');
	like($db->error('SET LOCAL ROLE analyst; DROP EXTENSION rowlog CASCADE'), qr/must be owner of extension/, 'and a superuser');
	$db->run('DROP EXTENSION rowlog CASCADE');
	is($db->run($values), $entries, 'keeps the entries');
	is($db->run($tables), 'kept big other.t', 'and their tables');
	is($db->run('SELECT rel, operation FROM dklab'), 'kept|DELETE', "and dklab's operation");
	is($db->run($analyst), 2, 'and the policies');
	is($db->run('SELECT count(*) FROM ids'), 3, 'and a view that does not use rel');

	$db->run(q{CREATE EXTENSION rowlog; SELECT rowlog.create_log(); SELECT rowlog.enable('kept'); UPDATE kept SET v = 'again'});
	is($db->run('SELECT pg_typeof(rel) FROM rowlog LIMIT 1'), 'rowlog.table_ref', 'create_log makes it a full log again');
	is($db->run($indexes), $before, 'with its indexes');
	is($db->run($side_table), 'rowlog_notes', 'and its side table');
	is($db->run(q{SELECT data_new -> 'v' FROM rowlog WHERE rel = 'kept'::regclass ORDER BY id}), "kept\nagain", 'logging goes on');
	is($db->run('SELECT count(*) FROM data_op_log'), 4, 'the views are back');
};

done_testing();
