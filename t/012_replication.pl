# A subscriber's answers are right or refused, its apply worker never stalls, and a restore leaves no gap.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Rowlog::Test;
use Test::More;

my $node = start_server('main', allows_streaming => 'logical');
my $dir = PostgreSQL::Test::Utils::tempdir;
$node->safe_psql('postgres', "CREATE DATABASE $_") for qw(pub sub copy);
my ($pub, $sub) = map { session($node, db => $_) } qw(pub sub);

$pub->run(
	q{CREATE EXTENSION rowlog CASCADE; CREATE TABLE t (id integer PRIMARY KEY, v integer);
	  CREATE TABLE p (id integer PRIMARY KEY) PARTITION BY LIST (id); CREATE TABLE p1 PARTITION OF p DEFAULT;
	  SELECT rowlog.enable('t'), rowlog.enable('p'); INSERT INTO t VALUES (1, 0); INSERT INTO p VALUES (1)});
my $start = $pub->run('SELECT now()');
$node->command_ok([ qw(pg_dump --schema-only -f), "$dir/schema", 'pub' ], 'dump the schema');
$node->safe_psql('sub', slurp_file("$dir/schema"));
my $gaps = q{SELECT table_name, reason FROM rowlog.gaps GROUP BY 1, 2 ORDER BY 1, 2};

subtest 'a publication for all tables' => sub {
	$sub->run(q{SELECT rowlog.enable('t'), rowlog.enable('p')});
	my $before = $sub->run('SELECT now()');
	$pub->run($_) for 'CREATE PUBLICATION everything FOR ALL TABLES', q{SELECT pg_create_logical_replication_slot('s', 'pgoutput')};
	$sub->run(sprintf 'CREATE SUBSCRIPTION s CONNECTION $$%s$$ PUBLICATION everything WITH (create_slot = false)', $node->connstr('pub'));
	$node->wait_for_subscription_sync($node, 's', 'sub');
	is($sub->run($gaps), "p|a subscription changed rows\nt|a subscription changed rows", 'the initial copy leaves gaps');
	like($sub->error("SELECT rowlog.as_of(NULL::t, '$before')"), qr/a subscription changed rows/, 'as_of refuses');

	$before = $sub->run('SELECT now()');
	$_->run('ALTER TABLE t RENAME v TO w; ALTER TABLE t ADD v integer') for $sub, $pub;
	$pub->run($_) for 'UPDATE t SET w = 2, v = 7', 'TRUNCATE p', 'CREATE TABLE n (id integer PRIMARY KEY)',
	  q{SELECT rowlog.enable('n')}, 'CREATE TABLE p2 PARTITION OF p FOR VALUES IN (2)', 'DROP TABLE p2', 'UPDATE t SET w = 3';
	$node->wait_for_catchup('s');
	is($sub->run('TABLE t'), '1|3|7', 'changes arrive past the DDL');
	is($sub->run('SELECT apply_error_count FROM pg_stat_subscription_stats'), 0, 'without an error');
	like($sub->error("SELECT rowlog.as_of(NULL::$_, '$before')"), qr/a subscription changed rows/, "as_of refuses for $_") for qw(t p);
	is($sub->run('SELECT * FROM rowlog.as_of(NULL::t, now())'), '1|3|7', 'but answers for a later time');
};

subtest 'a steady stream does not swamp the journal' => sub {
	my $rows = $sub->run('SELECT count(*) FROM rowlog.journal');
	$pub->run('DO $$ BEGIN FOR i IN 1 .. 3000 LOOP UPDATE t SET v = i; COMMIT; END LOOP; END $$');
	$node->wait_for_catchup('s');
	my $before = $sub->run('SELECT now()');
	$pub->run('UPDATE t SET v = 0');
	$node->wait_for_catchup('s');
	cmp_ok($sub->run('SELECT count(*) FROM rowlog.journal') - $rows, '<', 300, 'few rows');
	like($sub->error("SELECT rowlog.as_of(NULL::t, '$before')"), qr/a subscription changed rows/, 'which cover the last change too');
	$sub->run('DROP SUBSCRIPTION s');
};

subtest 'data restored in replica mode' => sub {
	my $copy = session($node, db => 'copy');
	$pub->run('DROP TABLE n');
	$node->command_ok([ qw(pg_dump --schema-only --no-publications -f), "$dir/schema", 'pub' ], 'dump the schema');
	$node->command_ok([ qw(pg_dump --data-only -f), "$dir/data", 'pub' ], 'dump the data');
	$node->safe_psql('copy', slurp_file("$dir/schema"));
	$node->safe_psql('copy', "SET session_replication_role = replica;\n" . slurp_file("$dir/data"));
	is($copy->run($gaps), $pub->run($gaps), 'the restore leaves no gap');
	is($copy->run("SELECT * FROM rowlog.as_of(NULL::t, '$start')"), '1|0|', 'as_of reaches back');

	my $dump_settings = 'SET LOCAL check_function_bodies = off; SET LOCAL row_security = off';
	for ('SET LOCAL session_replication_role = replica', 'ALTER TABLE t DISABLE TRIGGER ALL', 'ALTER TABLE t DISABLE TRIGGER t_rowlog')
	{
		$copy->run("BEGIN; $dump_settings; $_; INSERT INTO t VALUES (9); ALTER TABLE t ENABLE TRIGGER ALL");
		like($copy->error("SELECT rowlog.as_of(NULL::t, '$start')"), qr/there is a gap/, "a later migration does: $_");
		$copy->run('ROLLBACK');
	}
};

done_testing();
