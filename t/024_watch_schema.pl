# A watched schema through dumps and restores, and beside other transactions.
use strict;
use warnings;

use IPC::Run;
use PostgreSQL::Test::Utils;
use Rowlog::Test;
use Test::More;

my $node = start_server('main');
my $folder = PostgreSQL::Test::Utils::tempdir;
my $TRIGGERS = q{SELECT tgrelid::regclass::text, tgname, tgargs FROM pg_trigger WHERE NOT tgisinternal ORDER BY 1, 2};

$node->safe_psql('postgres', <<'SQL');
CREATE ROLE app LOGIN;
CREATE SCHEMA shop AUTHORIZATION app;
SET ROLE app;
SELECT rowlog.watch_schema('shop', '{sessions,"it''s, \"odd\""}', '{mask=>password}');
CREATE TABLE shop.users (id int PRIMARY KEY, password text, pin text);
SELECT rowlog.enable('shop.users', 'exclude=>pin');
CREATE TABLE shop.parted (id int) PARTITION BY LIST (id);
CREATE TABLE shop.parted_1 PARTITION OF shop.parted DEFAULT;
CREATE TABLE shop.child () INHERITS (shop.users);
CREATE TABLE shop.sessions (id int);
CREATE TABLE shop.off (id int);
SELECT rowlog.disable('shop.off');
INSERT INTO shop.users VALUES (1, 'secret', '1234');
INSERT INTO shop.parted VALUES (1);
SQL
my $triggers = $node->safe_psql('postgres', $TRIGGERS);

# Runs a shell command in which $1 is the dump's file, and checks the database "copy" after it.
sub restores
{
	my ($name, $entries, $dump, $restore) = @_;
	local $ENV{PGPORT} = $node->port;
	local $ENV{PGHOST} = $node->host;
	my $errors = '';

	$node->safe_psql('postgres', 'DROP DATABASE IF EXISTS copy; CREATE DATABASE copy OWNER app');
	ok(IPC::Run::run([ 'sh', '-ec', "pg_dump $dump -f \$1 postgres; $restore \$1", 'sh', "$folder/dump" ], '>', \my $output, '2>', \$errors),
		"$name restores");
	is($errors, '', "$name: without a warning");
	is($node->safe_psql('copy', $TRIGGERS), $triggers, "$name: the same triggers");
	is($node->safe_psql('copy', 'SELECT count(*) FROM shop.rowlog'), $entries, "$name: no further entry");
	is( $node->safe_psql('copy', <<'SQL'), 'later|"password"=>"[masked]"', "$name: still watched");
SELECT FROM pg_class, set_config('role', relowner::regrole::text, false) WHERE oid = 'shop.rowlog'::regclass;
CREATE TABLE shop.later AS SELECT 'secret' AS password;
CREATE TABLE shop."it's, ""odd""" AS SELECT 1 AS id;
SELECT table_name, data_new FROM shop.rowlog WHERE table_name NOT IN ('users', 'parted');
SQL
	return;
}

my $psql = 'psql -Xq -v ON_ERROR_STOP=1 -d copy -f';
restores('plain', 2, '', $psql);
restores('schema only', 0, '--schema-only --no-owner --no-privileges', $psql);
restores('parallel', 2, '-Fc', 'pg_restore -j 2 -d copy');
restores('over itself', 2, '-Fc', 'pg_restore -d copy $1; pg_restore --clean --if-exists -1 -d copy');
restores('by section', 2, '-Fc', join ' $1; ', map { "pg_restore -d copy --section=$_" } qw(pre-data data post-data));

$node->safe_psql('copy', q{SELECT rowlog.watch_schema('shop', '{sessions}')});
is($node->safe_psql('copy', q{SELECT logged, warnings FROM rowlog.status WHERE rel = 'shop.off'::regclass}),
	'f|{}', 'a disabled table stays so after a restore');

$node->safe_psql('copy', 'DROP EXTENSION rowlog CASCADE');
is($node->safe_psql('copy', q{SELECT count(*) FROM pg_proc WHERE proname = 'rowlog_watch'}), 0, 'the watch goes with the extension');

# Runs the statement, which must wait for the open transaction, and commits that.
sub waits_for
{
	my ($open, $statement) = @_;
	my $run = IPC::Run::start([ qw(psql -Xq -v ON_ERROR_STOP=1 -c), $statement, $node->connstr('postgres') ], '>&', \my $output);

	$node->poll_query_until('postgres', 'SELECT count(*) > 0 FROM pg_locks WHERE NOT granted') or die "no wait: $statement";
	$open->run('COMMIT');
	return $run->finish;
}

my $db = session($node);
my $UNLOGGED = q{SELECT count(*) FILTER (WHERE NOT logged), count(*) FROM rowlog.status WHERE rel::text ~ '^(early|late|twice)\.'};
$db->run('CREATE SCHEMA early; CREATE SCHEMA late; CREATE SCHEMA twice');
$db->run('BEGIN; CREATE TABLE early.t (id int)');
ok(waits_for($db, q{BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT rowlog.watch_schema('early'); COMMIT}), 'watch_schema waits for a new table');
$db->run(q{BEGIN; SELECT rowlog.watch_schema('late')});
ok(waits_for($db, 'CREATE TABLE late.t (id int)'), 'a new table waits for watch_schema');
$db->run(q{SELECT rowlog.watch_schema('twice')});
$db->run('BEGIN; CREATE TABLE twice.a (id int)');
ok(waits_for($db, 'CREATE TABLE twice.b (id int)'), 'two first tables share one log');
is($db->run($UNLOGGED), '0|4', 'and all are logged');

done_testing();
