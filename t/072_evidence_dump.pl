# Seals hold through a dump, a restore and pg_partman's retention, and a dump has nothing of an erased person.
use strict;
use warnings;

use Digest::SHA qw(sha256);
use PostgreSQL::Test::Utils;
use Rowlog::Evidence;
use Rowlog::Test;
use Test::More;

my $node = start_server('main');
my $folder = PostgreSQL::Test::Utils::tempdir();

sub dump_of
{
	my ($name, @options) = @_;
	my ($dump, $errors) = run_command([ 'pg_dump', @options, $node->connstr($name) ]);
	die $errors if $errors;
	return $dump;
}

sub restore
{
	my ($from, $to, $create_options, @dump_options) = @_;
	dump_of($from, '-Fc', '-f', "$folder/dump", @dump_options);
	$node->safe_psql('postgres', "CREATE DATABASE $to $create_options");
	$node->command_ok([ 'pg_restore', '-j2', '-d', $to, "$folder/dump" ], "restore as $to");
}

# Each name is longer in UTF-8 than its neighbour, and shorter in LATIN1, so the keys change places.
my $people = <<'SQL';
CREATE TABLE people (email text PRIMARY KEY, name text, "ééé" text, abcd text)
CREATE TABLE orders (id integer PRIMARY KEY, email text REFERENCES people ON UPDATE CASCADE, address text)
CREATE TABLE lines (id integer REFERENCES orders, n integer, note text, PRIMARY KEY (id, n))
CREATE TABLE gone (id integer PRIMARY KEY)
SELECT rowlog.enable(t, 'query=>on') FROM unnest('{people,orders,lines,gone}'::regclass[]) t
SET rowlog.meta = '{"ééé": [{"abcd": 1, "ééé": "é"}, 2], "abcd": {}}'
INSERT INTO people VALUES ('hers@old', 'hers_name', 'é', 'x')
INSERT INTO people SELECT 'theirs' || i, 'theirs_name', 'é' FROM generate_series(1, 600) i
INSERT INTO orders VALUES (1, 'hers@old', 'hers_street')
INSERT INTO orders VALUES (2, 'theirs1', 'theirs_street')
INSERT INTO lines VALUES (1, 1, 'hers_gift')
INSERT INTO gone VALUES (1); SELECT rowlog.skip('gone', 'café')
SELECT rowlog.erase('people', 'hers@old', '{abcd}')
SELECT rowlog.seal()
UPDATE people SET email = 'hers@new' WHERE name = 'hers_name'
UPDATE orders SET address = 'hers_road' WHERE id = 1
DROP TABLE gone
DELETE FROM lines; DELETE FROM orders WHERE id = 1; DELETE FROM people WHERE name = 'hers_name'
SQL

# What someone who guessed her entry right would try: each 16 bytes that are left, as the salt.
sub guess_works
{
	my ($db, $key_hash_of) = @_;
	my $left = pack 'H*', $db->run(
		q{SELECT encode(string_agg(bytes, ''), 'hex') FROM (
		      SELECT salts FROM rowlog_seals UNION ALL SELECT key_salt || key_hash FROM rowlog_receipts UNION ALL
		      SELECT prior_key_hash || key_hash || coalesce(salt, '') FROM rowlog_erased) left_over (bytes)});
	my @secrets = map { substr $left, 4 * $_, 32 } 0 .. length($left) / 4;
	my @children = map { sha256('S', $_, "\0") } @secrets;
	return scalar grep { index($left, $key_hash_of->(substr $_, 0, 16)) >= 0 } @secrets, @children, map { sha256('S', $_, "\0") } @children;
}

