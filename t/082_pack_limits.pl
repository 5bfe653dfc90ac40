# On a packed log look-ups read a few dozen pages, and scans and pack() keep their memory flat.
use strict;
use warnings;

use Rowlog::Test;
use Test::More;

my $node = start_server('main', conf => 'autovacuum = off');
my $db = session($node);
$db->run(<<'SQL');
SET client_min_messages = warning;
SELECT rowlog.create_log(packed => true);
CREATE TABLE cold (id integer PRIMARY KEY);
CREATE TABLE hot (id text PRIMARY KEY, v text);
SELECT rowlog.enable('cold'), rowlog.enable('hot');
INSERT INTO cold SELECT generate_series(1, 100);

CREATE FUNCTION pages(query text) RETURNS integer LANGUAGE plpgsql AS $$
DECLARE
    plan json;
BEGIN
    EXECUTE query;
    EXECUTE 'EXPLAIN (ANALYZE, BUFFERS, FORMAT JSON) ' || query INTO plan;
    RETURN (plan #>> '{0,Plan,Shared Hit Blocks}')::integer + (plan #>> '{0,Plan,Shared Read Blocks}')::integer;
END $$;
SQL
for my $round (0 .. 299)
{
	$db->run("INSERT INTO hot SELECT md5(i::text), 'v' || i FROM generate_series($round * 500, $round * 500 + $_) i
	          ON CONFLICT DO NOTHING")
	  for 2, 499;
}
$db->run($_) for 'SELECT rowlog.pack()', 'VACUUM ANALYZE';

my ($transaction, $stamp, $time) =
  split /\|/, $db->run('SELECT transaction_id, stamp, changed_at FROM rowlog WHERE id = 70000');
for my $clause (
	'ORDER BY id DESC LIMIT 20',
	'WHERE id > 70000 ORDER BY id LIMIT 20',
	q{WHERE table_name = 'cold' ORDER BY id DESC LIMIT 20},
	q{WHERE rel = 'hot'::regclass ORDER BY id DESC LIMIT 20},
	q{WHERE pk = md5('70000')},
	'WHERE id IN (7000, 140000)',
	"WHERE transaction_id = $transaction",
	"WHERE stamp = '$stamp'",
	"WHERE changed_at BETWEEN '$time' AND timestamptz '$time' + interval '100 us'")
{
	my $query = "SELECT * FROM rowlog $clause";
	isnt($db->run($query), '', "$clause: finds entries");
	cmp_ok($db->run('SELECT pages(' . $db->dbh->quote($query) . ')'), '<', 60, '... in a few dozen pages');
}

# A cursor lets us look at the memory in the middle of a scan.
my $memory = 'SELECT sum(total_bytes - free_bytes) / 1024 FROM pg_backend_memory_contexts';
for my $order ('', 'ORDER BY id', 'ORDER BY id DESC')
{
	$db->run("BEGIN; DECLARE c NO SCROLL CURSOR FOR SELECT * FROM rowlog $order; MOVE 10000 IN c");
	my $early = $db->run($memory);
	$db->run('MOVE 130000 IN c');
	cmp_ok($db->run($memory) - $early, '<', 500, "a scan $order keeps its memory flat");
	$db->run('COMMIT');
}

# How far a statement raises the peak of a new connection's address space.
sub growth_in_kb
{
	my ($sql) = @_;
	my $fresh = session($node);
	my $peak = q{SELECT substring(pg_read_file('/proc/self/status') FROM 'VmPeak:\s*(\d+)')};
	$fresh->run('SELECT FROM rowlog LIMIT 1');
	my $before = $fresh->run($peak);
	$fresh->run($sql);
	return $fresh->run($peak) - $before;
}

SKIP:
{
	skip 'needs /proc', 2 unless -e '/proc/self/status';
	cmp_ok(growth_in_kb('SELECT rowlog.unpack()'), '<', 12_000, 'so does unpack');
	$db->run('SELECT rowlog.create_log(packed => true)');
	cmp_ok(growth_in_kb('SELECT rowlog.pack()'), '<', 12_000, 'and pack');
}

done_testing();
