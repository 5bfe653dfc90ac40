# Eight clients at once: the entries add up, and logging makes no transaction fail.
use strict;
use warnings;

use Rowlog::Test;
use Test::More;

note 'seed ', seed();
my $node = start_server('main');
my $db = session($node);

$node->command_ok([qw(pgbench -i -q -s 1 postgres)], 'pgbench makes its tables');
$db->run(q{SELECT rowlog.enable_schema('public')});
$node->command_like([ qw(pgbench -n -c 8 -t 100 -M), $_, 'postgres' ], qr{processed: 800/800}, "pgbench -M $_")
  for qw(simple prepared);
for ([qw(accounts aid abalance)], [qw(tellers tid tbalance)], [qw(branches bid bbalance)])
{
	my ($table, $key, $balance) = @$_;
	is( $db->run(
			"SELECT count(*) FILTER (WHERE $balance IS DISTINCT FROM coalesce(total, 0)), sum(entries)
			 FROM pgbench_$table FULL JOIN (
			     SELECT pk::integer AS $key, count(*) AS entries,
			            sum((data_new -> '$balance')::integer - (data_old -> '$balance')::integer) AS total
			     FROM rowlog WHERE rel = 'pgbench_$table'::regclass GROUP BY pk) logged USING ($key)"),
		$db->run('SELECT 0, count(*) FROM pgbench_history WHERE delta <> 0'),
		"the entries of $table add up to each balance");
}
is( $db->run(q{SELECT count(*), sum((data_new -> 'delta')::integer) FROM rowlog WHERE table_name = 'pgbench_history'}),
	$db->run('SELECT 1600, sum(delta) FROM pgbench_history'),
	'so do those of the history');

# Each client has its own rows, and takes the tables, and so their logs, in either order.
$db->run(<<'SQL');
CREATE SCHEMA other;
CREATE TABLE a (id integer PRIMARY KEY, n integer) WITH (fillfactor = 10);
CREATE TABLE other.b (id integer PRIMARY KEY, n integer) WITH (fillfactor = 10);
INSERT INTO a SELECT generate_series(0, 7), 0;
INSERT INTO other.b TABLE a;
CREATE TABLE other.rowlog (LIKE rowlog INCLUDING DEFAULTS) PARTITION BY HASH (id);
CREATE TABLE other.even PARTITION OF other.rowlog FOR VALUES WITH (MODULUS 2, REMAINDER 0);
CREATE TABLE other.odd PARTITION OF other.rowlog FOR VALUES WITH (MODULUS 2, REMAINDER 1);
SELECT rowlog.create_log('other.rowlog'), rowlog.enable('a'), rowlog.enable('other.b');
SQL
for my $level ('READ COMMITTED', 'SERIALIZABLE')
{
	# Index scans and HOT updates keep the tables themselves from conflicting.
	local $ENV{PGOPTIONS} = '-c enable_seqscan=off -c enable_bitmapscan=off';
	$db->run(q{VACUUM FULL a, other.b});
	my $output = start_pgbench($node, <<"SQL", '-t40')->();
BEGIN ISOLATION LEVEL $level;
SELECT rowlog.set_context(:client_id);
\\if random(0, 1)
UPDATE a SET n = n + 1 WHERE id = :client_id;
UPDATE other.b SET n = n + 1 WHERE id = :client_id;
\\else
UPDATE other.b SET n = n + 1 WHERE id = :client_id;
UPDATE a SET n = n + 1 WHERE id = :client_id;
\\endif
COMMIT;
SQL
	like($output, qr{processed: 320/320}, "no deadlock or serialization failure under $level");
}

my @open = (session($node), session($node));
$_->run('SET enable_seqscan = off; BEGIN ISOLATION LEVEL SERIALIZABLE') for @open;
$open[$_]->run("UPDATE a SET n = 0 WHERE id = $_") for 0, 1;
$open[$_]->run("UPDATE other.b SET n = 0 WHERE id = $_") for 1, 0;
is( $db->run(
		"SELECT string_agg(DISTINCT relation::regclass::text, ' ') FROM pg_locks WHERE mode = 'SIReadLock'
		 AND relation::regclass::text NOT IN ('a', 'a_pkey', 'other.b', 'other.b_pkey')"),
	'', 'logging takes no predicate lock');
is($_->error('COMMIT'), '', 'interleaved serializable transactions commit') for @open;

done_testing();
