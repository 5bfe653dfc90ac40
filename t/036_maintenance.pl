# Writers keep going while others maintain the log and run unrelated DDL.
#
# No write may fail, and the entries must match the changes one to one.  The
# record of the changes is kept by a PL/pgSQL trigger, in a table of its own.
use strict;
use warnings;

use IPC::Run;
use List::Util qw(shuffle);
use PostgreSQL::Test::Utils;
use Rowlog::Test;
use Test::More;

use constant WRITERS => 3;

note 'seed ', seed();
my $node = start_server('main', conf => "autovacuum_naptime = 1s\ndeadlock_timeout = 100ms\nrestart_after_crash = off");
my $db = session($node);

$db->run(<<'SQL');
CREATE EXTENSION bloom;
CREATE TABLE items (id bigserial PRIMARY KEY, writer integer NOT NULL, n integer NOT NULL, position serial);
CREATE INDEX ON items (writer, id);
SELECT rowlog.enable('items');

CREATE TABLE changes (transaction_id bigint, operation text, old_row items, new_row items);
CREATE FUNCTION record_change() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO changes VALUES (txid_current(), TG_OP, OLD, NEW);
    RETURN NULL;
END $$;
CREATE TRIGGER record_change AFTER INSERT OR UPDATE OR DELETE ON items
    FOR EACH ROW EXECUTE FUNCTION record_change();

-- Writers use this table's sequence between their logged writes.
CREATE TABLE unrelated (id serial PRIMARY KEY);
CREATE TABLE finished (job text);
SQL

# Each writer has its own rows, and no transaction touches both items and
# unrelated, so without rowlog nothing here could deadlock.
my $mine = 'FROM items WHERE writer = :writer ORDER BY id';
my @writes = (
	('INSERT INTO items (writer, n) VALUES (:writer, :n)') x 4,
	("UPDATE items SET n = n + 1 WHERE id = (SELECT id $mine DESC LIMIT 1)") x 3,
	"UPDATE items SET id = DEFAULT, position = DEFAULT WHERE id = (SELECT id $mine LIMIT 1)",
	"DELETE FROM items WHERE id = (SELECT id $mine LIMIT 1)",
	'INSERT INTO items (writer, n) SELECT :writer, generate_series(1, :n)',
	"UPDATE items SET n = n + 1 WHERE id IN (SELECT id $mine LIMIT :n)",
	"UPDATE items SET id = DEFAULT WHERE id IN (SELECT id $mine LIMIT :n)",
	"DELETE FROM items WHERE id IN (SELECT id $mine LIMIT :n)",
	'INSERT INTO unrelated DEFAULT VALUES',
	'INSERT INTO unrelated DEFAULT VALUES; INSERT INTO items (writer, n) VALUES (:writer, :n)',
	"BEGIN; INSERT INTO items (writer, n) VALUES (:writer, 0); SAVEPOINT s; DELETE FROM items WHERE writer = :writer"
	  . " AND id IN (SELECT id $mine LIMIT 5); ROLLBACK TO s; INSERT INTO items (writer, n) VALUES (:writer, 1); COMMIT",
	'BEGIN; INSERT INTO items (writer, n) SELECT :writer, generate_series(1, :n); ROLLBACK');

# Every access method, on a column or an expression.
my @indexes = (
	'btree (operation, pk)', 'btree (lower(pk))', 'hash (pk)', q{hash ((data_new -> 'n'))},
	'gin (data_new)', 'gin (akeys(data_old))', 'gist (data_new)', 'gist (int8range(id, id + 1))',
	'spgist (pk)', q{spgist (point(id, transaction_id))}, 'brin (transaction_id)', 'brin ((id % 100))',
	'bloom (operation, pk)', 'bloom (length(pk))');

# Each index is built whole and partial, is left to take some writes, and goes.
sub log_maintenance
{
	my (@script, @live);
	my $concurrently = sub { pick('', 'CONCURRENTLY') };
	my $number = 0;

	for my $index (shuffle map { ($_, "$_ WHERE operation = 'INSERT'") } @indexes)
	{
		push @live, 'extra_' . ++$number;
		push @script, 'CREATE INDEX ' . $concurrently->() . " $live[-1] ON rowlog USING $index";
		push @script, ('ANALYZE rowlog (id)', 'SELECT pg_sleep(0.01)') x 3;

		# Writers wait for the index alone, and find it invalidated when they get it.
		push @script, "BEGIN; ALTER INDEX $live[-1] RESET (fastupdate); SELECT pg_sleep(0.04); COMMIT";
		push @script, pick('VACUUM rowlog', 'REINDEX INDEX ' . $concurrently->() . ' ' . pick(@live));
		push @script, 'DROP INDEX ' . $concurrently->() . ' ' . shift @live if @live > 2;
	}
	return @script, 'REINDEX TABLE rowlog', 'VACUUM FULL rowlog', 'ANALYZE rowlog';
}