sub person_test
{
	my ($kind) = @_;
	my $db = database_with_log($node, $kind, $kind, 'TEMPLATE template0 ENCODING LATIN1');
	my $old_key = sub { sha256('K', shift, pack 'l>/a* l>', 'hers@old', -1) };

	$db->run($_) for split /\n/, $people;
	$db->run('SELECT rowlog.pack()') if $kind eq 'packed';
	my $before = $db->run('SELECT rowlog.seal()');
	ok(guess_works($db, $old_key), 'while her key is kept, its hash can be tested');

	is($db->run(q{SELECT rowlog.erase('people', 'hers@new', children => '{orders,lines}', with_key => true)}), 9, 'one call erases her');
	my $after = $db->run('SELECT rowlog.seal()');
	ok(!guess_works($db, $old_key), 'then it cannot');
	is($db->run(q{SELECT count(*) FROM rowlog e WHERE e::text ~ 'hers[_@]'}), 0, 'the log has nothing of her');
	unlike(dump_of($kind), qr/hers[_@]|68657273(?:5f|40)/, 'nor has a dump');
	is( $db->run(q{SELECT DISTINCT table_name, pk ~ '^\[erased:' FROM rowlog.feed() WHERE operation = 'ERASE' ORDER BY 1}),
		"lines|t\norders|t\npeople|t",
		'the feed reports it for each table, by tokens');
	is($db->run(q{SELECT count(*) FROM rowlog e WHERE e::text ~ 'theirs_'}), 601, 'the others are untouched');
	whole_ok($node, $kind, $_, 'the digests hold') for $before, $after;

	restore($kind, "${kind}_utf8", 'TEMPLATE template0 ENCODING UTF8');
	whole_ok($node, "${kind}_utf8", $_, 'and do in another encoding') for $before, $after;
	my $restored = session($node, db => "${kind}_utf8");
	$restored->run(q{UPDATE people SET name = 'renamed' WHERE email = 'theirs2'; SELECT rowlog.erase('people', 'theirs3')});
	whole_ok($node, "${kind}_utf8", $_, 'where the chain goes on') for $after, $restored->run('SELECT rowlog.seal()');

	restore($kind, "${kind}_part", 'TEMPLATE template0 ENCODING LATIN1', '-T', 'lines');
	whole_ok($node, "${kind}_part", $after, 'and without a logged table');
}

for my $kind (@LOG_KINDS)
{
	subtest "a $kind log" => sub { person_test($kind) };
}

subtest "pg_partman's retention" => sub {
	my $db = session($node);
	$db->run($_) for split /;\n/, <<'SQL';
CREATE SCHEMA partman; CREATE EXTENSION pg_partman SCHEMA partman;
CREATE TABLE rowlog (id bigserial, stamp timestamptz NOT NULL, rel regclass NOT NULL, operation text NOT NULL,
                     pk text, author text, data_old hstore, data_new hstore) PARTITION BY RANGE (stamp);
SELECT rowlog.create_log();
SELECT partman.create_parent('public.rowlog', 'stamp', 'native', '1 month');
CREATE TABLE t (id integer PRIMARY KEY); SELECT rowlog.enable('t');
INSERT INTO t SELECT generate_series(1, 3000);
UPDATE rowlog SET stamp = stamp - age, changed_at = changed_at - age
FROM (SELECT i, (3000 - i) / 400 * interval '1 month' FROM generate_series(1, 3000) i) ages (i, age) WHERE id = i
SQL
	my $digest = $db->run('SELECT rowlog.seal()');

	cmp_ok($db->run(q{SELECT partman.partition_data_time('public.rowlog', 9)}), '>', 0, 'it moves entries out of the default partition');
	whole_ok($node, 'postgres', $digest, 'which is no change');
	$db->run(q{UPDATE partman.part_config SET retention = '2 months', retention_keep_table = false; SELECT partman.run_maintenance()});
	is($db->run('SELECT count(*) FROM rowlog'), 1200, 'it drops the old partitions');
	whole_ok($node, 'postgres', $digest, 'the log is whole');
	is($db->run(q{SELECT count(*) FROM rowlog.verify() WHERE finding ~ '^(drop|detach) partition: \d+ entries .* by postgres at'}),
		5, 'and each of them is listed');
};

done_testing();
