# Through crashes, cancels and a failover, entries and changes match one to one, and no id repeats.
use strict;
use warnings;

use Rowlog::Test;
use Test::More;
use Time::HiRes qw(sleep);

note 'seed ', seed();
my $node = start_server('primary', allows_streaming => 1, conf => 'wal_keep_size = 256MB');

# Each change takes a row to its next version.  "taken" has ids from plain nextval().
$node->safe_psql('postgres', <<'SQL');
CREATE EXTENSION amcheck;
CREATE TABLE counters (id integer PRIMARY KEY, version integer NOT NULL, pad text);
CREATE TABLE taken (id bigint);
SELECT rowlog.enable('counters');
INSERT INTO counters SELECT g, 0 FROM generate_series(1, 800) g;
SQL
my $script = <<'SQL';
\set a :client_id * 100 + random(1, 90)
BEGIN;
UPDATE counters SET version = version + 1 WHERE id = :a;
SAVEPOINT s;
UPDATE counters SET version = version + 1 WHERE id BETWEEN :a AND :a + 3;
\if random(0, 1)
ROLLBACK TO s;
\endif
INSERT INTO taken VALUES (nextval('rowlog_id_seq'));
UPDATE counters SET version = version + 1, pad = repeat(md5(version::text), 20) WHERE id = :a + 1;
\if random(0, 9)
COMMIT;
\else
ROLLBACK;
\endif
SQL

# Returns once the writers have committed something.
sub start_writers
{
	my ($server) = @_;
	my $count = $server->safe_psql('postgres', 'SELECT count(*) FROM taken');
	my $wait = start_pgbench($server, $script, '-T600');
	$server->poll_query_until('postgres', "SELECT count(*) > $count FROM taken") or die 'no writer commits';
	return $wait;
}

sub consistent_ok
{
	my ($server, $when) = @_;
	my $db = session($server);
	is( $db->run(
			q{SELECT count(*) FROM counters FULL JOIN (
			      SELECT pk::integer AS id, array_agg((data_new -> 'version')::integer ORDER BY id) AS versions
			      FROM rowlog GROUP BY pk) logged USING (id)
			  WHERE versions IS DISTINCT FROM ARRAY(SELECT generate_series(0, version))}),
		0, "$when: each row's entries are its versions, in order");
	is($db->run('SELECT count(*) - count(DISTINCT id) FROM (SELECT id FROM rowlog UNION ALL TABLE taken) ids'),
		0, "$when: no id repeats");
	is($db->run(q{SELECT * FROM verify_heapam('rowlog', check_toast => true)}), '', "$when: the heap is sound");
	cmp_ok(
		$db->run(
			q{SELECT count(bt_index_parent_check(c.oid, true, true)::text)
			  FROM pg_index JOIN pg_class c ON c.oid = indexrelid JOIN pg_am am ON am.oid = relam
			  WHERE indrelid = 'rowlog'::regclass AND amname = 'btree'}),
		'>', 1, "$when: the indexes are sound");
}

my $output = '';
for (1 .. 20)
{
	my $wait = start_writers($node);
	$node->safe_psql('postgres', 'CHECKPOINT') if rand 2 < 1;
	sleep rand 0.2;
	$node->stop('immediate');
	$output .= $wait->();
	$node->start;
}
unlike($output, qr/ERROR/, 'no write failed but for the crashes');
consistent_ok($node, 'after twenty crashes');

# One WAL record covers several ids, and must not be older than the checkpoint.
for my $count (1, 31, 32, 33)
{
	my $writes = "UPDATE counters SET version = version + 1 WHERE id <= $count;";
	my $last = $node->safe_psql('postgres', "$writes CHECKPOINT; $writes SELECT max(id) FROM rowlog");
	$node->stop('immediate');
	$node->start;
	cmp_ok($node->safe_psql('postgres', q{SELECT nextval('rowlog_id_seq')}),
		'>', $last, "the sequence is ahead after $count entries and a crash");
}

# The same connection goes on after each cancel, whether of a transaction or a savepoint.
my $db = session($node);
my $cancels = 0;
for my $round (1 .. 100)
{
	my $timeout = 1 + int rand 8;
	$db->run('BEGIN; SAVEPOINT s');
	$cancels++ if $db->error("SET LOCAL statement_timeout = $timeout; UPDATE counters SET version = version + 1; RESET statement_timeout") =~ /^57014/;
	$db->run(pick('ROLLBACK TO s; UPDATE counters SET version = version + 1 WHERE id = 1; COMMIT', 'COMMIT'));
}
cmp_ok($cancels, '>', 0, 'some statements were cancelled');
consistent_ok($node, 'after cancels');

$node->backup('base');
my $standby = PostgreSQL::Test::Cluster->new('standby');
$standby->init_from_backup($node, 'base', has_streaming => 1);
$standby->start;
my $wait = start_writers($node);
$node->wait_for_catchup($standby, 'replay', $node->lsn('flush'));
is($standby->safe_psql('postgres', q{SELECT count(*) > 1 FROM rowlog.history('counters', 1)}), 't', 'a standby reads history');
is($standby->safe_psql('postgres', q{SELECT count(*) FROM rowlog.as_of(NULL::counters, now() - interval '50 ms')}),
	800, '... and goes back');
$node->stop('immediate');
$wait->();
$standby->promote;
unlike(start_pgbench($standby, $script, '-t20')->(), qr/ERROR|aborted/, 'the promoted standby takes writes');
consistent_ok($standby, 'after promotion');

done_testing();
