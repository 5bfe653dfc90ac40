# Packs through hard stops, cancels, a partial dump and a restore into another encoding.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Rowlog::Test;
use Test::More;
use Time::HiRes qw(sleep);

note 'seed ', seed();
my $node = start_server('main');
$node->safe_psql('postgres', <<'SQL');
SET client_min_messages = warning;
SELECT rowlog.create_log(packed => true);
CREATE TABLE counters (id integer PRIMARY KEY, version integer NOT NULL);
SELECT rowlog.enable('counters');
INSERT INTO counters SELECT g, 0 FROM generate_series(0, 8 * 1200) g;
SQL

# One client packs, while the others take their rows to the next version.
my $script = <<'SQL';
\set a :client_id * 1200
\if :client_id = 0
SELECT rowlog.pack();
\else
UPDATE counters SET version = version + 1 WHERE id = :a;
\set b :a + random(1, 1199)
UPDATE counters SET version = version + 1 WHERE id BETWEEN :a AND :b;
\endif
SQL

sub consistent_ok
{
	my ($when) = @_;
	my $db = session($node);
	is( $db->run(
			q{SELECT count(*) FROM counters FULL JOIN (
			      SELECT pk::integer AS id, array_agg((data_new -> 'version')::integer ORDER BY id) AS versions
			      FROM rowlog GROUP BY pk) logged USING (id)
			  WHERE versions IS DISTINCT FROM ARRAY(SELECT generate_series(0, version))}),
		0, "$when: each row's entries are its versions, in order");
	is($db->run('SELECT count(*) - count(DISTINCT id) FROM rowlog'), 0, "$when: no id repeats");
	is($db->run(q{SELECT count(*) - 1 = (SELECT version FROM counters WHERE id = 1300) FROM rowlog WHERE pk = '1300'}),
		't', "$when: the index of keys is whole");
}

my $output = '';
for (1 .. 6)
{
	my $count = $node->safe_psql('postgres', 'SELECT count(*) FROM rowlog_packs');
	my $wait = start_pgbench($node, $script, '-T600');
	$node->poll_query_until('postgres', "SELECT count(*) > $count FROM rowlog_packs") or die 'no writer commits';
	$node->safe_psql('postgres', 'CHECKPOINT') if rand 2 < 1;
	sleep rand 0.1;
	$node->stop('immediate');
	$output .= $wait->();
	$node->start;
}
unlike($output, qr/ERROR/, 'nothing failed but for the stops');
consistent_ok('after hard stops');

my $db = session($node);
my $entries = $db->run('SELECT count(*) FROM rowlog');
$db->run(q{SELECT rowlog.unpack(); SET client_min_messages = warning; SELECT rowlog.create_log(packed => true)});
like($db->error('SET statement_timeout = 10; SELECT rowlog.pack()'), qr/^57014/, 'pack can be cancelled');
$db->run('RESET statement_timeout');

# The table of pieces grows as soon as pack() has stored its first pack.
$db->run('VACUUM FULL rowlog_pieces');
my $wait = start_pgbench($node, 'SELECT rowlog.pack(), pg_sleep(600)', qw(-c1 -t1));
1 until $db->run(q{SELECT pg_relation_size('rowlog_pieces')});
$node->stop('immediate');
$wait->();
$node->start;
$db = session($node);
is($db->run('SELECT rowlog.pack()'), $entries, 'a stop in the middle of pack moves nothing');
consistent_ok('after that');

# In LATIN1 "éé" is as short as "ab", so hstore orders the columns in another way.
$db->run('CREATE DATABASE source');
$db = session($node, db => 'source');
$db->run(<<'SQL');
SET client_min_messages = warning;
CREATE EXTENSION rowlog CASCADE;
SELECT rowlog.create_log(packed => true);
CREATE TABLE left_out (id integer PRIMARY KEY);
CREATE TABLE U&"caf\00E9" (id text PRIMARY KEY, U&"\00E9\00E9" text, abc text);
SELECT rowlog.enable('left_out'), rowlog.enable(U&'caf\00E9');
SELECT rowlog.set_context(author => U&'Ren\00E9e', meta => U&'{"\00FC": 1}');
INSERT INTO left_out SELECT generate_series(1, 50);
INSERT INTO U&"caf\00E9" SELECT U&'\00E9' || i || U&'\00FC', U&'\00DF' || i, 'x' FROM generate_series(1, 50) i;
SQL
$db->run('SELECT rowlog.pack()');

my $dump = PostgreSQL::Test::Utils::tempdir() . '/dump';
$node->command_ok([ qw(pg_dump -Fc -T left_out -f), $dump, 'source' ], 'a dump leaves out a table');
my $answers = q{
	SELECT id, encode(convert_to(concat(table_name, pk, author, meta, data_new -> U&'\00E9\00E9', data_new -> 'abc'), 'UTF8'), 'hex')
	FROM rowlog WHERE %s ORDER BY id};
for my $encoding (qw(LATIN1 EUC_JP))
{
	$db->run(qq{CREATE DATABASE "$encoding" ENCODING '$encoding' TEMPLATE template0});
	$node->command_ok([ qw(pg_restore --exit-on-error -d), $encoding, $dump ], "it restores into $encoding");
	my $restored = session($node, db => $encoding);
	for my $condition ('true', q{pk = U&'\00E97\00FC'}, q{table_name = U&'caf\00E9'}, q{rel = U&'caf\00E9'::regclass})
	{
		my $sql = sprintf $answers, $condition;
		is($restored->run($sql), $db->run($sql) || 'some rows', "$encoding: the entries where $condition");
	}
	is($restored->run(q{SELECT rel, count(*) FROM rowlog WHERE table_name = 'left_out' GROUP BY 1}), '-|50',
		"$encoding: the absent table's entries have no rel");
}

done_testing();
