# What revert needs a server of its own for: its memory with large values, and a restored database.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Rowlog::Test;
use Test::More;

my $node = start_server('main');

SKIP:
{
	skip 'the peak memory comes from /proc', 1 unless -r '/proc/self/status';

	# The AFTER trigger makes revert read its own entries too.
	$node->safe_psql('postgres', <<'SQL');
CREATE TABLE big (id integer PRIMARY KEY, body text);
CREATE TABLE echo (id serial PRIMARY KEY);
INSERT INTO big VALUES (1, '');
SELECT rowlog.enable('big'), rowlog.enable('echo');
DO 'BEGIN FOR i IN 1..100 LOOP UPDATE big SET body = i || repeat(''x'', 1000000); END LOOP; END';
CREATE FUNCTION echo() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN INSERT INTO echo DEFAULT VALUES; RETURN NULL; END';
CREATE TRIGGER echo AFTER UPDATE ON big FOR EACH ROW EXECUTE FUNCTION echo();
SQL
	my $peak = q{SELECT substring(pg_read_file('/proc/self/status') FROM 'VmHWM:\s*(\d+)')::integer / 1024;};
	my ($before, undef, $after) = split /\n/,
	  $node->safe_psql('postgres',
		"$peak SELECT count(*) FROM rowlog.revert(transaction_id => (SELECT min(transaction_id) FROM rowlog)); $peak");
	note "peak memory: $before MB, then $after MB";
	cmp_ok($after - $before, '<', 50, '100 versions of a 1 MB value are not held at once');
}

$node->safe_psql('postgres', 'CREATE DATABASE source; CREATE DATABASE restored');
$node->safe_psql('source', <<'SQL');
CREATE EXTENSION rowlog CASCADE;
CREATE TABLE t (id integer PRIMARY KEY);
INSERT INTO t VALUES (1);
SELECT rowlog.enable('t');
DELETE FROM t;
ALTER TABLE t ADD since date NOT NULL DEFAULT '2020-02-01';
ALTER TABLE t ALTER since DROP DEFAULT;
SQL
my ($dump) = run_command([ 'pg_dump', $node->connstr('source') ]);
$node->safe_psql('restored', $dump);
is($node->safe_psql('restored', 'SELECT outcome FROM rowlog.revert(1); TABLE t'),
	"reverted\n1|2020-02-01", 'the constant that a new column was given outlives a restore');

done_testing();