my @unrelated_ddl = (
	'ANALYZE items', 'VACUUM items',
	'BEGIN; ALTER SEQUENCE unrelated_id_seq INCREMENT 2; SELECT pg_sleep(0.01); COMMIT',
	'BEGIN; TRUNCATE unrelated RESTART IDENTITY; SELECT pg_sleep(0.01); COMMIT',

	# On any table, an ANALYZE that waits for a concurrent index build deadlocks with it.
	'BEGIN; SET LOCAL client_min_messages = error; ANALYZE (SKIP_LOCKED) rowlog (id); COMMIT',

	# The writers' last sequence goes away, while this transaction waits for their open writes.
	'BEGIN; LOCK unrelated; ALTER TABLE unrelated DROP id; ALTER TABLE unrelated ADD id serial PRIMARY KEY;'
	  . ' SELECT pg_sleep(0.01); LOCK items IN SHARE MODE; COMMIT',
	'CREATE TABLE passing (id serial, v text); ALTER TABLE passing RENAME v TO w; DROP TABLE passing',
	'CREATE SCHEMA passing; CREATE SEQUENCE passing.counter; DROP SCHEMA passing CASCADE',
	q{CREATE TYPE mood AS ENUM ('fine'); DROP TYPE mood});

# Runs statements in psql, which stops at an error.  Returns a function that waits and returns the errors.
sub start_script
{
	my @statements = @_;
	my $file = PostgreSQL::Test::Utils::tempdir() . '/script.sql';
	my $errors = '';

	append_to_file($file, join '', map { "$_;\n" } 'SET client_min_messages = warning', @statements);
	my $run = IPC::Run::start([ qw(psql -Xq -v ON_ERROR_STOP=1 -o /dev/null -f), $file, $node->connstr('postgres') ],
		'<', \undef, '>&', \$errors);
	return sub { $run->finish; return $errors; };
}

# The same, but paced, and only until the table "finished" names the job.
sub start_until_finished
{
	my ($job, $pause, @statements) = @_;
	my $check = "SELECT pg_sleep($pause), '$job' IN (TABLE finished) AS finished \\gset\n"
	  . "\\if :finished\n\\q\n\\endif\n";
	return start_script(map { "$_;\n$check" } @statements);
}

sub random_write
{
	my ($writer) = @_;

	# Now and then a statement is long enough to be written in batches.
	my $rows = rand() < 0.03 ? 600 : 2 + int rand 30;
	return pick(@writes) =~ s/:writer/$writer/gr =~ s/:n\b/$rows/gr;
}

my @writers = map {
	my $writer = $_;
	start_until_finished('writes', 0.01, map { random_write($writer) } 1 .. 3000);
} 1 .. WRITERS;
my $unrelated = start_until_finished('ddl', 0.03, map { pick(@unrelated_ddl) } 1 .. 500);

is(start_script(log_maintenance())->(), '', 'indexes of every access method are built on the log');

# pg_repack allows no DDL on its table meanwhile.
$db->run(q{INSERT INTO finished VALUES ('ddl')});
is($unrelated->(), '', 'the unrelated DDL runs');

SKIP:
{
	skip 'pg_repack is not installed', 3
	  unless $db->run(q{SELECT count(*) FROM pg_available_extensions WHERE name = 'pg_repack'});
	$db->run('CREATE EXTENSION pg_repack');

	# pg_repack puts a trigger on the table, which draws from a sequence that is later dropped.
	$node->command_ok([ qw(pg_repack --no-kill-backend -d postgres -t), $_ ], "pg_repack rewrites $_")
	  for qw(items rowlog items);
}

$db->run(q{INSERT INTO finished VALUES ('writes')});
is($_->(), '', 'no write fails') for @writers;

is( $db->run(q{SELECT string_agg(DISTINCT operation, ' '), bool_or(old_pk IS NOT NULL) FROM rowlog}),
	'DELETE INSERT UPDATE|t', 'every kind of change was made');
is($db->run(<<'SQL'), '', 'entries match changes one to one');
WITH expected AS (
    SELECT transaction_id, operation, coalesce((new_row).id, (old_row).id)::text,
           CASE WHEN (old_row).id <> (new_row).id THEN (old_row).id::text END,
           (old - new)::text, (new - old)::text
    FROM changes,
         LATERAL (SELECT CASE operation WHEN 'INSERT' THEN '' ELSE hstore(old_row) END AS old,
                         CASE operation WHEN 'DELETE' THEN '' ELSE hstore(new_row) END AS new) images),
logged AS (SELECT transaction_id, operation::text, pk, old_pk, data_old::text, data_new::text FROM rowlog)
(SELECT 'missing', * FROM (TABLE expected EXCEPT ALL TABLE logged) missing LIMIT 5)
UNION ALL
(SELECT 'extra', * FROM (TABLE logged EXCEPT ALL TABLE expected) extra LIMIT 5)
SQL
note $db->run('SELECT count(*) FROM rowlog'), ' entries';

$db->run('CREATE EXTENSION amcheck');
is( $db->error(
		q{SELECT bt_index_check(indexrelid, heapallindexed => true)
		  FROM pg_index JOIN pg_class c ON c.oid = indexrelid JOIN pg_am am ON am.oid = relam
		  WHERE indrelid = 'rowlog'::regclass AND amname = 'btree'}),
	'',
	"the log's btrees have every entry");

done_testing();
